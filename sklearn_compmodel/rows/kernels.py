"""Batched sums over rows. Each `count_` function is one round over the data."""

from collections.abc import Sequence
from itertools import chain
from math import prod
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray
from scipy.sparse import csc_array

from .block import (
    WATCHED_STATES,
    Block,
    CellNumbering,
    Indicators,
    Variables,
    exact_dtype,
    split_tables,
)
from .local import BLOCK_ROWS, Rows
from .runs import Run, plan_runs

# The cost of counting a row, and of looking for rows to skip, in indicator columns.
_ROW_OVERHEAD = 30
_SKIPPING_OVERHEAD = 40
# Leading columns are copied out in steps, so that several rounds share one copy.
_SLICE_STEP = 128
# NumPy transposes along the short axis, which is slow if that is shorter than this.
_FEW_TABLES = 7


def summing_matrix(groups: NDArray[Any], n: int, dtype: DTypeLike = float) -> csc_array:
    """Return the matrix whose product with another adds its rows into `n` groups."""
    starts = np.arange(len(groups) + 1, dtype=groups.dtype)
    return csc_array((np.ones(len(groups), dtype), groups, starts), (n, len(groups)))


def group_sums(values: NDArray[Any], groups: NDArray[Any], n: int) -> NDArray[Any]:
    """Add the rows of a matrix into `n` groups, far faster than `np.add.at`."""
    return summing_matrix(groups, n, values.dtype) @ values


def _runs(rows: Rows, tables: Sequence[Variables]) -> list[Run]:
    n_records = int(rows.multiplicities()[1].sum())
    return plan_runs(tables, rows.sizes, min(n_records, BLOCK_ROWS))


def count_tables(rows: Rows, tables: Sequence[Variables]) -> list[NDArray[np.int64]]:
    """Return the contingency table of each tuple of variables."""
    if not tables:
        return []
    shapes = [tuple(map(rows.sizes.__getitem__, table)) for table in tables]
    return split_tables(rows.total(_count_cells, _runs(rows, tables)), shapes)


def count_states(rows: Rows) -> list[NDArray[np.int64]]:
    """Return the table of each variable on its own."""
    return count_tables(rows, [(variable,) for variable in range(len(rows.sizes))])


def _count_cells(block: Block, runs: Sequence[Run]) -> NDArray[np.int64]:
    counts = np.empty(runs[-1].cells.stop, dtype=np.int64)
    for run in runs:
        cells = run.joint_cells(block.codes)
        weights = None
        if not block.unweighted:
            weights = np.tile(block.weights.astype(np.float64), len(cells))
        sums = np.bincount(cells.ravel(), weights, run.n_joint_cells)
        counts[run.cells] = run.apart(sums)
    return counts


class StateCounts:
    """How common each state of each variable is.

    Attributes
    ----------
    commonest : ndarray
        A state for each variable.
    watched : ndarray of shape (n_variables, WATCHED_STATES - 1)
        Its next most common states, which imply the commonest, and then -1s.
    """

    def __init__(self, tables: Sequence[NDArray[np.int64]]) -> None:
        sizes = np.array([len(table) for table in tables])
        self._counts, self._starts = np.concatenate(tables), sizes.cumsum() - sizes
        variables = np.arange(len(sizes)).repeat(sizes)
        states = np.arange(len(variables)) - self._starts[variables]
        ranked = states[np.lexsort((-self._counts, variables))]
        common = np.full((len(sizes), WATCHED_STATES), -1)
        kept = states < WATCHED_STATES
        common[variables[kept], states[kept]] = ranked[kept]
        self.commonest, self.watched = common[:, 0], common[:, 1:]
        self._shares = (self.of(..., self.commonest) / tables[0].sum()).tolist()

    def of(self, variables: Any, states: NDArray[np.intp]) -> NDArray[np.int64]:
        """Return the count of one state of each of some variables."""
        return self._counts[self._starts[variables] + states]

    def common_share(self, variables: Any) -> float:
        """Estimate how many of the rows are in the commonest state of all variables."""
        return prod(map(self._shares.__getitem__, variables))

    def indicators(self, variables: Sequence[int]) -> Indicators:
        """Return indicator columns for the watched states of variables, in turn."""
        states = self.watched[variables]
        places = (states >= 0).nonzero()
        return Indicators(np.asarray(variables)[places[0]], states[places])


