"""How often each value of a column occurs. Tallies of partitions merge exactly."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..frames.cells import Cells, read_objects
from ..frames.labels import labels_of, sort_labels
from ..weights import Weights
from .bins import measure

MAX_SLICES = 8192
"""Most ranges that the tally of a column of numbers keeps apart."""

MAX_PEAKS = 1024
"""Most recurring values of a column that keep their own share."""

# A pass that looks for one id is some twenty times quicker than one that bins them all.
_FEW_SLOTS, _ROWS_A_CALL = 10, 1000
_CACHED_ROWS = 2**16


class Tally(NamedTuple):
    """The distinct values of a column, with their counts.

    Attributes
    ----------
    values : ndarray
        The values that occur, and unused levels if ``declared``.
    weights : float array
        The exact weight of each value, in rows.
    rows : float array
        The rows that hold each value: ``weights``, unless those are relative.
    has_gaps, declared, ordered : bool
        Whether any cell is a gap, and the two flags of ``Cells``.
    peaks : Tally, optional
        The commonest values of a thinned tally, which its slices hide.
    n_gaps : float
        The rows that hold no value.
    """

    values: np.ndarray
    weights: np.ndarray
    rows: np.ndarray
    has_gaps: bool = False
    declared: bool = False
    ordered: bool = False
    peaks: Tally | None = None
    n_gaps: float = 0

    def take(self, index: np.ndarray | slice) -> Tally:
        """Return the tally of some of the values."""
        return Tally(
            self.values[index], self.weights[index], self.rows[index], *self[3:]
        )


def tally_cells(cells: Cells, weights: Weights) -> Tally:
    """Count cells whose weights are all positive."""
    if (cells := cells.numbered()).ids is None and weights.values is None:
        # Sorting numbers is several times quicker than ranking them.
        present = cells.values[~np.isnan(cells.values)]
        values, counts = np.unique(present, return_counts=True)
        rows = counts.astype(np.float64)
        n_gaps = len(cells.values) - len(present)
        return Tally(values, rows, rows, n_gaps > 0, n_gaps=n_gaps)
    values, ids = cells.factorised()
    totals = _count_slots(ids, weights.values, len(values) + 1) / weights.unit
    rows = totals if weights.unit == 1 else _count_slots(ids, None, len(totals))
    flags = bool(totals[0]), cells.declared, cells.ordered
    tally = Tally(values, totals[1:], rows[1:], *flags, n_gaps=rows[0])
    return tally if cells.declared else tally.take(totals[1:].nonzero()[0])


def _count_slots(ids: np.ndarray, weights: np.ndarray | None, n: int) -> np.ndarray:
    """Count gaps and then each id, in pieces that stay in the processor's cache."""
    if weights is None and n <= _FEW_SLOTS and len(ids) > n * _ROWS_A_CALL:
        return np.array([np.count_nonzero(ids == at) for at in range(-1, n - 1)], float)
    totals, step = np.zeros(n), max(_CACHED_ROWS, 8 * n)
    for start in range(0, len(ids), step):
        rows = slice(start, start + step)
        slots = np.add(ids[rows], 1, dtype=np.intp)
        totals += np.bincount(slots, None if weights is None else weights[rows], n)
    return totals


def merge_tallies(tallies: Sequence[Tally]) -> Tally:
    """Return the tally of all the rows behind some tallies."""
    parts = [tally for tally in tallies if len(tally.values)] or [tallies[0]]
    declared = all(part.declared for part in parts)
    dtypes = {part.values.dtype for part in parts}
    if len(dtypes) == 1 and dtypes.pop().kind != "O" and not declared:
        joined = np.concatenate([part.values for part in parts])
        values, ids = np.unique(joined, return_inverse=True)
    else:
        labels = [label for part in parts for label in labels_of(part.values)]
        values, ids = read_objects(labels).factorised()
    used, ids = np.unique(ids, return_inverse=True)
    values = values[used]
    merged = Tally(
        values,
        np.bincount(ids, np.concatenate([part.weights for part in parts])),
        np.bincount(ids, np.concatenate([part.rows for part in parts])),
        any(tally.has_gaps for tally in tallies),
        declared,
        all(part.ordered for part in parts),
        n_gaps=sum(tally.n_gaps for tally in tallies),
    )
    if any(part.peaks is not None for part in parts):
        exact = [part if part.peaks is None else part.peaks for part in parts]
        numbers = [part for part in exact if part.values.dtype != object]
        merged = merged._replace(peaks=_commonest(merge_tallies(numbers)))
    if declared and any(part.values.tolist() != values.tolist() for part in parts):
        # Each partition found its own levels, so no order was declared for all.
        positions = {label: i for i, label in enumerate(values)}
        return merged.take(
            np.array([positions[label] for label in sort_labels(values)])
        )
    return merged


def thin(tally: Tally) -> Tally:
    """Bound the size of a tally of numbers, dates or durations.

    Values that agree in their leading bits share a slice, and the fewest bits are
    dropped that leave ``MAX_SLICES``. A slice keeps its least value, with all the
    weight, and its greatest. Thinning parts and then their merger gives what thinning
    the whole does, so bins do not depend on how the rows are split.
    """
    if (
        len(tally.values) <= MAX_SLICES
        or tally.values.dtype == object
        or tally.declared
    ):
        return tally
    order = np.argsort(tally.values, kind="stable")
    values = tally.values[order]
    bits = (measure(values) + 0.0).view(np.uint64)
    changes = bits[1:] ^ bits[:-1]
    dropped = int(np.partition(changes, -MAX_SLICES)[-MAX_SLICES]).bit_length()
    starts = np.append(0, np.flatnonzero(changes >> np.uint64(dropped)) + 1)
    kept = np.union1d(starts, np.append(starts[1:], len(values)) - 1)
    weights, rows = np.zeros((2, len(kept)))
    firsts = kept.searchsorted(starts)
    weights[firsts] = np.add.reduceat(tally.weights[order], starts)
    rows[firsts] = np.add.reduceat(tally.rows[order], starts)
    peaks = _commonest(tally) if tally.peaks is None else tally.peaks
    return tally._replace(values=values[kept], weights=weights, rows=rows, peaks=peaks)


def _commonest(tally: Tally) -> Tally:
    recurring = np.flatnonzero(tally.rows > 1)
    order = np.argsort(-tally.rows[recurring], kind="stable")
    return tally.take(recurring[order[: 2 * MAX_PEAKS]])
