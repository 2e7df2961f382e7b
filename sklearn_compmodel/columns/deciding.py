"""From the tally of a column to its states."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from sklearn_compmodel.columns import cutting
from sklearn_compmodel.columns.bins import Bins, measure, run_positions
from sklearn_compmodel.columns.column import Column
from sklearn_compmodel.columns.labels import (
    MISSING,
    OTHER,
    is_number,
    labels_of,
    sort_labels,
)
from sklearn_compmodel.columns.scales import split_scale, warn_if_formatted
from sklearn_compmodel.columns.settings import DEFAULT_MAX_CATEGORIES, ColumnSettings
from sklearn_compmodel.columns.tally import Tally, thin

_FEW_INTEGERS = 10
_IDENTIFIER_SHARE = 0.8


def decide(
    name: str, tally: Tally, settings: ColumnSettings, categorical: bool, has_y: bool
) -> Column:
    """Choose a column's states. With a class, bins are slices for ``cut_by_class``."""
    measured, words = None, tally
    if not (categorical or tally.declared):
        measured, words = split_scale(tally, _fits(tally, settings.max_categories))
    bins = None
    ordered = tally.ordered
    if measured is not None:
        points = measure(measured.values)
        scale = _scale(measured.values, points)
        if keeps_values(len(points), measured.weights.sum(), scale, settings, has_y):
            words, ordered = tally, not len(words.values) and _all_numbers(tally)
        else:
            bins, ordered = _bins(thin(measured), scale, settings, has_y), True
    states, stand_in = _categories(words, settings.max_categories)
    if (
        stand_in is not None
        and measured is None
        and not (categorical or tally.declared)
    ):
        warn_if_formatted(name, tally.values)
    if bins:
        states = (tuple(range(len(bins))) if has_y else bins.labels()) + states
    if (tally.has_gaps and settings.missing == "state") or not states:
        states += (MISSING,)
    return Column(name, states, ordered, bins, stand_in)


def cut_by_class(
    column: Column, counts: np.ndarray, settings: ColumnSettings
) -> Column:
    """Join a column's slices into bins, given rows by slice and class."""
    assert column.bins is not None
    n_bins = None if isinstance(settings.n_bins, str) else settings.n_bins
    starts = cutting.class_starts(counts, n_bins)
    bins = column.bins.joined(starts, counts.sum(axis=1))
    states = bins.labels() + column.states[column.n_bins :]
    return replace(column, states=states, bins=bins)


def keeps_values(
    n_values: int, n_rows: float, scale: str, settings: ColumnSettings, has_y: bool
) -> bool:
    """Tell whether numbers are few enough, and recur enough, to need no bins."""
    few = cutting.FEW_VALUES_WITH_CLASS if has_y else cutting.FEW_VALUES
    most = few if isinstance(settings.n_bins, str) else settings.n_bins
    if scale not in ("integer", "real") or n_values > min(
        most, settings.max_categories
    ):
        return False
    if scale == "integer":
        return n_values <= _FEW_INTEGERS or n_values**2 <= n_rows
    # Rounded measurements recur too, but new rows would bring new ones.
    return n_values**3 <= n_rows


def _all_numbers(tally: Tally) -> bool:
    return tally.values.dtype != object or all(map(is_number, tally.values))


def _scale(values: np.ndarray, points: np.ndarray) -> str:
    if values.dtype.kind in "mM":
        return "date" if values.dtype.kind == "M" else "duration"
    whole = (np.rint(points) == points).all() and np.abs(points).max() < 2.0**64
    return "integer" if points.dtype.kind != "f" or whole else "real"


def _bins(tally: Tally, scale: str, settings: ColumnSettings, has_y: bool) -> Bins:
    if isinstance(settings.n_bins, str):
        n_bins = cutting.auto_bin_count(tally.weights.sum())
    else:
        n_bins = settings.n_bins
    if has_y:
        n_bins = max(cutting.N_CANDIDATES, 4 * n_bins)
    starts = cutting.even_starts(tally.weights, n_bins)
    points = measure(tally.values) + 0  # -0.0 becomes 0.0
    lows, medians, highs = (
        tuple(points[index].tolist()) for index in run_positions(starts, tally.weights)
    )
    return Bins(scale, lows, medians, highs)


def _fits(tally: Tally, most: int) -> bool:
    """Tell whether each value can be a state: not too many, and no identifier."""
    if len(tally.values) > most:
        return False
    n_used = np.count_nonzero(tally.rows)
    return bool(
        n_used <= cutting.FEW_VALUES or n_used < _IDENTIFIER_SHARE * tally.rows.sum()
    )


def _categories(tally: Tally, most: int) -> tuple[tuple[Any, ...], Any]:
    """Return the states for single values, and the stand-in if some are pooled."""
    if _fits(tally, most):
        labels = labels_of(tally.values)
        return tuple(labels if tally.declared else sort_labels(labels)), None
    # Values this rare would only add states that no table can say anything about.
    n_rows = tally.rows.sum()
    floor = max(
        2, min(5, n_rows / 20), n_rows / (5 * max(most, DEFAULT_MAX_CATEGORIES))
    )
    common = np.flatnonzero(tally.rows >= floor)
    position = dict(zip(labels_of(tally.values[common]), common, strict=True))
    labels = list(position) if tally.declared else sort_labels(position)
    ranked = sorted(labels, key=lambda label: -tally.rows[position[label]])
    kept = set(ranked[: most - 1])
    pooled = np.ones(len(tally.values), dtype=bool)
    pooled[[position[label] for label in kept]] = False
    states = (*(label for label in labels if label in kept), OTHER)
    commonest = pooled & (tally.rows == tally.rows[pooled].max())
    return states, stand_in_for(tally.values[commonest])


def stand_in_for(commonest: np.ndarray) -> Any:
    """Return the value to write for a pool, given the commonest values in it.

    Only text can hold ``"<other>"``; other dtypes get one of their own values.
    """
    if commonest.dtype != object:
        return labels_of(commonest.min(keepdims=True))[0]
    return str(OTHER) if str in set(map(type, commonest)) else sort_labels(commonest)[0]
