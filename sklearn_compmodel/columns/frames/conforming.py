"""Put a model's values in the form and range that a dtype takes, in any library."""

from __future__ import annotations

import datetime as dt
from decimal import Context, Decimal
from typing import Any

import numpy as np

from .dtypes import DType, numpy_dtype, zone_of
from .labels import is_number, labels_of, object_array

_LAST_MOMENT = np.datetime64(dt.datetime.max)
_MAX_INT64 = 2**63 - 1
_INTEGERS = {
    f"{sign}int{bits}": np.iinfo(f"{sign}int{bits}")
    for sign in ("", "u")
    for bits in (8, 16, 32, 64)
}


def conformed(values: np.ndarray, dtype: DType) -> np.ndarray:
    """Return values that a library can cast to the dtype, if they are of its kind."""
    core = dtype.core
    if values.dtype == _LAST_MOMENT.dtype:
        values = np.minimum(values, _LAST_MOMENT)  # As a float it is in the next year.
    if dtype.is_text:
        return object_array(map(str, as_objects(values)))
    if core.name == "decimal" and all(map(is_number, labels := values.tolist())):
        return object_array(_decimal(label, *core.arguments[:2]) for label in labels)
    if core.name in ("datetime", "duration") and _are_times(values):
        times = _times(values, numpy_dtype(core))
        if dtype.name != "object":
            return times
        zone = zone_of(core)
        return object_array(
            moment.replace(tzinfo=dt.UTC).astimezone(zone) if zone else moment
            for moment in times.tolist()
        )
    if dtype.name == "object" and core.name == "float64":
        return object_array(float(v) if is_number(v) else v for v in values.tolist())
    return values


def within_range(drawn: np.ndarray, dtype: DType) -> np.ndarray:
    """Hold numbers that were drawn from a tail within what their dtype can store."""
    limits = _INTEGERS.get(dtype.core.name.lower())
    if limits is None or drawn.dtype.kind not in "iuf" or drawn.dtype == limits.dtype:
        return drawn
    low, high = limits.min, limits.max
    if drawn.dtype.kind != "f":
        own = np.iinfo(drawn.dtype)
        return drawn.clip(max(low, own.min), min(high, own.max))
    return drawn.clip(low, high if limits.bits < 64 else np.nextafter(float(high), 0))


def as_objects(values: np.ndarray) -> np.ndarray:
    """Return values as Python objects. Days stay dates."""
    if values.dtype in (object, "M8[D]"):
        return values.astype(object, copy=False)
    return object_array(labels_of(values))


def in_one_type(values: np.ndarray) -> Any:
    """Return values in one type, as a frame's column needs them."""
    if values.dtype != object:
        return values
    labels = values.tolist()
    types = set(map(type, labels))
    if str in types and len(types) > 1:
        return list(map(str, labels))
    if float in types or types == {int, Decimal}:
        return list(map(float, labels))
    return labels


def _decimal(number: Any, precision: int | None = None, scale: int = 0) -> Decimal:
    exact = Decimal(str(number))
    if precision is None:
        return exact
    largest = Decimal((0, (9,) * precision, -scale))
    held = min(max(exact, largest.copy_negate()), largest)
    return held.quantize(largest, context=Context(precision))


def _are_times(values: np.ndarray) -> bool:
    if values.dtype != object:
        return values.dtype.kind in "mM"
    return all(isinstance(value, dt.date | dt.timedelta) for value in values)


def _times(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Return times in a unit. The ends of its range stand for all that lie beyond."""
    if values.dtype == dtype:
        return values
    micro = values.astype(f"{dtype.char}8[us]")
    if np.datetime_data(dtype)[0] != "ns":
        return micro.astype(dtype)
    counts, last = micro.view(np.int64), _MAX_INT64 // 1000
    nano = np.where(np.abs(counts) < last, counts * 1000, np.sign(counts) * _MAX_INT64)
    return nano.view(dtype)
