"""Fit the terms that refine stored tables."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from ..factors import Contrasts, Factor, Steps
from ..model import CompositionalModel
from ..rows import Rows, Variables
from ..rows.sample import Sample
from .settings import Settings
from .smoothing import Conditional
from .terms.density import fit_density
from .terms.offsets import Offsets
from .terms.screening import SCREENED_RECORDS, candidates, screen
from .terms.skips import skip_rules
from .terms.solution import Rule, Solution
from .terms.target import fit_target

# Terms are fitted to so many records at most, or fewer of a very wide table. Their
# errors are then far below those that a cross-tab could show.
_RECORDS, _CELLS = 2**17, 2**27
# Terms that stand in for a table are fitted anew on so many parents. Cutting one long
# fit down would lose what each dropped parent shared with the rest.
_STAND_INS = 3, 6, 12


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
        self, tables: Mapping[Variables, Conditional], steps: Mapping[int, Steps]
    ) -> list[Solution]:
        """Return the terms of each variable that has any, given the tables in order."""
        settings, tables, last = self._settings, dict(tables), []
        if settings.has_target_last:
            last = self._of_target(tables.popitem()[1])
        offsets = self._offsets(tables, steps)
        if settings.cover is not None:
            fitted = self._fitted(offsets, offsets.admit(settings.term_entries))
            return self._with_required(fitted, offsets.rank)
        found = screen(offsets, self._small_sample)
        offsets.keep_detail(found.detailed)
        if any(settings.variables[v].missing_state for v in offsets.parents):
            offsets.rules = skip_rules(offsets, self._sample, settings)
        return self._fitted(offsets, candidates(offsets, found, settings)) + last

    def fit_instead(
        self,
        tables: Mapping[Variables, Conditional],
        steps: Mapping[int, Steps],
        families: Sequence[Variables],
        solutions: Sequence[Solution],
    ) -> list[Solution]:
        """Return terms to stand in for the parents and terms of planned families."""
        offsets = self._offsets(tables, steps)
        offsets.keep_detail(np.zeros(0, np.intp))
        ranked = {family[-1]: list(family[:-1]) for family in families}
        for solution in solutions:
            own = ranked[solution.child] + solution.parents(offsets.contrasts)
            ranked[solution.child] = list(dict.fromkeys(own))
        found = []
        for fewer, most in pairwise((0, *_STAND_INS)):
            parents = {
                child: np.unique([*offsets.parents[child], *own[:most]])
                for child, own in ranked.items()
                if len(own) > fewer and offsets.n_outputs[child]
            }
            found += self._fitted(offsets, parents)
        return found

    def log_likelihood(self, factors: Sequence[Factor]) -> float:
        """Return how well a stored model fits some of the records."""
        sample = self._small_sample.first(SCREENED_RECORDS)
        model = CompositionalModel.from_marginals(factors, self._settings.variables)
        return float(model.log_probability(sample.codes) @ sample.weights)

    def _offsets(
        self, tables: Mapping[Variables, Conditional], steps: Mapping[int, Steps]
    ) -> Offsets:
        n_rows = self._rows.weight / self._rows.unit
        return Offsets(self._settings.variables, tables, steps, n_rows)

    def _fitted(
        self, offsets: Offsets, parents: Mapping[int, NDArray[np.intp]]
    ) -> list[Solution]:
        return list(fit_density(offsets, parents, self._sample)) if parents else []

    def _of_target(self, table: Conditional) -> list[Solution]:
        settings, root = self._settings, np.log(table.root).astype(np.float32)
        found = fit_target(self._sample, Contrasts(settings.variables), root, settings)
        rank = np.arange(len(settings.names))
        return self._with_required([found] if found else [], rank)

    def _with_required(
        self, solutions: Sequence[Solution], rank: NDArray[np.intp]
    ) -> list[Solution]:
        """Give each required pair that no table holds a term that no budget drops."""
        settings, by_child = self._settings, {s.child: s for s in solutions}
        tabled, contrasts = settings.for_tables(), Contrasts(settings.variables)
        for pair in settings.required:
            if pair in tabled.required or any(
                map(set(pair).issubset, tabled.cover or ())
            ):
                continue
            parent, child = sorted(pair, key=rank.__getitem__)
            found = by_child.get(child) or Solution.empty(child)
            rule = Rule(int(contrasts.indicators(parent, 0)), 0, 0)
            by_child[child] = replace(found, rules=[*found.rules, rule])
        return list(by_child.values())
