"""Admit the new values of a later batch to a fitted domain."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from sklearn_compmodel.columns.column import Column, naming
from sklearn_compmodel.columns.deciding import decide, stand_in_for
from sklearn_compmodel.columns.encoding import columns_of
from sklearn_compmodel.columns.labels import (
    MISSING,
    OTHER,
    is_number,
    labels_of,
    object_array,
    sort_labels,
)
from sklearn_compmodel.columns.settings import ColumnSettings
from sklearn_compmodel.columns.table import Table
from sklearn_compmodel.columns.tally import Tally, tally_cells
from sklearn_compmodel.columns.target import decide_target, read_target, with_classes
from sklearn_compmodel.columns.weights import Weights, positive_rows
from sklearn_compmodel.domain import UNSEEN, Domain


def extend_domain(
    domain: Domain,
    table: Table,
    y: Any,
    weights: Weights,
    settings: ColumnSettings,
    classes: Any = None,
) -> tuple[Domain, list[np.ndarray]]:
    """Add the categories, classes and gaps that a batch brings.

    Bins and pools stay as they are, and no two old states merge.

    Returns
    -------
    domain : Domain
        The extended domain.
    positions : list of int arrays
        For each variable, the new position of each old state.
    """
    rows, weights = positive_rows(weights)
    old = columns_of(domain)
    categorical = settings.categorical_mask(domain.names[: table.n_columns])
    new = list(old)
    for j, column in enumerate(old[: table.n_columns]):
        with naming(column.name):
            tally = tally_cells(table.cells(j).take(rows), weights)
            if column.states == (MISSING,):
                column = decide(column.name, tally, settings, categorical[j], False)
                tally = tally._replace(has_gaps=True)
            keeps_gaps = settings.missing == "state" or MISSING in old[j].states
            new[j] = _extend(column, tally, settings.max_categories, keeps_gaps)
    if y is not None:
        _, cells, dtype = read_target(y, table.n_rows)
        tally = with_classes(tally_cells(cells.take(rows), weights), classes)
        new[-1] = _extend_target(old[-1], tally, dtype)
    positions = [
        np.array([after.state_of(state) for state in before.states])
        if after is not before
        else np.arange(len(before.states))
        for before, after in zip(old, new, strict=True)
    ]
    return Domain(tuple(new)), positions


def _extend(column: Column, tally: Tally, most: int, keeps_gaps: bool) -> Column:
    unseen = np.flatnonzero(column.encode_distinct(tally.values) == UNSEEN)
    rows = dict(zip(labels_of(tally.values[unseen]), tally.rows[unseen], strict=True))
    has_gaps = column.missing_state is not None or (tally.has_gaps and keeps_gaps)
    if not rows and has_gaps == (column.missing_state is not None):
        return column
    added = list(rows) if tally.declared else sort_labels(rows)
    stand_in = column.stand_in
    if len(column.labels) + len(added) > most:
        ranked = sorted(added, key=lambda label: -rows[label])
        room = max(0, most - 1 - len(column.labels))
        added = sort_labels(ranked[:room])
        stand_in = stand_in_for(object_array(ranked[room : room + 1]))
    labels = [*column.labels, *added]
    if not tally.declared:
        labels = sort_labels(labels) if added else labels
    elif set(labels) <= set(levels := labels_of(tally.values)) and added:
        labels = sorted(labels, key=levels.index)
    on_scale = bool(column.bins) or tally.ordered or all(map(is_number, added))
    states = (
        *column.states[: column.n_bins],
        *labels,
        *[OTHER] * (stand_in is not None),
        *[MISSING] * has_gaps,
    )
    return replace(
        column, states=states, stand_in=stand_in, ordered=column.ordered and on_scale
    )


def _extend_target(column: Column, tally: Tally, dtype: str) -> Column:
    with naming(column.name):
        unseen = column.encode_distinct(tally.values) == UNSEEN
    if not (unseen.any() or tally.has_gaps):
        return column
    counts = tally.rows[unseen]
    added = Tally(tally.values[unseen], counts, counts, tally.has_gaps)
    merged = with_classes(added, object_array(column.states))
    same = (
        dtype == column.dtype
        or np.dtype(column.dtype).kind == np.dtype(dtype).kind == "U"
    )
    return decide_target(column.name, dtype if same else "object", merged, ())
