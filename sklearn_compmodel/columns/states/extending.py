"""Admit the new values of a later batch to a fitted domain."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ...domain import UNSEEN, Domain
from ...exceptions import warn
from ..column import Column, naming
from ..encoding import columns_of
from ..frames.labels import (
    MISSING,
    OTHER,
    is_number,
    labels_of,
    number_array,
    object_array,
    sort_labels,
)
from ..frames.table import InputTable
from ..settings import ColumnSettings
from ..target import decide_target, read_target, with_classes
from ..weights import Weights, positive_rows
from .binning import bins_of
from .bins import Bins, measure
from .cutting import FEW_VALUES
from .deciding import decide, scale_of
from .pools import is_common, n_admitted, stand_in_for
from .scales import split_scale
from .tally import Tally, tally_cells

_DRIFT_SHARE = 1 / 3
_DRIFT_ROWS = 10


def extend_domain(
    domain: Domain,
    table: InputTable,
    y: Any,
    weights: Weights,
    settings: ColumnSettings,
    classes: Any = None,
) -> tuple[Domain, list[np.ndarray]]:
    """Add the categories, classes and gaps that a batch brings.

    Bins stay as they are, and no two old states merge.

    Returns
    -------
    domain : Domain
        The extended domain.
    positions : list of int arrays
        For each variable, the new position of each old state.
    """
    rows, weights = positive_rows(weights)
    old = columns_of(domain)
    settings = settings.named(domain.names[: table.n_columns])
    categorical = settings.categorical_mask(domain.names[: table.n_columns])
    new = list(old)
    for j, column in enumerate(old[: table.n_columns]):
        with naming(column.name):
            tally = tally_cells(table.cells(j).take(rows), weights)
            if column.states == (MISSING,):
                column = decide(column.name, tally, settings, categorical[j])
                tally = tally._replace(has_gaps=True)
            if not (categorical[j] or tally.declared):
                column = _binned_if_many(column, tally, settings)
            keeps_gaps = settings.missing == "state" or MISSING in old[j].states
            new[j] = _extend(column, tally, settings, keeps_gaps)
            if column.bins:
                _warn_of_drift(column.name, column.bins, tally)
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


def _warn_of_drift(name: str, bins: Bins, tally: Tally) -> None:
    measured = split_scale(tally, fits=False)[0]
    if measured is None:
        return
    points, rows = measure(measured.values), measured.rows
    n_outside = rows[(points < bins.lows[0]) | (points > bins.highs[-1])].sum()
    if n_outside >= max(_DRIFT_ROWS, _DRIFT_SHARE * rows.sum()):
        warn(
            f"Much of this batch lies outside the bins of column {name!r}, and is "
            "counted in the outermost ones. Bins do not move: shuffle the rows, start "
            "with a batch that spans the whole range, or use fit."
        )


def _binned_if_many(column: Column, tally: Tally, settings: ColumnSettings) -> Column:
    """Bin numbers that looked few at first. Each old one starts a bin of its own."""
    if column.bins or not column.ordered or tally.values.dtype.kind not in "iuf":
        return column
    if column.other_state is not None or not all(map(is_number, column.labels)):
        return column
    old = number_array(list(column.labels))
    points = np.union1d(old, measure(tally.values))
    most = FEW_VALUES if isinstance(settings.n_bins, str) else settings.n_bins
    most = max(min(most, settings.free_categories), len(old))
    if len(points) <= most or (np.diff(old) <= 0).any():
        return column
    weights = np.ones(len(points))
    weights[points.searchsorted(measure(tally.values))] = tally.weights
    merged, cuts = Tally(points, weights, weights), points.searchsorted(old).tolist()
    bins = bins_of(merged, settings, scale_of(points, points), cuts=cuts)
    states = bins.labels() + column.states[len(old) :]
    return replace(column, states=states, bins=bins)


def _extend(
    column: Column, tally: Tally, settings: ColumnSettings, keeps_gaps: bool
) -> Column:
    codes = column.encode_distinct(tally.values)
    is_new, n_old = codes == UNSEEN, len(column.labels)
    if column.other_state is not None and n_admitted(tally.rows, settings, n_old):
        # A small first batch pools values that later prove common.
        is_new = (codes == column.other_state) & is_common(tally)
    unseen = np.flatnonzero(is_new)
    rows = dict(zip(labels_of(tally.values[unseen]), tally.rows[unseen], strict=True))
    has_gaps = column.missing_state is not None or (tally.has_gaps and keeps_gaps)
    if not rows and has_gaps == (column.missing_state is not None):
        return column
    added = list(rows) if tally.declared else sort_labels(rows)
    stand_in = column.stand_in
    room = n_admitted(tally.rows[unseen], settings, n_old)
    n_states = n_old + len(added) + (stand_in is not None)
    if len(added) > room and n_states > settings.free_categories:
        ranked = sorted(added, key=lambda label: -rows[label])
        added = sort_labels(ranked[:room])
        stand_in = stand_in_for(object_array([*column.labels, *ranked]))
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
