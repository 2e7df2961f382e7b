"""From a table to codes, under a fitted domain."""

from __future__ import annotations

from collections.abc import Iterator
from typing import cast

import numpy as np

from ..domain import Domain
from .column import Column, code_dtype, naming
from .frames.table import InputTable
from .settings import MAX_CELLS

# Up to here, Python takes less time over the cells than NumPy over its calls.
_FEW_ROWS = 24  # of a column
_FEW_CELLS = 48  # of an array of small integers


def encode(
    table: InputTable, domain: Domain, rows: np.ndarray | slice = slice(None)
) -> np.ndarray:
    """Return the codes of a table whose columns are the domain's first variables."""
    columns = columns_of(domain)
    if table.n_columns > len(columns):
        raise ValueError(
            f"X has {table.n_columns} columns, but {len(columns)} were fitted."
        )
    check_size(table.n_rows, table.n_columns)
    n_rows = len(range(table.n_rows)[rows] if isinstance(rows, slice) else rows)
    codes = np.empty((n_rows, table.n_columns), code_dtype(max(domain.sizes)), "F")
    is_done = np.zeros(table.n_columns, bool)
    if codes.size > _FEW_CELLS:
        for part, shifted, is_known in _in_runs(table, columns, rows):
            codes[:, part], is_done[part] = shifted, is_known
    if table.n_rows <= _FEW_ROWS and n_rows == table.n_rows and not is_done.all():
        for j, cells in enumerate(table.lists()):
            if (found := columns[j].encode_few(cells)) is not None:
                codes[:, j], is_done[j] = found, True
    for j in np.flatnonzero(~is_done).tolist():
        with naming(columns[j].name):
            codes[:, j] = columns[j].encode(table.cells(j).take(rows))
    return codes


def _in_runs(
    table: InputTable, columns: tuple[Column, ...], rows: np.ndarray | slice
) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
    """Yield columns, their codes if they run like 3, 4, 5, and which ones do."""
    if any(column.integer_run[1] for column in columns[: table.n_columns]):
        for start, small, is_small in table.small_integers():
            part = slice(start, start + len(is_small))
            firsts, counts = np.array([c.integer_run for c in columns[part]]).T
            shifted = small[rows] - firsts.astype(np.uint8)
            # A value below the first wraps round to over 128.
            is_within = shifted.max(axis=0, initial=0) < counts.clip(max=128)
            yield part, shifted, is_small & is_within


def log_within(table: InputTable, domain: Domain, novelty: float) -> np.ndarray:
    """Return the log-probability of each row's values, given their states."""
    columns, logs = columns_of(domain)[: table.n_columns], np.zeros(table.n_rows)
    may_cost = np.array([column.has_nearest for column in columns])
    if may_cost.any():
        for part, _, is_known in _in_runs(table, columns, slice(None)):
            may_cost[part] &= ~is_known
    for j in np.flatnonzero(may_cost).tolist():
        logs += columns[j].log_within(table.cells(j), novelty)
    return logs


def with_target(codes: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Return the codes of the features with those of the target after them."""
    return np.vstack([codes.T, target]).T


def columns_of(domain: Domain) -> tuple[Column, ...]:
    """Return the variables of a domain that was fitted to a table."""
    return cast("tuple[Column, ...]", domain.variables)


def check_size(n_rows: int, n_columns: int) -> None:
    """Refuse a table past the limit."""
    if n_rows * n_columns > MAX_CELLS:
        raise ValueError(
            f"X has {n_rows:,} x {n_columns:,} cells, past the limit of {MAX_CELLS:,} "
            "for one table. Select columns, or use partial_fit or Dask."
        )
