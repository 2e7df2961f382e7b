"""Find the numbers, dates or durations in a column, also where they came as text."""

from __future__ import annotations

import datetime as dt
import re
from collections.abc import Callable
from itertools import filterfalse, islice
from typing import Any

import numpy as np

from ..frames.labels import (
    NUMERAL,
    in_ascii,
    is_number,
    number_array,
    on_time_scale,
    parse_date,
    parse_number,
)
from .bins import measure
from .cutting import FEW_VALUES
from .tally import Tally

# A few words, such as "n/a", leave a column of numbers on its scale.
_MAX_WORD_SHARE = 0.25
# Leading zeros, or one fixed length from five digits up, mark codes such as postcodes.
_MAX_PADDED_SHARE = 0.01
_LONG_CODE = 5
ON_A_SCALE = re.compile(rf"{NUMERAL.pattern}|\s*\d{{4}}[-/]\d\d[-/]\d\d.*", re.ASCII)
_PADDED_CODE = re.compile(r"\s*0\d+\s*")
_SCALES: dict[str | None, Callable[[Any], bool]] = {
    None: is_number,
    "M8[us]": lambda value: isinstance(value, dt.date),
    "m8[us]": lambda value: isinstance(value, dt.timedelta),
}


def split_scale(tally: Tally, fits: bool) -> tuple[Tally | None, Tally]:
    """Part the values that lie on a scale, sorted, from the words among them.

    ``fits`` tells whether every value could be a category of its own.
    """
    values = tally.values
    if not len(values):
        return None, tally
    if values.dtype != object:
        in_order = tally.take(np.argsort(values, kind="stable"))
        return _told_apart(in_order), tally.take(slice(0))
    allowed = int(_MAX_WORD_SHARE * len(values))
    if set(map(type, values)) == {str} and _stays_text(values, allowed, fits):
        return None, tally
    padded = [v for v in values if type(v) is str and _PADDED_CODE.fullmatch(v)]
    if len(padded) > max(1, _MAX_PADDED_SHARE * len(values)):
        return None, tally
    readings = [_read(value) if type(value) is str else value for value in values]
    if len(values) > FEW_VALUES or not fits:
        readings = list(map(on_time_scale, readings))
    for dtype, belongs in _SCALES.items():
        on_scale = np.fromiter(map(belongs, readings), dtype=bool)
        if np.count_nonzero(~on_scale) <= allowed:
            chosen = [readings[i] for i in np.flatnonzero(on_scale)]
            points = np.array(chosen, dtype) if dtype else number_array(chosen)
            distinct, ids = np.unique(points, return_inverse=True)
            weights = np.bincount(ids, tally.weights[on_scale])
            return _told_apart(Tally(distinct, weights, weights)), tally.take(~on_scale)
    return None, tally


def _told_apart(tally: Tally) -> Tally:
    """Merge sorted times that are one point on the number line, as in the year 9000."""
    if tally.values.dtype.kind not in "mM":
        return tally
    firsts = np.flatnonzero(np.diff(measure(tally.values), prepend=-np.inf))
    return tally._replace(
        values=tally.values[firsts],
        weights=np.add.reduceat(tally.weights, firsts),
        rows=np.add.reduceat(tally.rows, firsts),
    )


def _read(text: str) -> Any:
    number = parse_number(text)
    return parse_date(text) if number is None else number


def _stays_text(texts: np.ndarray, allowed: int, fits: bool) -> bool:
    if len(texts) <= FEW_VALUES:
        return True
    words = list(
        islice(filterfalse(ON_A_SCALE.fullmatch, map(in_ascii, texts)), allowed + 1)
    )
    if words:
        return len(words) > allowed
    # With no stray word to blame, the user may have made it text on purpose.
    lengths = set(map(len, texts))
    is_code = len(lengths) == 1 and min(lengths) >= _LONG_CODE
    return fits or (is_code and all(map(str.isdigit, texts)))
