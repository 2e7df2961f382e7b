"""Fit the terms that refine stored tables, and offer them to the budget."""

from __future__ import annotations

from collections.abc import Container, Mapping, Sequence
from functools import cached_property

import numpy as np

from ..factors import Contrasts, Steps
from ..rows import Rows, Variables
from ..rows.sample import Sample
from .allocation import NOTHING, Option, Slot
from .settings import Settings
from .smoothing import Conditional
from .terms.density import fit_density
from .terms.offsets import Offsets
from .terms.screening import SCREENED_RECORDS, candidates, screen
from .terms.solution import Solution
from .terms.target import fit_target

# Terms are fitted to so many records at most, or fewer of a very wide table. Their
# errors are then far below those that a cross-tab could show.
_RECORDS, _CELLS = 2**17, 2**27


class Refiner:
    """Fits terms to a sample of some rows, which it draws only once it is needed."""

    def __init__(self, rows: Rows, settings: Settings) -> None:
        self._rows, self._settings = rows, settings

    @cached_property
    def _small_sample(self) -> Sample:
        if "_sample" in vars(self):
            return self._sample
        return self._rows.sample(SCREENED_RECORDS)

    @cached_property
    def _sample(self) -> Sample:
        if (small := vars(self).get("_small_sample")) and not small.cutoff:
            return small
        return self._rows.sample(min(_RECORDS, _CELLS // len(self._rows.sizes)))

    def fit(
        self,
        tables: Mapping[Variables, Conditional],
        steps: Mapping[int, Steps],
        children: Container[int] | None = None,
    ) -> list[Solution]:
        """Return the terms of some children or all, given the tables in their order."""
        settings, tables, last = self._settings, dict(tables), None
        if settings.has_target_last:
            root = np.log(tables.popitem()[1].root).astype(np.float32)
            if children is None:
                contrasts = Contrasts(settings.variables)
                last = fit_target(self._sample, contrasts, root, settings)
        n_rows = self._rows.weight / self._rows.unit
        offsets = Offsets(settings.variables, tables, steps, n_rows)
        if settings.cover is None:
            found = screen(offsets, self._small_sample)
            offsets.keep_codes(found.coded)
            parents = candidates(offsets, found, settings)
        else:
            parents = offsets.admit(settings.term_entries)
        if children is not None:
            parents = {child: parents[child] for child in parents if child in children}
        solutions = list(fit_density(offsets, parents, self._sample)) if parents else []
        return solutions if last is None else [*solutions, last]


def term_slots(
    solutions: Sequence[Solution], full_base: int, may_lower: bool
) -> list[Slot]:
    """Offer each child's terms in ever cheaper forms, or not at all."""
    return [
        Slot(
            [NOTHING]
            + [
                Option((terms,), fit, (solution.child,))
                for terms, fit in solution.options(full_base, may_lower)
            ]
        )
        for solution in solutions
    ]
