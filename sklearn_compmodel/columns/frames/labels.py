"""Single values: which are gaps, which are the same, and how they sort."""

from __future__ import annotations

import datetime as dt
import math
import re
from collections.abc import Hashable, Iterable
from decimal import Decimal
from enum import Enum
from numbers import Real
from typing import Any

import numpy as np
from narwhals.dependencies import get_pandas

EXACT_FLOATS = 2**53
"""Integers below this size survive a trip through float64."""

# Each digit can match in one way only, so a long run of them takes linear time.
NUMERAL = re.compile(r"\s*[-+]?(\d++(\.\d*+)?|\.\d++)([eE][-+]?\d{1,3})?\s*", re.ASCII)

# Full-width forms, the minus sign and wide spaces. NFKC would also make 102 of 10².
_ASCII_FORMS = {code + 0xFEE0: code for code in range(0x21, 0x7F)} | str.maketrans(
    "\u2212\xa0\u202f\u3000", "-   "
)


class Special(Enum):
    """Labels of the states that stand for no single value."""

    OTHER = "<other>"
    MISSING = "<missing>"

    def __repr__(self) -> str:
        return self.value

    __str__ = __repr__

    def __reduce__(self) -> tuple[Any, ...]:
        # An enum has only `__reduce_ex__`, which skops does not call.
        return Special, (self.value,)


OTHER = Special.OTHER
"""The label of the state that pools rare values."""

MISSING = Special.MISSING
"""The label of the state that stands for a gap."""


def plain_label(value: Any) -> Any:
    """Return a cell as the plain Python value that labels it; None for a gap."""
    if type(value) in (str, int, bool):
        return value
    if isinstance(value, np.datetime64 | np.timedelta64):
        return in_microseconds(np.asarray(value)).item()
    if isinstance(value, np.generic):
        value = value.item()
    pandas = get_pandas()
    if pandas and (value is pandas.NA or value is pandas.NaT):
        return None
    if isinstance(value, float | Decimal):
        if math.isnan(value):
            return None
        return int(value) if math.isfinite(value) and value == int(value) else value
    if isinstance(value, dt.datetime):
        if value.tzinfo:
            value = value.astimezone(dt.UTC)
        return dt.datetime.combine(value.date(), value.time())
    if isinstance(value, dt.timedelta):
        return dt.timedelta(value.days, value.seconds, value.microseconds)
    return value


def in_microseconds(times: np.ndarray) -> np.ndarray:
    """Return moments or durations in the finest unit that Python's own have."""
    unit = f"{times.dtype.char}8[us]"
    if np.datetime_data(times.dtype)[0] != "ns":
        return times.astype(unit, copy=False)
    # NumPy's own cast overflows at the earliest moments.
    counts = times.view(np.int64)
    return np.where(np.isnat(times), counts, counts // 1000).view(unit)


def is_number(value: object) -> bool:
    """Tell numbers from all else, booleans included."""
    return isinstance(value, int | float | Decimal | Real) and type(value) is not bool


def in_ascii(text: str) -> str:
    """Return a text with the digits, signs and spaces of other keyboards as ASCII."""
    return text if text.isascii() else text.translate(_ASCII_FORMS)


def parse_number(text: str) -> int | float | None:
    """Return the finite number that a text spells, if it spells one."""
    text = in_ascii(text)
    if not NUMERAL.fullmatch(text) or not math.isfinite(number := float(text)):
        return None
    if abs(number) >= EXACT_FLOATS and text.strip().lstrip("+-").isdigit():
        return int(Decimal(text))  # Unlike `int`, it takes any number of zeros.
    return number


def parse_date(text: str) -> dt.datetime | None:
    """Return the moment that a text spells year first, if it spells one."""
    try:
        return plain_label(
            dt.datetime.fromisoformat(in_ascii(text).strip().replace("/", "-"))
        )
    except ValueError:
        return None


def on_time_scale(label: Any) -> Any:
    """Return a period as its start, and a time of day as the time since midnight."""
    if isinstance(label, dt.time):
        return dt.datetime.combine(dt.date.min, label, None) - dt.datetime.min
    if type(label) is getattr(get_pandas(), "Period", None):
        return plain_label(label.start_time)
    return label


def meaning(label: Any) -> Hashable:
    """Return a key that is equal for one value held in different types.

    It joins ``3`` with ``"3"``, ``True`` with ``"true"``, a day with its midnight and
    its ISO text, and a float with its float32 rounding.
    """
    if isinstance(label, str):
        truth = {"true": True, "false": False}.get(label.strip().lower())
        readings = (truth, parse_number(label), parse_date(label))
        label = next((each for each in readings if each is not None), label)
    if isinstance(label, float | Decimal) and -(2**23) < label < 2**23 and label % 1:
        return float(np.float32(label))
    if type(label) is dt.date:
        return dt.datetime.combine(label, dt.time())
    return label


def sort_labels(labels: Iterable[Any]) -> list[Any]:
    """Sort labels of any mix of types, in an order that depends on them alone."""
    groups: dict[str, list[Any]] = {}
    for label in labels:
        numeric = isinstance(label, int | float | Decimal)
        groups.setdefault("" if numeric else type(label).__name__, []).append(label)
    ordered = []
    for _, group in sorted(groups.items()):
        try:
            ordered += sorted(group, key=_sortable)
        except TypeError:
            ordered += sorted(group, key=repr)
    return ordered


def _sortable(label: Any) -> Any:
    # Sets compare by inclusion, which is no total order.
    return sort_labels(label) if isinstance(label, frozenset) else label


def object_array(labels: Iterable[Any]) -> np.ndarray:
    """Return labels as a 1-D object array, tuples among them left whole."""
    return np.fromiter(labels, dtype=object)


def labels_of(values: np.ndarray) -> list[Any]:
    """Return the labels of an array of distinct values."""
    if values.dtype.kind in "fmM":
        return [plain_label(value) for value in values]
    return values.tolist()


def number_array(numbers: list[Any]) -> np.ndarray:
    """Return numbers as an array that keeps 64-bit integers exact."""
    floats = np.array(numbers, dtype=np.float64)
    if np.abs(floats).max(initial=0) >= EXACT_FLOATS and (floats % 1 == 0).all():
        whole = list(map(int, numbers))
        for dtype in (np.int64, np.uint64):
            if np.iinfo(dtype).min <= min(whole) and max(whole) <= np.iinfo(dtype).max:
                return np.array(whole, dtype=dtype)
    return floats
