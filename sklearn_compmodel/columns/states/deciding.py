"""From the tally of a column to its states."""

from __future__ import annotations

import datetime as dt
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...domain import abridged
from ..column import Column
from ..frames.labels import (
    MISSING,
    OTHER,
    is_number,
    plain_label,
)
from ..settings import ColumnSettings
from . import cutting
from .binning import bins_of
from .bins import measure, measure_labels
from .forms import form_of
from .pools import categories, fits, stand_in_for
from .scales import split_scale
from .tally import Tally, thin

FEW_CODES = 10
"""So many whole numbers may be codes for answers, however few their rows."""

# A measurement has half as many pairs of equal values as of neighbouring ones, so the
# chance of this many neighbours for each repeat is about exp(-12).
_SERIAL_NEIGHBOURS = 30
_FEW_REPEATS = 10
# A yearly series also counts up without repeats, but is no serial number.
_FIRST_YEAR, _LAST_YEAR = 1700, 2100
# Nor is a count of days or a rank, which only its name can tell from one.
_MEASURE_WORD = re.compile(
    r"t|trend|rank|(second|minute|hour|day|week|month|quarter|year|date|time|period)s?"
)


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
    is_listed, edges = categorical or tally.declared, settings.edges_of(name)
    if not is_listed:
        measured, words = split_scale(tally, edges is None and fits(tally, settings))
    if edges is not None and measured is None and len(tally.values):
        raise ValueError("It is in bins, but holds categories, not numbers or times.")
    bins = None
    ordered = tally.ordered
    if measured is not None:
        points = measure(measured.values)
        scale = scale_of(measured.values, points)
        if scale == "duration" and tally.values.dtype == object:
            scale = "time" if dt.time in set(map(type, tally.values)) else scale
        if edges is not None:
            bins = bins_of(thin(measured), settings, scale, edges=_cuts(edges, scale))
        elif (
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
            and not any(map(_MEASURE_WORD.fullmatch, words_in(name)))
        ):
            stand_in = stand_in_for(measured.values)
            return Column(name, (OTHER, *gaps), stand_in=stand_in)
        else:
            bins = bins_of(thin(measured), settings, scale)
        if bins and tally.values.dtype == object:
            bins = replace(bins, form=form_of(tally.values, scale))
        ordered = True
    n_rows = tally.rows.sum() + tally.n_gaps
    states, stand_in = categories(words, settings, n_rows, is_listed or bool(bins))
    states = (*(bins.labels() if bins else ()), *states, *gaps)
    return Column(name, states or (MISSING,), ordered, bins, stand_in)


def words_in(name: str) -> list[str]:
    """Split a column's name into words.

    Examples
    --------
    >>> words_in("RespID"), words_in("day_2")
    (['resp', 'id'], ['day'])
    """
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]


def _cuts(edges: Sequence[Any], scale: str) -> np.ndarray:
    found, cuts = measure_labels(scale, list(map(plain_label, edges)))
    if (
        len(found) < len(edges)
        or not np.isfinite(cuts).all()
        or (np.diff(cuts) <= 0).any()
    ):
        raise ValueError(
            f"Its edges in bins must be finite, rising {scale} values; got "
            f"{abridged(edges)}. The outer bins are open, so leave out the ends."
        )
    return cuts


def keeps_values(n_values: int, n_rows: float, settings: ColumnSettings) -> bool:
    """Tell whether numbers are a short scale, which needs no bins."""
    most = settings.n_bins
    if isinstance(most, str):
        most = max(cutting.auto_bin_count(n_rows), FEW_CODES)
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
