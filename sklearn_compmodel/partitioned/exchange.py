"""Bring equal records together, so that no two parts have one in common."""

from __future__ import annotations

from dataclasses import dataclass
from math import ceil, log

import numpy as np
from numpy.typing import NDArray

from ..hashing import scramble
from ..rows import distinct_records, record_keys
from .parts import Parts

# Smaller shards would spend a round of the search on scheduling and adding up.
SHARD_CELLS = 2**24
# Most parts that one part sends records to. More would make the graph quadratic.
_FAN_OUT = 32


@dataclass(frozen=True, eq=False)
class Records:
    """Rows of whole numbers. `sums` holds the weight and the row count of each."""

    codes: NDArray[np.signedinteger]
    sums: NDArray[np.int64]

    @classmethod
    def of(
        cls, codes: NDArray[np.signedinteger], weights: NDArray[np.int64] | None
    ) -> Records:
        """Return the distinct records among weighted rows."""
        sums = np.ones((len(codes), 2), np.int64)
        if weights is not None:
            sums[:, 0] = weights
        return cls(codes, sums).distinct()

    @property
    def weights(self) -> NDArray[np.int64]:
        """Each record's weight."""
        return self.sums[:, 0]

    @property
    def n_rows(self) -> NDArray[np.int64]:
        """How many rows hold each record."""
        return self.sums[:, 1]

    def distinct(self) -> Records:
        """Merge equal records."""
        if not len(self.codes):
            return self
        lows, highs = self.codes.min(axis=0).tolist(), self.codes.max(axis=0).tolist()
        radices = [high - low + 1 for low, high in zip(lows, highs, strict=True)]
        firsts, sums = distinct_records(self.codes, radices, self.sums)
        if len(firsts) == len(self.codes):
            return self
        return Records(self.codes.T.take(firsts, axis=1).T, sums)

    def take(self, rows: NDArray[np.intp]) -> Records:
        """Return some of the records, column by column in memory."""
        return Records(self.codes.T.take(rows, axis=1).T, self.sums.take(rows, axis=0))

    def __sizeof__(self) -> int:
        # Dask goes by this when it places tasks and spills to disk.
        return self.codes.nbytes + self.sums.nbytes


def merge_records(parts: list[Records]) -> Records:
    """Return the distinct records of several parts."""
    if len(parts) == 1:
        return parts[0]
    codes = np.concatenate([part.codes.T for part in parts], axis=1).T
    return Records(codes, np.concatenate([part.sums for part in parts])).distinct()


def regroup(parts: Parts, n_cells: int | None = None) -> Parts:
    """Deal parts of distinct `Records` out by a hash, and merge the equal ones.

    With the number of cells in all, small parts are joined first. The exchange takes
    a stage for each digit of the number of the part that a record ends in.
    """
    if n_cells is not None:
        length = SHARD_CELLS * len(parts) // max(1, n_cells)
        parts = parts.merge_runs(merge_records, max(1, length))
    # Each group of `size` consecutive parts has no record in common with another.
    size = len(parts)
    for stages_left in range(ceil(log(size, _FAN_OUT)), 0, -1):
        fan = ceil(size ** (1 / stages_left))
        positions = range(len(parts))
        hands = parts.map(_deal, fan, stages_left).combine(
            _pick, (([at], (hand,)) for at in positions for hand in range(fan))
        )
        jobs = (
            ([at * fan + hand for at in range(group, group + size)[run:][:fan]], ())
            for group in positions[::size]
            for hand in range(fan)
            for run in range(0, size, fan)
        )
        parts = hands.combine(merge_records, jobs)
        size = ceil(size / fan)
    return parts


def _deal(records: Records, n_hands: int, salt: int) -> list[Records]:
    # Keys must agree between parts, whose ranges of values do not.
    radix = min(2 ** (8 * records.codes.itemsize), 2**63)
    keys = record_keys(records.codes, [radix] * records.codes.shape[1])
    hands = (scramble(keys, salt) % n_hands).astype(np.uint8)
    return [records.take(np.flatnonzero(hands == hand)) for hand in range(n_hands)]


def _pick(dealt: list[list[Records]], hand: int) -> Records:
    return dealt[0][hand]
