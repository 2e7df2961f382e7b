"""From codes back to a table of the user's kind."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..domain import GAP, Domain, is_several
from .column import Column, naming
from .encoding import columns_of
from .frames import building
from .frames.cells import Cells
from .frames.labels import labels_of, object_array, plain_label
from .frames.layout import Layout
from .frames.table import read_table
from .states.bins import Bins, measure_labels
from .states.forms import written
from .states.pools import fresh_values


def decode(
    codes: np.ndarray,
    domain: Domain,
    layout: Layout,
    rng: np.random.Generator,
    given: Mapping[Any, Any] | None = None,
) -> Any:
    """Return the table that codes stand for, with values drawn within their states.

    The table has the kind, labels and dtypes that were fitted. A target among the
    codes is left out. Numbers keep to the values and ranges in ``given``.
    """
    conditions = {domain.index(key): value for key, value in (given or {}).items()}
    cells = [
        draw_cells(column, codes[:, j], rng, conditions.get(j, slice(None)))
        for j, column in enumerate(columns_of(domain)[: len(layout.dtypes)])
    ]
    return building.build_table(cells, domain.names[: len(cells)], layout)


def draw_cells(
    column: Column,
    codes: np.ndarray,
    rng: np.random.Generator,
    condition: Any = slice(None),
) -> Cells:
    """Return a value for each code of a column, within a condition of ``given``."""
    points = None
    if column.bins:
        bins = codes[(codes >= 0) & (codes < column.n_bins)].astype(np.intp)
        points = _draw(column, column.bins, bins, rng.random(len(bins)), condition)
    cells = _cells(column, codes, points)
    if column.other_state is None or cells.ids is None:
        return cells
    pooled = np.flatnonzero(codes == column.other_state)
    fresh = fresh_values(
        column.stand_in, column.states[: column.other_state], len(pooled)
    )
    if fresh is None or not len(pooled):
        return cells
    # The stand-in is the last of the values.
    ids = cells.ids.astype(np.intp)
    ids[pooled] += np.arange(len(pooled))
    return cells._replace(values=np.append(cells.values[:-1], fresh), ids=ids)


def _draw(
    column: Column, scale: Bins, bins: np.ndarray, shares: np.ndarray, condition: Any
) -> np.ndarray:
    if isinstance(condition, slice):
        below, up_to = column.shares_below(condition.start, condition.stop)
        return column.quantiles(bins, below[bins] + shares * (up_to - below)[bins])
    points = column.quantiles(bins, shares)
    labels = list(map(plain_label, condition if is_several(condition) else [condition]))
    given = np.unique(measure_labels(scale.scale, labels)[1])
    # Where the user names several numbers of one bin, each comes as often as it would.
    chances, homes = np.exp(scale.spread.log_probabilities(given)), scale.locate(given)
    for home in np.unique(homes):
        rows, rivals = bins == home, homes == home
        bounds = np.cumsum(chances[rivals] + np.finfo(float).tiny)
        points[rows] = given[rivals][bounds.searchsorted(shares[rows] * bounds[-1])]
    return points


def fill_gaps(
    X: Any, guesses: np.ndarray, domain: Domain, layout: Layout | None = None
) -> Any:
    """Return a copy of ``X`` whose gaps hold the values that ``guesses`` give them.

    A guess is a point of a binned column's scale, which is moved onto its grid, and a
    state of any other column. A gap stays where the guess is NaN or ``MISSING``.
    A frame's column of nothing but gaps takes its dtype from the fitted ``layout``.
    """
    table = read_table(X, allow_empty=True)
    fills = {}
    for start, block in table.blocks():
        for j, column in enumerate(
            columns_of(domain)[start:][: block.n_columns], start
        ):
            with naming(column.name):
                cells = block.cells(j - start)
            is_gap = np.isnan(cells.values) if cells.ids is None else cells.ids < 0
            rows = np.flatnonzero(is_gap & ~np.isnan(guesses[:, j]))
            if len(rows):
                values, ids = _guessed(column, guesses[rows, j]).factorised()
                if (known := ids >= 0).any():
                    fills[j] = rows[known], Cells(values, ids[known])
    return building.fill_table(table, fills, layout)


def _guessed(column: Column, guesses: np.ndarray) -> Cells:
    if not column.bins:
        return _cells(column, guesses.astype(np.intp), None)
    points = column.bins.spread.nearest(guesses)
    return _cells(column, np.zeros(len(points), np.intp), points)


def _cells(column: Column, codes: np.ndarray, points: np.ndarray | None) -> Cells:
    """Return the cells for the codes of a column, given a point for each in a bin."""
    labels = list(column.labels)
    if column.other_state is not None:
        labels.append(column.stand_in)
    ids = np.where((codes >= 0) & (codes < column.n_bins + len(labels)), codes, GAP)
    if not (bins := column.bins):
        return Cells(object_array(labels), ids, ordered=column.ordered)
    assert points is not None
    values = bins.values(points)
    values = written(values, bins.form) if bins.form else values
    if labels:
        values = object_array([*labels_of(values), *labels])
    ids = ids.astype(np.intp)
    is_binned = (ids >= 0) & (ids < len(bins))
    ids[ids >= len(bins)] += len(points) - len(bins)
    ids[is_binned] = np.arange(len(points))
    return Cells(values, ids)
