"""Many tables in one array, so that one product finds a row's cell in each."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from math import prod

import numpy as np
from scipy.sparse import csr_array

from .._typing import Floats
from ..rows import CellNumbering
from .arrays import Codes, Indices, Mask, spread
from .conditionals import Table

# A block of look-ups, and a joined table, should stay in the cache.
_CACHED_CELLS = 2**16
_JOINED_CELLS = 2**11
# Only the latest groups take further tables, so joining takes linear time.
_OPEN_GROUPS = 16


def joined(tables: Sequence[Table], sizes: Sequence[int]) -> list[Table]:
    """Add small tables of logarithms together, so that a row needs fewer look-ups."""
    groups: list[Table] = []
    for variables, table in sorted(tables, key=lambda each: -each[1].size):
        # Constants count as 2, since an array has a limit on its axes.
        costs = {
            at: prod(max(sizes[v], 2) for v in {*groups[at][0], *variables})
            for at in range(len(groups))[-_OPEN_GROUPS:]
        }
        fitting = [at for at, cost in costs.items() if cost <= _JOINED_CELLS]
        if not fitting:
            groups.append((variables, table))
            continue
        best = min(fitting, key=lambda at: costs[at] / groups[at][1].size)
        union = tuple(dict.fromkeys(groups[best][0] + variables))
        total = spread(*groups[best], union) + spread(variables, table, union)
        groups[best] = union, total
    return groups


class Stack:
    """Tables laid end to end.

    Axes beyond a table's variables are kept: each cell is then a vector.

    Attributes
    ----------
    values : ndarray
        The cells of all tables, and then a cell of zeros.
    starts : ndarray of shape (n_tables + 1,)
        Where each table begins, and where the last one ends.
    strides : sparse array of shape (n_tables, n_variables)
        How far a step in a variable's state moves within a table.
    variables : ndarray
        The variables that occur in some table.
    """

    def __init__(self, tables: Sequence[Table], n_variables: int) -> None:
        sizes = {
            v: n for scope, t in tables for v, n in zip(scope, t.shape, strict=False)
        }
        self._numbering = numbering = CellNumbering(
            [scope for scope, _ in tables], sizes
        )
        cells = [
            table.reshape(-1, *table.shape[len(scope) :]) for scope, table in tables
        ]
        self.values = np.concatenate([*cells, np.zeros_like(cells[0][:1])])
        self.starts, self.variables = numbering.offsets, numbering.variables
        used = numbering.strides
        self.strides = csr_array(
            (used.data.astype(np.int32), self.variables[used.indices], used.indptr),
            shape=(len(tables), n_variables),
        )

    def __len__(self) -> int:
        return len(self._numbering)

    @cached_property
    def holders(self) -> csr_array:
        """The strides, with a row for each variable."""
        return self.strides.T.tocsr()

    def _local_cells(self, codes: Codes) -> Codes:
        """Return each row's cell within each table. Gaps count as the first state."""
        states = codes.T[self.variables]
        states *= states > 0
        strides = self._numbering.strides
        return strides @ states.astype(strides.dtype)

    def cells(self, codes: Codes, tables: Indices, rows: Indices) -> Indices:
        """Return the cell in `values` for each pair of a table and a row."""
        return self._local_cells(codes)[tables, rows] + self.starts[tables]

    def look_up(
        self, codes: Codes, skipped: Mask | None = None
    ) -> Iterator[tuple[slice, Floats]]:
        """Yield blocks of rows with their values, as (n_tables, n_rows).

        Values are 0 where `skipped`, of that same shape, is true.
        """
        step = max(32, _CACHED_CELLS // (len(self) * self.values[0].size))
        for start in range(0, len(codes), step):
            block = slice(start, start + step)
            cells = self._local_cells(codes[block]) + self.starts[:-1, None]
            if skipped is not None:
                cells[skipped[:, block]] = self.starts[-1]
            yield block, self.values.take(cells, axis=0)

    def total(self, codes: Codes, skipped: Mask | None = None) -> Floats:
        """Return the sum of each row's values over the tables."""
        totals = np.empty((len(codes), *self.values.shape[1:]))
        for block, values in self.look_up(codes, skipped):
            values.sum(axis=0, out=totals[block])
        return totals
