"""Lay tables out so that a block of rows is counted into many of them at once.

Counting costs about the same for each row, whatever the table. So small tables are
counted together, as one *joint* table of all their variables, and then summed apart.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, chain
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array

from .block import CellNumbering, Variables

# Entries in one (tables x rows) work array, which should stay in the cache.
_RUN_ENTRIES = 2**18
# Summing a cell apart costs as much as counting a row, and large tables miss the cache.
_ROWS_PER_SUMMED_CELL = 8


class Run:
    """Some consecutive tables, in groups that are each counted as one joint table."""

    def __init__(
        self, groups: Sequence[Sequence[Variables]], sizes: Sequence[int], first: int
    ) -> None:
        self.joint = [tuple(chain.from_iterable(group)) for group in groups]
        self.numbering = CellNumbering(self.joint, sizes)
        self.n_joint_cells = int(self.numbering.offsets[-1])
        shapes = [tuple(_n_cells(table, sizes) for table in group) for group in groups]
        starts = [0, *accumulate(map(sum, shapes))]
        self.cells = slice(first, first + starts[-1])
        self._apart = None
        if any(len(group) > 1 for group in groups):
            cells = [_members(s) + at for s, at in zip(shapes, starts, strict=False)]
            n_members = np.repeat([len(s) for s in shapes], [prod(s) for s in shapes])
            bounds = np.append(0, n_members.cumsum()).astype(np.int32)
            self._apart = csc_array(
                (np.ones(bounds[-1], np.uint16), np.concatenate(cells), bounds),
                shape=(starts[-1], self.n_joint_cells),
            )

    def joint_cells(self, codes: NDArray[np.signedinteger]) -> NDArray[np.int32]:
        """Return each row's cell in each joint table, as (tables x rows)."""
        numbering = self.numbering
        states = codes.T[numbering.variables].astype(numbering.strides.dtype, order="C")
        offsets = numbering.offsets[:-1, None].astype(np.int32)
        return numbering.strides @ states + offsets

    def apart(self, sums: NDArray[Any]) -> NDArray[Any]:
        """Turn sums for each joint cell into those for each cell of the tables."""
        return sums if self._apart is None else self._apart @ sums


def plan_runs(
    tables: Sequence[Variables], sizes: Sequence[int], n_rows: int
) -> list[Run]:
    """Lay tables out for blocks of about so many rows."""
    groups = list(_grouped(tables, sizes, n_rows // _ROWS_PER_SUMMED_CELL))
    runs: list[Run] = []
    step = max(1, _RUN_ENTRIES // max(n_rows, 1))
    for start in range(0, len(groups), step):
        first = runs[-1].cells.stop if runs else 0
        runs.append(Run(groups[start : start + step], sizes, first))
    return runs


def _n_cells(table: Variables, sizes: Sequence[int]) -> int:
    return prod(map(sizes.__getitem__, table))


def _grouped(
    tables: Sequence[Variables], sizes: Sequence[int], most: int
) -> Iterator[list[Variables]]:
    """Join neighbours while summing them apart takes at most so many additions."""
    group: list[Variables] = []
    n_joint = 1
    for table in tables:
        n_cells = _n_cells(table, sizes)
        if group and n_joint * n_cells * (len(group) + 1) > most:
            yield group
            group, n_joint = [], 1
        group.append(table)
        n_joint *= n_cells
    yield group


@lru_cache(maxsize=256)
def _members(n_cells: tuple[int, ...]) -> NDArray[np.int32]:
    """List, for each joint cell in turn, its cell in each of the joined tables."""
    joint = np.arange(prod(n_cells), dtype=np.int32)
    cells = np.empty((len(joint), len(n_cells)), np.int32)
    for at in reversed(range(len(n_cells))):
        joint, cell = np.divmod(joint, n_cells[at])
        cells[:, at] = cell + sum(n_cells[:at])
    return cells.ravel()
