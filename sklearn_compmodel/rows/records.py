"""Distinct rows of whole numbers, which merge with those of other partitions."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .distinct import distinct_records


@dataclass(frozen=True, eq=False)
class Records:
    """Rows of whole numbers. `sums` holds the weight and the row count of each.

    `notes` has an entry for each record. Equal records keep that of one of them.
    """

    codes: NDArray[np.signedinteger]
    sums: NDArray[np.int64]
    notes: NDArray[Any] | None = None

    @classmethod
    def of(
        cls,
        codes: NDArray[np.signedinteger],
        weights: NDArray[np.int64] | None,
        notes: NDArray[Any] | None = None,
    ) -> Records:
        """Return the distinct records among weighted rows."""
        sums = np.ones((len(codes), 2), np.int64)
        if weights is not None:
            sums[:, 0] = weights
        return cls(codes, sums, notes).distinct()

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
        notes = None if self.notes is None else self.notes[firsts]
        return Records(self.codes.T.take(firsts, axis=1).T, sums, notes)

    def take(self, rows: NDArray[np.intp]) -> Records:
        """Return some of the records, column by column in memory."""
        notes = None if self.notes is None else self.notes[rows]
        return Records(
            self.codes.T.take(rows, axis=1).T, self.sums.take(rows, axis=0), notes
        )

    def __sizeof__(self) -> int:
        # Dask goes by this when it places tasks and spills to disk.
        return self.codes.nbytes + self.sums.nbytes + getattr(self.notes, "nbytes", 0)


def merge_records(parts: list[Records]) -> Records:
    """Return the distinct records of several parts."""
    if len(parts) == 1:
        return parts[0]
    codes = np.concatenate([part.codes.T for part in parts], axis=1).T
    sums = np.concatenate([part.sums for part in parts])
    notes = [part.notes for part in parts if part.notes is not None]
    return Records(codes, sums, np.concatenate(notes) if notes else None).distinct()
