"""From the tally of a column to its states."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from . import cutting
from .bins import Bins, measure, run_positions
from .column import Column
from .encoding import N_SMALL_INTEGERS
from .labels import (
    MISSING,
    OTHER,
    is_number,
    labels_of,
    sort_labels,
)
from .scales import split_scale, warn_if_formatted
from .settings import DEFAULT_MAX_CATEGORIES, ColumnSettings
from .tally import Tally, thin

_FEW_INTEGERS = 10
_IDENTIFIER_SHARE = 0.8
# A measurement has half as many pairs of equal values as of neighbouring ones, so the
# chance of this many neighbours and no repeat is about exp(-15).
_SERIAL_NEIGHBOURS = 30


def decide(
    name: str,
    tally: Tally,
    settings: ColumnSettings,
    categorical: bool,
    has_y: bool,
    alone: bool = False,
) -> Column:
    """Choose a column's states. With a class, bins are slices for ``cut_by_class``.

    A column that is ``alone`` in its table is never taken for serial numbers.
    """
    measured, words = None, tally
    if not (categorical or tally.declared):
        measured, words = split_scale(tally, _fits(tally, settings.max_categories))
    bins = None
    ordered = tally.ordered
    if measured is not None:
        points = measure(measured.values)
        scale = scale_of(measured.values, points)
        n_rows = measured.weights.sum()
        are_few = keeps_values(len(points), n_rows, scale, settings, has_y)
        if are_few and not _are_one_offs(measured.rows, points, scale):
            words, ordered = tally, not len(words.values) and _all_numbers(tally)
        elif (
            scale == "integer"
            and settings.n_bins == "auto"
            and not (alone or len(words.values))
            and _are_serial_numbers(thin(measured))
        ):
            pool = (OTHER, *[MISSING] * _keeps_gaps(tally, settings))
            return Column(name, pool, stand_in=stand_in_for(measured.values))
        else:
            bins, ordered = bins_of(thin(measured), settings, scale, has_y), True
    states, stand_in = _categories(words, settings.max_categories)
    if (
        stand_in is not None
        and measured is None
        and not (categorical or tally.declared)
    ):
        warn_if_formatted(name, tally.values)
    if bins:
        states = (tuple(range(len(bins))) if has_y else bins.labels()) + states
    if _keeps_gaps(tally, settings) or not states:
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


def _are_one_offs(rows: np.ndarray, points: np.ndarray, scale: str) -> bool:
    """Tell amounts that are few only because most rows hold one value, such as 0."""
    n_single = np.count_nonzero(rows < 2)
    if 2 * n_single < len(rows) or 2 * rows.max() <= rows.sum() or len(rows) < 2:
        return False
    # Whole numbers that lie close together, or one or two strays, may be codes.
    are_spread = n_single > 2 and np.ptp(points) >= N_SMALL_INTEGERS
    return scale == "real" or bool(are_spread)


def _keeps_gaps(tally: Tally, settings: ColumnSettings) -> bool:
    return tally.has_gaps and settings.missing == "state"


def _are_serial_numbers(tally: Tally) -> bool:
    """Tell whether sorted whole numbers often follow each other, yet never repeat.

    Of a thinned tally it asks that no slice is overfull, and that all are half full.
    """
    points, firsts = measure(tally.values), np.flatnonzero(tally.rows)
    lows, highs = points[firsts], points[np.append(firsts[1:], len(points)) - 1]
    rows, room = tally.rows[firsts], highs - lows + 1
    return bool(
        (rows <= room).all()
        and 2 * rows.sum() >= room.sum()
        and np.count_nonzero(lows[1:] - highs[:-1] == 1) >= _SERIAL_NEIGHBOURS
    )


def _all_numbers(tally: Tally) -> bool:
    return tally.values.dtype != object or all(map(is_number, tally.values))


def scale_of(values: np.ndarray, points: np.ndarray) -> str:
    """Return the kind of bins for some values, given their measures."""
    if values.dtype.kind in "mM":
        return "date" if values.dtype.kind == "M" else "duration"
    whole = (np.rint(points) == points).all() and np.abs(points).max() < 2.0**64
    return "integer" if points.dtype.kind != "f" or whole else "real"


def bins_of(
    tally: Tally,
    settings: ColumnSettings,
    scale: str,
    has_y: bool = False,
    cuts: Sequence[int] = (),
) -> Bins:
    """Cut sorted values evenly, and also before the positions ``cuts``."""
    if isinstance(settings.n_bins, str):
        n_bins = cutting.auto_bin_count(tally.weights.sum())
    else:
        n_bins = settings.n_bins
    if has_y:
        n_bins = max(cutting.N_CANDIDATES, 4 * n_bins)
    starts = cutting.even_starts(tally.weights, n_bins)
    starts = np.union1d(starts, np.array(cuts, dtype=np.intp))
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


def is_common(tally: Tally, most: int) -> np.ndarray:
    """Tell which values recur enough for a table to say anything about them."""
    n_rows = tally.rows.sum()
    one_in = 5 * max(most, DEFAULT_MAX_CATEGORIES)
    return tally.rows >= max(2, min(5, n_rows / 20), n_rows / one_in)


def _categories(tally: Tally, most: int) -> tuple[tuple[Any, ...], Any]:
    """Return the states for single values, and the stand-in if some are pooled."""
    if _fits(tally, most):
        labels = labels_of(tally.values)
        return tuple(labels if tally.declared else sort_labels(labels)), None
    common = np.flatnonzero(is_common(tally, most))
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
