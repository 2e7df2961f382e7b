"""From codes back to a table of the user's kind."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..domain import Domain
from .column import Column, naming
from .encoding import columns_of
from .frames import building
from .frames.cells import Cells
from .frames.labels import labels_of, number_array, object_array
from .frames.layout import Layout
from .frames.table import read_table


def decode(
    codes: np.ndarray, domain: Domain, layout: Layout, rng: np.random.Generator
) -> Any:
    """Return the table that codes stand for, with numbers drawn within their bins.

    The table has the kind, labels and dtypes that were fitted. A target among the
    codes is left out.
    """
    columns = columns_of(domain)[: len(layout.dtypes)]
    cells = [_values(column, codes[:, j], rng) for j, column in enumerate(columns)]
    return building.build_table(cells, domain.names[: len(columns)], layout)


def fill_gaps(
    X: Any, codes: np.ndarray, domain: Domain, layout: Layout | None = None
) -> Any:
    """Return a copy of ``X`` whose gaps hold the values that ``codes`` give them.

    A bin gives its median. A gap stays where its code is negative or ``MISSING``.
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
            rows = np.flatnonzero(
                np.isnan(cells.values) if cells.ids is None else cells.ids < 0
            )
            if len(rows):
                values, ids = _values(column, codes[rows, j], None).factorised()
                if (known := ids >= 0).any():
                    fills[j] = rows[known], Cells(values, ids[known])
    return building.fill_table(table, fills, layout)


def _values(
    column: Column, codes: np.ndarray, rng: np.random.Generator | None
) -> Cells:
    """Return the cells for the codes of a column; bins give medians without rng."""
    labels = list(column.labels)
    if column.other_state is not None:
        labels.append(column.stand_in)
    n_values = column.n_bins + len(labels)
    ids = np.where((codes >= 0) & (codes < n_values), codes, -1)
    if not (bins := column.bins):
        return Cells(object_array(labels), ids, ordered=column.ordered)
    binned = np.flatnonzero((ids >= 0) & (ids < len(bins)))
    if rng:
        points = bins.draw(ids[binned], rng)
    else:
        points = number_array(list(bins.medians))[ids[binned]]
    values = bins.values(points)
    if labels:
        values = object_array([*labels, *labels_of(values)])
    ids = ids.astype(np.intp)
    ids[ids >= len(bins)] -= len(bins)
    ids[binned] = len(labels) + np.arange(len(binned))
    return Cells(values, ids)
