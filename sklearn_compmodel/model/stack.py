"""Many tables in one array, so that one product finds a row's cell in each."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import prod

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from .conditionals import Table

Codes = NDArray[np.signedinteger]

_CACHED_CELLS = 2**16


class Stack:
    """Tables laid end to end.

    Axes beyond a table's variables are kept: each cell is then a vector.

    Attributes
    ----------
    values : ndarray
        The cells of all tables.
    starts : ndarray of shape (n_tables + 1,)
        Where each table begins, and where the last one ends.
    strides : sparse array of shape (n_tables, n_variables)
        How far a step in a variable's state moves within a table.
    """

    def __init__(self, tables: Sequence[Table], n_variables: int) -> None:
        cells, strides, columns, pointers = [], [], [], [0]
        for variables, table in tables:
            shape = table.shape[: len(variables)]
            cells.append(table.reshape(-1, *table.shape[len(variables) :]))
            strides += [prod(shape[axis + 1 :]) for axis in range(len(shape))]
            columns += variables
            pointers.append(len(columns))
        self.values = np.concatenate(cells)
        self.starts = np.cumsum([0, *map(len, cells)])
        self.strides = csr_array(
            (np.array(strides, np.int32), np.array(columns, np.int32), pointers),
            shape=(len(tables), n_variables),
        )
        self.strides.sort_indices()
        self.variables = np.unique(self.strides.indices)
        self._used_strides = self.strides[:, self.variables]

    def __len__(self) -> int:
        return len(self.starts) - 1

    def cells(self, codes: Codes) -> NDArray[np.intp]:
        """Return each row's cell in each table, as (n_tables, n_rows).

        A negative code counts as the first state.
        """
        states = np.maximum(codes.T[self.variables], 0)
        return self._used_strides @ states + self.starts[:-1, None]

    def blocks(self, n_rows: int) -> Iterator[slice]:
        """Cut rows into blocks whose cells stay in the processor's cache."""
        step = max(32, _CACHED_CELLS // (len(self) * self.values[0].size))
        return (slice(start, start + step) for start in range(0, n_rows, step))

    def total(self, codes: Codes) -> NDArray[np.float64]:
        """Return the sum of each row's cells."""
        totals = np.empty((len(codes), *self.values.shape[1:]))
        for block in self.blocks(len(codes)):
            cells = self.cells(codes[block])
            self.values.take(cells, axis=0).sum(axis=0, out=totals[block])
        return totals
