"""From a table to codes, under a fitted domain."""

from __future__ import annotations

from collections.abc import Iterable
from typing import cast

import numpy as np

from ..domain import UNSEEN, Domain
from ..exceptions import warn
from .column import MANY_UNSEEN, Column, code_dtype, naming
from .frames.table import InputTable
from .settings import MAX_CELLS

N_SMALL_INTEGERS = 32
"""Arrays of the integers below this are coded many columns at a time."""


def encode(table: InputTable, domain: Domain) -> np.ndarray:
    """Return the codes of a table whose columns are the domain's first variables."""
    columns = columns_of(domain)
    if table.n_columns > len(columns):
        raise ValueError(
            f"X has {table.n_columns} columns, but {len(columns)} were fitted."
        )
    codes = empty_codes(table.n_rows, table.n_columns, code_dtype(max(domain.sizes)))
    for start, block in table.blocks():
        part = slice(start, start + block.n_columns)
        left: Iterable[int] = range(block.n_columns)
        if block.numbers is not None:
            runs = np.array([column.integer_run for column in columns[part]])
            if runs[:, 1].any():
                small, is_small = small_integers(block.numbers)
                small -= runs[:, 0].astype(np.uint8)
                codes[:, part] = small
                done = is_small & (small.max(axis=0, initial=0) < runs[:, 1])
                left = np.flatnonzero(~done).tolist()
        for j in left:
            column = columns[start + j]
            with naming(column.name):
                codes[:, start + j] = column.encode(block.cells(j))
    _warn_if_all_unseen(codes, columns)
    return codes


def _warn_if_all_unseen(codes: np.ndarray, columns: tuple[Column, ...]) -> None:
    """Warn of columns in another coding, such as "YES" where "yes" was fitted."""
    n_unseen = np.count_nonzero(codes[: 10 * MANY_UNSEEN] == UNSEEN, axis=0)
    for j in np.flatnonzero(n_unseen >= MANY_UNSEEN).tolist():
        column, cells = columns[j], codes[:, j]
        if (
            column.n_guessable
            and not ((cells >= 0) & (cells != column.missing_state)).any()
        ):
            warn(
                f"Column {column.name!r} holds no value that it held at fit, so it is "
                f"summed out. Is it coded differently? It was: {column.describe()}."
            )


def log_within(table: InputTable, domain: Domain, novelty: float) -> np.ndarray:
    """Return the log-probability of each row's values, given their states."""
    logs = np.zeros(table.n_rows)
    for start, block in table.blocks():
        for j, column in enumerate(columns_of(domain)[start:][: block.n_columns]):
            if column.has_nearest:
                logs += column.log_within(block.cells(j), novelty)
    return logs


def with_target(codes: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Return the codes of the features with those of the target after them."""
    return np.vstack([codes.T, target]).T


def columns_of(domain: Domain) -> tuple[Column, ...]:
    """Return the variables of a domain that was fitted to a table."""
    return cast("tuple[Column, ...]", domain.variables)


def empty_codes(n_rows: int, n_columns: int, dtype: type) -> np.ndarray:
    """Allocate codes, or refuse a table past the limit."""
    if n_rows * n_columns > MAX_CELLS:
        raise ValueError(
            f"X has {n_rows:,} x {n_columns:,} cells, past the limit of {MAX_CELLS:,} "
            "for one table. Select columns, or use partial_fit or Dask."
        )
    return np.empty((n_rows, n_columns), dtype=dtype, order="F")


def small_integers(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return an array as bytes, and the columns that hold only small integers."""
    if numbers.itemsize > 1:
        with np.errstate(invalid="ignore"):
            narrow = numbers.astype(np.uint8)
        narrow[narrow != numbers] = N_SMALL_INTEGERS
        numbers = narrow
    small = numbers.astype(np.uint8, order="F")
    return small, small.max(axis=0, initial=0) < N_SMALL_INTEGERS
