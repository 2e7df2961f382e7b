"""The rows that a stream keeps: all of them, or a sample of bounded size."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..columns.frames.cells import Cells
from ..columns.frames.held import copy_rows, join_cells
from ..columns.weights import WeightTotals

# More rows hardly change a model, and a cell takes one to twelve bytes.
MAX_ROWS = 2**20
MAX_CELLS = 2**25
# A full reservoir is thinned to this share, which leaves room for many batches.
_THINNING = 0.8


class Part(NamedTuple):
    """Rows as they came, with y last, and their weights as the user gave them.

    Rows that are not real were drawn from a model, in place of rows that are gone.
    """

    columns: Sequence[Cells]
    weights: NDArray[np.float64]
    is_real: NDArray[np.bool_]

    def thinned(self, share: float, rng: np.random.Generator) -> Part:
        """Return a copy in which each row, or each repeat of one, has that chance."""
        repeats = np.where(self.weights % 1, 1, np.minimum(self.weights, 2.0**62))
        kept = rng.binomial(repeats.astype(np.int64), share)
        rows = np.flatnonzero(kept)
        weights = np.where(repeats == self.weights, kept, self.weights)
        columns = [copy_rows(cells, rows) for cells in self.columns]
        return Part(columns, weights[rows], self.is_real[rows])


def _joined(parts: Sequence[Part]) -> Part:
    columns, weights, is_real = zip(*parts, strict=True)
    return Part(
        [join_cells(cells) for cells in zip(*columns, strict=True)],
        np.concatenate(weights),
        np.concatenate(is_real),
    )


def capacity(n_columns: int) -> int:
    """Return the most rows that are kept of so many columns."""
    return min(MAX_ROWS, MAX_CELLS // n_columns)


@dataclass(frozen=True)
class Reservoir:
    """A seeded sample in which every row seen had the same chance, `share`."""

    parts: tuple[Part, ...] = ()
    share: float = 1.0
    n_batches: int = 0

    @property
    def n_cells(self) -> int:
        """The number of cells that are kept."""
        return sum(len(part.weights) * len(part.columns) for part in self.parts)

    def added(self, batch: Part) -> tuple[Reservoir, Part]:
        """Return the reservoir after a batch, and what it took of the batch."""
        rng = np.random.default_rng(self.n_batches)
        taken = batch.thinned(self.share, rng)
        parts, share = [*self.parts, taken], self.share
        most = capacity(len(batch.columns))
        while (n_rows := sum(len(part.weights) for part in parts)) > most:
            step = _THINNING * most / n_rows
            parts, share = [part.thinned(step, rng) for part in parts], share * step
        # Joining parts of like size keeps them few, and copies each row seldom.
        while len(parts) > 1 and len(parts[-2].weights) <= 2 * len(parts[-1].weights):
            parts[-2:] = [_joined(parts[-2:])]
        return Reservoir(tuple(parts), share, self.n_batches + 1), taken

    def rows(self) -> Part:
        """Return all the rows that are kept."""
        return _joined(self.parts)


@dataclass(frozen=True)
class Stream:
    """What `partial_fit` goes on from. After `fit`, the reservoir is empty.

    `totals` are those of all weights seen, as the user gave them. The model was last
    learned under `parameters`, when their sum was `learned_weight`.
    """

    totals: WeightTotals
    parameters: str
    reservoir: Reservoir = Reservoir()
    learned_weight: Fraction = Fraction()
