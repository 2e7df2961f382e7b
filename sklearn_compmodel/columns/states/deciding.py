"""From the tally of a column to its states."""

from __future__ import annotations

import datetime as dt
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...exceptions import warn
from ..column import Column
from ..frames.labels import (
    MISSING,
    OTHER,
    is_number,
    labels_of,
    sort_labels,
)
from ..settings import MAX_STATES, ColumnSettings
from . import cutting
from .bins import Bins, measure, run_means, run_positions
from .scales import split_scale, warn_if_formatted
from .tally import Tally, thin

_FEW_INTEGERS = 10
_IDENTIFIER_SHARE = 0.8
# A measurement has half as many pairs of equal values as of neighbouring ones, so the
# chance of this many neighbours for each repeat is about exp(-12).
_SERIAL_NEIGHBOURS = 30
_FEW_REPEATS = 10
_FIRST_YEAR, _LAST_YEAR = 1700, 2100


def decide(
    name: str,
    tally: Tally,
    settings: ColumnSettings,
    categorical: bool,
    alone: bool = False,
) -> Column:
    """Choose a column's states.

    A column that is ``alone`` in its table is never taken for serial numbers.
    """
    gaps = (MISSING,) * (tally.has_gaps and settings.missing == "state")
    measured, words = None, tally
    if not (categorical or tally.declared):
        measured, words = split_scale(tally, _fits(tally, settings))
    bins = None
    ordered = tally.ordered
    if measured is not None:
        points = measure(measured.values)
        scale = scale_of(measured.values, points)
        if scale == "duration" and tally.values.dtype == object:
            scale = "time" if dt.time in set(map(type, tally.values)) else scale
        if (
            scale in ("integer", "real")
            and _all_numbers(tally)
            and keeps_values(len(points), measured.weights.sum(), settings)
        ):
            words = tally
        elif (
            scale == "integer"
            and settings.n_bins == "auto"
            and not alone
            and _are_serial_numbers(thin(measured))
        ):
            stand_in = stand_in_for(measured.values)
            return Column(name, (OTHER, *gaps), stand_in=stand_in)
        else:
            bins = bins_of(thin(measured), settings, scale)
        ordered = True
    states, stand_in = _categories(words, settings)
    if (
        stand_in is not None
        and measured is None
        and not (categorical or tally.declared)
    ):
        warn_if_formatted(name, tally.values)
    _warn_if_spaced(name, states)
    states = (*(bins.labels() if bins else ()), *states, *gaps)
    return Column(name, states or (MISSING,), ordered, bins, stand_in)


def _warn_if_spaced(name: str, states: tuple[Any, ...]) -> None:
    spellings: dict[str, str] = {}
    for text in (state for state in states if type(state) is str):
        if (other := spellings.setdefault(text.strip(), text)) != text:
            warn(
                f"Column {name!r} holds both {other!r} and {text!r}, which are two "
                "categories. If they are one answer, strip the spaces."
            )
            return


def keeps_values(n_values: int, n_rows: float, settings: ColumnSettings) -> bool:
    """Tell whether numbers are a short scale, which needs no bins."""
    most = settings.n_bins
    if isinstance(most, str):
        most = max(cutting.auto_bin_count(n_rows), _FEW_INTEGERS)
    return n_values <= min(most, cutting.FEW_VALUES, settings.free_categories)


def _are_serial_numbers(tally: Tally) -> bool:
    """Tell whether sorted whole numbers often follow each other, yet hardly repeat.

    Of a thinned tally it asks that few slices are overfull, and that all are half full.
    """
    points, firsts = measure(tally.values), np.flatnonzero(tally.rows)
    lows, highs = points[firsts], points[np.append(firsts[1:], len(points)) - 1]
    rows, room = tally.rows[firsts], highs - lows + 1
    n_neighbours = int(np.count_nonzero(lows[1:] - highs[:-1] == 1))
    allowed = n_neighbours // _SERIAL_NEIGHBOURS
    if len(firsts) < len(points):
        allowed = min(allowed, _FEW_REPEATS)  # Slices hide most of the repeats.
    return bool(
        n_neighbours >= _SERIAL_NEIGHBOURS
        and np.maximum(rows - room, 0).sum() <= allowed
        and 2 * rows.sum() >= room.sum()
        and not _FIRST_YEAR <= points[0] <= points[-1] <= _LAST_YEAR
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
    tally: Tally, settings: ColumnSettings, scale: str, cuts: Sequence[int] = ()
) -> Bins:
    """Cut sorted values into bins, and before the positions ``cuts``."""
    points = measure(tally.values) + 0  # -0.0 becomes 0.0
    most = None if isinstance(settings.n_bins, str) else settings.n_bins
    if not most and scale == "integer" and cutting.are_well_filled(tally.rows):
        most = len(points)
    starts = cutting.bin_starts(points, tally.weights, tally.rows, most)
    starts = np.union1d(starts, np.array(cuts, dtype=np.intp))
    lows, medians, highs = (
        tuple(points[index].tolist()) for index in run_positions(starts, tally.weights)
    )
    return Bins(scale, lows, medians, highs, run_means(starts, tally.weights, points))


def _fits(tally: Tally, settings: ColumnSettings) -> bool:
    """Tell whether each value can be a state: not too many, and no identifier."""
    if len(tally.values) > settings.free_categories:
        return len(tally.values) <= n_admitted(tally.rows, settings)
    n_used = np.count_nonzero(tally.rows)
    return bool(
        n_used <= cutting.FEW_VALUES or n_used < _IDENTIFIER_SHARE * tally.rows.sum()
    )


def is_common(tally: Tally) -> np.ndarray:
    """Tell which values recur enough for a table to say anything about them."""
    return tally.rows >= max(2, min(5, tally.rows.sum() / 20))


def n_admitted(rows: np.ndarray, settings: ColumnSettings, n_old: int = 0) -> int:
    """Return how many of some values may become states, beside a pool and old ones."""
    room = settings.free_categories - 1 - n_old
    if settings.max_categories == "auto":
        n_filled = int(np.count_nonzero(rows >= cutting.WELL_FILLED))
        room = min(max(room, n_filled), MAX_STATES - 1 - n_old)
    return max(room, 0)


def _categories(tally: Tally, settings: ColumnSettings) -> tuple[tuple[Any, ...], Any]:
    """Return the states for single values, and the stand-in if some are pooled."""
    if _fits(tally, settings):
        labels = labels_of(tally.values)
        return tuple(labels if tally.declared else sort_labels(labels)), None
    common = np.flatnonzero(is_common(tally))
    position = dict(zip(labels_of(tally.values[common]), common, strict=True))
    labels = list(position) if tally.declared else sort_labels(position)
    ranked = sorted(labels, key=lambda label: -tally.rows[position[label]])
    kept = set(ranked[: n_admitted(tally.rows, settings)])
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