def count_extensions(
    rows: Rows,
    tables: Sequence[Variables],
    columns: Indicators,
    n_columns: int,
    states: StateCounts,
) -> NDArray[np.integer]:
    """Count the cells of every table, alone and against the first few indicators.

    The result is (cells x 1 + n_columns), with the tables one after another. If many
    rows have the commonest state in all of a table's variables, they are skipped, and
    their cell is found by subtraction.
    """
    dtype = np.min_scalar_type(max(rows.weight, 2**8)) if rows.weight < 2**32 else int
    runs = _runs(rows, tables)
    share = fmean(map(states.common_share, chain(*(run.joint for run in runs))))
    if share * (n_columns + _ROW_OVERHEAD) < _SKIPPING_OVERHEAD:
        return rows.total(_count_extensions, runs, columns, n_columns, None, dtype)
    common = states.commonest
    skipped = [run.joint_cells(common[None]) for run in runs]
    counts = rows.total(_count_extensions, runs, columns, n_columns, skipped, dtype)
    numbering = CellNumbering(tables, rows.sizes)
    cells = numbering.offsets[:-1] + numbering.strides @ common[numbering.variables]
    owners = np.arange(len(tables)).repeat(np.diff(numbering.offsets))
    totals = states.of(columns.variables[:n_columns], columns.states[:n_columns])
    totals = np.append(rows.weight, totals).astype(dtype)
    counts[cells] += totals - group_sums(counts, owners, len(tables))
    return counts


def _count_extensions(
    block: Block,
    runs: Sequence[Run],
    columns: Indicators,
    n_columns: int,
    skipped: Sequence[NDArray[np.int32]] | None,
    result_dtype: DTypeLike,
) -> NDArray[np.integer]:
    dtype = np.uint16 if block.weight < 2**16 else exact_dtype(block.weight)
    if n_columns + _SLICE_STEP < len(columns):
        width = (n_columns // _SLICE_STEP + 1) * _SLICE_STEP
        indicators = block.kept(_first_indicators, columns, dtype, width)
    else:
        indicators = block.kept(Block.indicators, columns, dtype)
    weights = block.weights.astype(dtype)
    counts = np.empty((runs[-1].cells.stop, 1 + n_columns), dtype=result_dtype)
    for at, run in enumerate(runs):
        cells = run.joint_cells(block.codes)
        entries = _by_row(cells)
        if skipped is None:
            per_row: Any = len(cells)
            starts = np.arange(0, cells.size + 1, len(cells), dtype=np.int32)
        else:
            counted = cells != skipped[at]
            per_row = counted.sum(axis=0, dtype=np.int32)
            starts = np.zeros(len(weights) + 1, dtype=np.int32)
            np.cumsum(per_row, out=starts[1:])
            entries = entries.compress(_by_row(counted))
        data = (
            np.ones(len(entries), dtype)
            if block.unweighted
            else weights.repeat(per_row)
        )
        shape = (run.n_joint_cells, len(weights))
        sums = csc_array((data, entries, starts), shape=shape) @ indicators
        counts[run.cells] = run.apart(sums)[:, : 1 + n_columns]
    return counts


def _by_row(by_table: NDArray[Any]) -> NDArray[Any]:
    short = 1 < len(by_table) < _FEW_TABLES
    return (np.stack(list(by_table), axis=1) if short else by_table.T).ravel()


def _first_indicators(
    block: Block, columns: Indicators, dtype: type, width: int
) -> NDArray[Any]:
    return block.kept(Block.indicators, columns, dtype)[:, :width].copy()
