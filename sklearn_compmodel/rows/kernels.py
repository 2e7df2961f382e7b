"""Batched sums over rows. Each function here is one round over the data."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray
from scipy.sparse import csc_array

from .block import Block, CellNumbering, Indicators, Variables, exact_dtype
from .local import Rows

# The cost of counting a row, and of looking for rows to skip, in indicator columns.
_ROW_OVERHEAD = 30
_SKIPPING_OVERHEAD = 40
# Leading columns are copied out in steps, so that several rounds share one copy.
_SLICE_STEP = 128
_FEW_TABLES = 6
# A table of this size is counted as fast as a smaller one, or faster.
_SMALL_TABLE = 256


def summing_matrix(groups: NDArray[Any], n: int, dtype: DTypeLike = float) -> csc_array:
    """Return the matrix whose product with another adds its rows into `n` groups."""
    starts = np.arange(len(groups) + 1, dtype=groups.dtype)
    return csc_array((np.ones(len(groups), dtype), groups, starts), (n, len(groups)))


def group_sums(values: NDArray[Any], groups: NDArray[Any], n: int) -> NDArray[Any]:
    """Add the rows of a matrix into `n` groups, far faster than `np.add.at`."""
    return summing_matrix(groups, n, values.dtype) @ values


def count_tables(rows: Rows, tables: Sequence[Variables]) -> list[NDArray[np.int64]]:
    """Return the contingency table of each tuple of variables."""
    if not tables:
        return []
    numbering = CellNumbering(tables, rows.sizes)
    return numbering.split(rows.total(_count_cells, numbering))


def count_states(rows: Rows) -> list[NDArray[np.int64]]:
    """Return the table of each variable on its own, counting several in one table."""
    groups: list[Variables] = []
    n_cells = _SMALL_TABLE
    for variable, size in enumerate(rows.sizes):
        # Constants count as 2, since an array has a limit on its axes.
        n_cells *= max(size, 2)
        if n_cells > _SMALL_TABLE:
            groups.append(())
            n_cells = max(size, 2)
        groups[-1] += (variable,)
    return [
        np.einsum(table, range(table.ndim), [axis])
        for table in count_tables(rows, groups)
        for axis in range(table.ndim)
    ]


def _count_cells(block: Block, numbering: CellNumbering) -> NDArray[np.int64]:
    counts = np.empty(numbering.offsets[-1], dtype=np.int64)
    weights = block.weights.astype(np.float64)
    for run, cells in block.cell_numbers(numbering):
        start, stop = numbering.offsets[[run.start, run.stop]]
        tiled = None if block.unweighted else np.tile(weights, len(cells))
        counts[start:stop] = np.bincount(cells.ravel(), tiled, minlength=stop - start)
    return counts


def count_extensions(
    rows: Rows,
    tables: Sequence[Variables],
    columns: Indicators,
    n_columns: int,
    commonest: NDArray[np.intp],
    common_share: float,
) -> NDArray[np.signedinteger]:
    """Count the cells of every table, alone and against the first few indicators.

    The result is (cells x 1 + n_columns), with the tables one after another.
    `common_share` is about how many of the rows have the `commonest` state in all of
    a table's variables. If they are many, they are skipped, and their cell is found
    by subtraction.
    """
    dtype = np.int32 if rows.weight < 2**30 else np.int64
    if common_share * (n_columns + _ROW_OVERHEAD) < _SKIPPING_OVERHEAD:
        numbering = CellNumbering(tables, rows.sizes)
        return rows.total(_count_extensions, numbering, columns, n_columns, None, dtype)
    numbering = CellNumbering([(), *tables], rows.sizes)
    skipped = (
        numbering.offsets[:-1] + numbering.strides @ commonest[numbering.variables]
    )
    skipped[0] = -1
    counts = rows.total(
        _count_extensions, numbering, columns, n_columns, skipped, dtype
    )
    table_of_cell = np.repeat(np.arange(len(numbering)), np.diff(numbering.offsets))
    counted = group_sums(counts, table_of_cell, len(numbering))
    counts[skipped[1:]] = counted[0] - counted[1:]
    return counts[1:]


def _count_extensions(
    block: Block,
    numbering: CellNumbering,
    columns: Indicators,
    n_columns: int,
    skipped: NDArray[np.intp] | None,
    result_dtype: type,
) -> NDArray[np.signedinteger]:
    dtype = np.uint16 if block.weight < 2**16 else exact_dtype(block.weight)
    if n_columns + _SLICE_STEP < len(columns):
        width = (n_columns // _SLICE_STEP + 1) * _SLICE_STEP
        indicators = block.kept(_first_indicators, columns, dtype, width)
    else:
        indicators = block.kept(Block.indicators, columns, dtype)
    weights = block.weights.astype(dtype)
    counts = np.empty((numbering.offsets[-1], 1 + n_columns), dtype=result_dtype)
    for run, cells in block.cell_numbers(numbering):
        start, stop = numbering.offsets[[run.start, run.stop]]
        entries = _by_row(cells)
        if skipped is None:
            per_row = np.int32(len(cells))
            starts = np.arange(0, cells.size + 1, len(cells), dtype=np.int32)
        else:
            counted = cells != (skipped[run] - start).astype(np.int32)[:, None]
            per_row = counted.sum(axis=0, dtype=np.int32)
            starts = np.zeros(len(weights) + 1, dtype=np.int32)
            np.cumsum(per_row, out=starts[1:])
            entries = entries.compress(_by_row(counted))
        data = (
            np.ones(len(entries), dtype)
            if block.unweighted
            else weights.repeat(per_row)
        )
        membership = csc_array(
            (data, entries, starts), shape=(stop - start, len(weights))
        )
        counts[start:stop] = (membership @ indicators)[:, : 1 + n_columns]
    return counts


def _by_row(by_table: NDArray[Any]) -> NDArray[Any]:
    # NumPy transposes along the short axis, which is slow if that is very short.
    short = 1 < len(by_table) <= _FEW_TABLES
    return (np.stack(list(by_table), axis=1) if short else by_table.T).ravel()


def _first_indicators(
    block: Block, columns: Indicators, dtype: type, width: int
) -> NDArray[Any]:
    return block.kept(Block.indicators, columns, dtype)[:, :width].copy()


def count_pairs(rows: Rows, columns: Indicators) -> NDArray[np.int64]:
    """Count the rows that match any two indicators, with all rows as the first one."""
    return rows.total(_count_pairs, columns)


def _count_pairs(block: Block, columns: Indicators) -> NDArray[np.int64]:
    matches = block.matches(columns, 1 + len(columns)).astype(exact_dtype(block.weight))
    weighted = (
        matches if block.unweighted else matches * block.weights.astype(matches.dtype)
    )
    return (weighted @ matches.T).astype(np.int64)
