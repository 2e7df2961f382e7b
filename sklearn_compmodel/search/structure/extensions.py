"""Count families against indicators, and spare later rounds a pass over the rows.

The counts of a family against indicators hold those of each of its parts, in any
order. They also hold the table of the family with one more variable.
"""

from collections import deque
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...rows import (
    CountTable,
    Indicators,
    Rows,
    StateCounts,
    Variables,
    count_extensions,
    count_tables,
    split_tables,
)

Sums = NDArray[np.integer]

# At most 32 MB for most tables. What is dropped is counted again.
_KEPT_ENTRIES = 2**23


class _Kept(NamedTuple):
    """Counts with an axis for each variable, and one for all rows and indicators."""

    family: Variables
    columns: Indicators
    sums: Sums


def _places(kept: Indicators, wanted: Indicators) -> NDArray[np.intp]:
    """Find all rows and each wanted column in kept sums. One not there is past them."""
    _, found, at = np.intersect1d(kept.keys, wanted.keys, return_indices=True)
    places = np.full(1 + len(wanted), 1 + len(kept))
    places[0], places[1 + at] = 0, 1 + found
    return places


class Extensions:
    """Counts families, and keeps the latest counts of each child."""

    def __init__(self, rows: Rows, states: StateCounts) -> None:
        self._rows = rows
        self._states = states
        self._rounds: deque[tuple[int, dict[int, _Kept]]] = deque()
        self._places = cache(_places)

    def count(
        self, families: Sequence[Variables], columns: Indicators, n_columns: int
    ) -> tuple[list[CountTable], Sums]:
        """Return the families' tables, and the matrix of `count_extensions`."""
        found = [self._recall(family, columns, n_columns) for family in families]
        new = [f for f, sums in zip(families, found, strict=True) if sums is None]
        if new:
            stacked = count_extensions(
                self._rows, new, columns, n_columns, self._states
            )
        if len(new) < len(families):
            counted = iter(self._cut(stacked, new) if new else ())
            parts = [next(counted) if sums is None else sums for sums in found]
            stacked = np.concatenate(parts, axis=None).reshape(-1, 1 + n_columns)
        parts = self._cut(stacked, families)
        kept = {
            family[-1]: _Kept(family, columns, sums)
            for family, sums in zip(families, parts, strict=True)
        }
        self._rounds.appendleft((stacked.size, kept))
        while sum(n_entries for n_entries, _ in self._rounds) > _KEPT_ENTRIES:
            self._rounds.pop()
        return [sums[..., 0].astype(np.int64) for sums in parts], stacked

    def tables(self, families: Sequence[Variables]) -> list[CountTable]:
        """Do as `count_tables`, sooner for a family that has just gained a parent."""
        found = list(map(self._recall_grown, families))
        new = [f for f, table in zip(families, found, strict=True) if table is None]
        counted = iter(count_tables(self._rows, new))
        return [next(counted) if table is None else table for table in found]

    def _cut(self, stacked: Sums, families: Sequence[Variables]) -> list[Sums]:
        sizes = self._rows.sizes
        return split_tables(stacked, [tuple(sizes[v] for v in f) for f in families])

    def _latest(self, child: int) -> _Kept | None:
        for _, kept in self._rounds:
            if child in kept:
                return kept[child]
        return None

    def _recall(
        self, family: Variables, columns: Indicators, n_columns: int
    ) -> Sums | None:
        for kept in filter(None, map(self._latest, family)):
            if not set(family) <= set(kept.family):
                continue
            places = self._places(kept.columns, columns)[: 1 + n_columns]
            if places.max() >= kept.sums.shape[-1]:
                continue
            axes = [kept.family.index(variable) for variable in family]
            others = [axis for axis in range(len(kept.family)) if axis not in axes]
            sums = kept.sums.transpose(*others, *axes, -1)
            if others:
                sums = sums.sum(axis=tuple(range(len(others))), dtype=sums.dtype)
            return (
                sums
                if kept.columns is columns and len(places) == sums.shape[-1]
                else sums.take(places, axis=-1)
            )
        return None

    def _recall_grown(self, family: Variables) -> CountTable | None:
        kept = self._latest(family[-1])
        if kept is None or len(family) < 2 or kept.family[:-1] != family[:-2]:
            return None
        parent, sizes = family[-2], self._rows.sizes
        counted = kept.columns.variables[: kept.sums.shape[-1] - 1]
        (places,) = (counted == parent).nonzero()
        if len(places) < sizes[parent] - 1:
            return None
        table = np.empty([sizes[variable] for variable in family], np.int64)
        rest = table[..., self._states.commonest[parent], :]
        rest[...] = kept.sums[..., 0]
        for place in places.tolist():
            sums = kept.sums[..., 1 + place]
            table[..., kept.columns.states[place], :] = sums
            rest -= sums
        return table
