"""Batched sums over rows. Each function here is one round over the data."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array

from .block import Block, CellNumbering, Indicators, Variables, exact_dtype
from .rows import Rows


def group_sums(values: NDArray[Any], groups: NDArray[Any], n: int) -> NDArray[Any]:
    """Add the rows of a matrix into `n` groups, far faster than `np.add.at`."""
    ones = np.ones(len(groups), dtype=values.dtype)
    starts = np.arange(len(groups) + 1, dtype=groups.dtype)
    return csc_array((ones, groups, starts), shape=(n, len(groups))) @ values


def count_tables(rows: Rows, tables: Sequence[Variables]) -> list[NDArray[np.int64]]:
    """Return the contingency table of each tuple of variables."""
    if not tables:
        return []
    numbering = CellNumbering(tables, rows.sizes)
    return numbering.split(rows.total(_count_cells, numbering))


def _count_cells(block: Block, numbering: CellNumbering) -> NDArray[np.int64]:
    counts = np.empty(numbering.offsets[-1], dtype=np.int64)
    unweighted = bool((block.weights == 1).all())
    weights = block.weights.astype(np.float64)
    for run, cells in block.cell_numbers(numbering):
        start, stop = numbering.offsets[[run.start, run.stop]]
        tiled = None if unweighted else np.tile(weights, len(cells))
        counts[start:stop] = np.bincount(cells.ravel(), tiled, minlength=stop - start)
    return counts


def count_extensions(
    rows: Rows,
    tables: Sequence[Variables],
    columns: Indicators,
    commonest: NDArray[np.intp],
) -> NDArray[np.int64]:
    """Count the cells of every table against every indicator.

    Returns a (cells x indicators) matrix, with the tables' cells one after another.
    Rows in which a table's variables all have their `commonest` state are many,
    so that cell is found by subtraction.
    """
    numbering = CellNumbering([(), *tables], rows.sizes)
    skipped = numbering.offsets[:-1] + numbering.strides @ commonest
    skipped[0] = -1
    counts = rows.total(_count_extensions, numbering, columns, skipped)
    table_of_cell = np.repeat(np.arange(len(numbering)), np.diff(numbering.offsets))
    counted = group_sums(counts, table_of_cell, len(numbering))
    counts[skipped[1:]] = counted[0] - counted[1:]
    return counts[1:]


def _count_extensions(
    block: Block,
    numbering: CellNumbering,
    columns: Indicators,
    skipped: NDArray[np.intp],
) -> NDArray[np.int64]:
    weight = int(block.weights.sum())
    dtype = np.uint16 if weight < 2**16 else exact_dtype(weight)
    indicators = block.kept(Block.indicator_matrix, columns, dtype)
    weights = block.weights.astype(dtype)
    counts = np.empty((numbering.offsets[-1], len(columns)), dtype=np.int64)
    starts = np.zeros(len(weights) + 1, dtype=np.int32)
    for run, cells in block.cell_numbers(numbering):
        start, stop = numbering.offsets[[run.start, run.stop]]
        counted = cells != (skipped[run] - start).astype(np.int32)[:, None]
        per_row = counted.sum(axis=0, dtype=np.int32)
        np.cumsum(per_row, out=starts[1:])
        cell_of_entry = np.compress(counted.T.ravel(), cells.T.ravel())
        membership = csc_array(
            (np.repeat(weights, per_row), cell_of_entry, starts),
            shape=(stop - start, len(weights)),
        )
        counts[start:stop] = membership @ indicators
    return counts


def sum_against_indicators(
    rows: Rows,
    tables: Sequence[Variables],
    values: NDArray[np.float32],
    columns: Indicators,
    n_columns: int,
) -> NDArray[np.float64]:
    """Look each row up in each table, and add the values found under each indicator.

    `values` is (layers x cells) and holds whole numbers. The result is
    (layers x tables x 1 + n_columns): the sum over all rows, then those over the
    rows of the first `n_columns` indicators.
    """
    numbering = CellNumbering(tables, rows.sizes)
    return rows.total(_sum_against_indicators, numbering, values, columns, n_columns)


def _sum_against_indicators(
    block: Block,
    numbering: CellNumbering,
    values: NDArray[np.float32],
    columns: Indicators,
    n_columns: int,
) -> NDArray[np.float64]:
    dtype = exact_dtype(float(np.abs(values).max()) * int(block.weights.sum()))
    indicators = block.kept(Block.indicator_matrix, columns, dtype)[:, :n_columns]
    weights = block.weights.astype(dtype)
    unweighted = bool((block.weights == 1).all())
    values = values.astype(dtype, copy=False)
    sums = np.empty((len(values), len(numbering), 1 + n_columns))
    for run, cells in block.cell_numbers(numbering, min_tables=min(n_columns, 256)):
        found = values[:, numbering.offsets[run.start] :].take(cells, axis=1)
        if not unweighted:
            found *= weights
        sums[:, run, 0] = found.sum(axis=2)
        sums[:, run, 1:] = found @ indicators
    return sums
