"""Fit the states of a table in memory, one column at a time, and code it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..domain import Domain
from .column import Column, code_dtype, naming
from .encoding import (
    N_SMALL_INTEGERS,
    empty_codes,
    small_integers,
)
from .frames.cells import Cells
from .frames.layout import Layout
from .frames.table import InputTable
from .settings import ColumnSettings
from .states.deciding import decide, keeps_values
from .states.tally import tally_cells
from .target import decide_target, read_target, with_classes
from .weights import Weights, WeightTotals, positive_rows


class Fitted(NamedTuple):
    """A table as codes, with the target last and without its zero-weight rows."""

    domain: Domain
    codes: np.ndarray
    weights: Weights
    layout: Layout
    totals: WeightTotals | None = None


def fit_columns(
    table: InputTable,
    y: Any,
    weights: Weights,
    settings: ColumnSettings,
    classes: Any = None,
) -> Fitted:
    """Choose the states of every column, and of y unless it is None.

    ``classes`` are labels that the target gets as states even if y lacks them.

    Examples
    --------
    >>> from sklearn_compmodel.columns import read_table
    >>> table = read_table([["f", 2], ["m", None], ["f", 1]])
    >>> fitted = fit_columns(table, None, Weights(), ColumnSettings())
    >>> [column.states for column in fitted.domain]
    [('f', 'm'), (1, 2, <missing>)]
    >>> fitted.codes.tolist()
    [[0, 1], [1, 2], [0, 0]]
    """
    rows, weights = positive_rows(weights)
    n_rows = table.n_rows if weights.values is None else len(weights.values)
    settings = settings.named(table.names)
    categorical = settings.categorical_mask(table.names)
    has_y, alone = y is not None, table.n_columns == 1
    codes = empty_codes(n_rows, table.n_columns + has_y, np.int8)
    columns: dict[int, Column] = {}

    def store(j: int, column: Column, cells: Cells) -> None:
        nonlocal codes
        if np.iinfo(code_dtype(len(column.states))).bits > 8 * codes.itemsize:
            codes = codes.astype(np.int16)
        columns[j], codes[:, j] = column, column.encode(cells)

    if y is not None:
        name, cells, dtype = read_target(y, table.n_rows)
        cells = cells.take(rows)
        tally = with_classes(tally_cells(cells, weights), classes)
        target = decide_target(name, dtype, tally, table.names)
        store(table.n_columns, target, cells)

    for start, block in table.blocks():
        if block.numbers is not None:
            out = codes[:, start : start + block.n_columns]
            for j, states in _fit_in_bulk(block.numbers[rows], weights, settings, out):
                if table.names[start + j] in (settings.bins or ()):
                    continue
                ordered = not categorical[start + j] and type(states[0]) is int
                columns[start + j] = Column(table.names[start + j], states, ordered)
        for j in range(start, start + block.n_columns):
            if j in columns:
                continue
            with naming(table.names[j]):
                cells = block.cells(j - start).take(rows)
                if cells.ids is None:
                    cells = Cells(*cells.factorised())
                tally = tally_cells(cells, weights)
                column = decide(table.names[j], tally, settings, categorical[j], alone)
                store(j, column, cells)
    domain = Domain(tuple(columns[j] for j in range(len(columns))))
    return Fitted(domain, codes, weights, table.layout())


def why_blank(features: Sequence[Column], n_rows: int) -> str | None:
    """If no column tells one row from another, say why."""
    if any(len(c.states) > 1 and c.other_state != 0 for c in features):
        return None
    cause = "every column is constant"
    if n_rows == 1:
        cause = "it has only one row"
    elif any(column.other_state == 0 for column in features):
        cause = "every column is constant or has only rare values, which are pooled"
        if marks := [mark for mark in ";\t|" if mark in features[0].name]:
            cause += f". If the file was not split, pass sep={marks[0]!r} to read_csv"
    return f"There is nothing to learn from X: {cause}."


def _fit_in_bulk(
    numbers: np.ndarray,
    weights: Weights,
    settings: ColumnSettings,
    out: np.ndarray,
) -> Iterator[tuple[int, tuple[int, ...]]]:
    """Code the columns of a few small integers into ``out``, and yield their states."""
    small, is_small = small_integers(numbers)
    if not is_small.any():
        return
    n_rows = (
        len(small) if weights.values is None else weights.values.sum() / weights.unit
    )
    present = np.bitwise_or.reduce(np.left_shift(np.uint32(1), small), axis=0)
    out[:] = small
    label = bool if numbers.dtype == bool else int
    for pattern in np.unique(present[is_small]).tolist():
        values = [value for value in range(N_SMALL_INTEGERS) if pattern >> value & 1]
        if not keeps_values(len(values), n_rows, settings):
            continue
        positions = np.searchsorted(values, np.arange(N_SMALL_INTEGERS)).astype(np.int8)
        states = tuple(map(label, values))
        for j in np.flatnonzero(is_small & (present == pattern)).tolist():
            if values[-1] >= len(values):
                out[:, j] = positions.take(out[:, j])
            yield j, states
