"""Let tables see each long scale in a few steps."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import inf, log

import numpy as np
from numpy.typing import NDArray

from ..columns.states.cutting import share_out
from ..factors import Steps
from ..rows import Counts, Rows
from ..tables import round_to_base
from .allocation import Option, Slot, base_ladder
from .settings import Settings

# Rating scales of up to seven points stay whole, however few the rows.
_SHORT_SCALE = 7
# Up to here, the table search counts a variable by indicators, which is its fast way.
_MOST_STEPS = 16
# Whole numbers with more values than this are often codes. Tables can then tell them
# apart, and terms still follow their order.
_LONGEST_SCALE = 128


class StepOffer:
    """The steps of the scales that tables could not afford to see whole.

    Steps hold even shares of the rows. A state beside a scale is a step of its own.
    """

    def __init__(
        self, lengths: Mapping[int, NDArray[np.int64]], counts: Counts
    ) -> None:
        self.lengths, self.counts = lengths, counts
        self.rows = dict(zip(lengths, counts.in_rows(), strict=True))

    @classmethod
    def of(cls, rows: Rows, settings: Settings) -> StepOffer:
        """Choose steps for the variables that `settings` name."""
        # A table of three such variables has about three rows a cell. Two steps
        # could show no bend.
        n_steps = round(0.7 * (rows.weight / rows.unit) ** (1 / 3))
        n_steps = min(max(n_steps, 3), _MOST_STEPS)
        longest = _LONGEST_SCALE if settings.has_terms else inf
        scales = {
            position: variable.n_ordered
            for position, variable in enumerate(settings.variables)
            if max(n_steps, _SHORT_SCALE) < variable.n_ordered <= longest
        }
        counts, lengths = Counts.of(rows, [(v,) for v in scales]), {}
        for (v, n_ordered), table in zip(scales.items(), counts.tables, strict=True):
            starts = share_out(table[:n_ordered].clip(1e-9), n_steps, tapers=False)
            lengths[v] = np.diff([*starts, *range(n_ordered, len(table) + 1)])
        return cls(lengths, counts)

    def step_of(self, sizes: Sequence[int]) -> list[NDArray[np.intp]]:
        """Return the step of each state of every variable."""
        steps = self.whole(1)
        return [
            steps[v].step_of if v in steps else np.arange(size)
            for v, size in enumerate(sizes)
        ]

    def whole(self, base: int) -> dict[int, Steps]:
        """Store all steps at a base."""
        return {
            v: Steps(v, self.lengths[v], round_to_base(rows, base))
            for v, rows in self.rows.items()
        }

    def slots(self, full_base: int, may_lower: bool) -> list[Slot]:
        """Offer each variable's steps shared evenly, or by numerators."""
        slots = []
        for v, whole in self.whole(full_base).items():
            rows = self.rows[v]
            bases = base_ladder(full_base)[::-2] if may_lower else [full_base]
            forms = [np.zeros(len(rows), np.int64)]
            forms += [round_to_base(rows, base) for base in bases]
            # Tables measure their fit from even steps, and this from even states.
            even = rows.sum() * log(len(rows) / len(whole.lengths))
            options = []
            for steps in (replace(whole, numerators=form) for form in forms):
                # Numerators carry the noise of the rows: a nat for each parameter.
                noise = (len(rows) - len(steps.lengths)) * (steps.base > 0)
                fit = rows @ np.log(steps.shares) + even - noise
                options.append(Option((steps,), float(fit), (v,)))
            slots.append(Slot(options))
        return slots
