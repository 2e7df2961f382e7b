"""The values that a column can hold: whole numbers, cents, fives, days or months."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..frames.labels import EXACT_FLOATS, number_array

MICROSECONDS_A_DAY = 86_400_000_000

GRIDS = ("even", "months", "weekdays", "none")

# Numbers on no grid count as recorded to this share of their interquartile range, so
# that their probabilities have no unit.
_RESOLUTION = 1e-6
_FARTHEST_TICK = 1e300
# The week of 1 January 1970 began three days before it.
_TO_MONDAY = 3
# So many days miss the weekends by a chance of one in a thousand.
_LEAST_WEEKDAYS = 20
# Dates beyond these stand for "never", as pandas' last moment does, at any time of day.
_EARLIEST, _LATEST = np.array(["1678", "2262"], "M8[us]").view(np.int64)
_POWERS = 10.0 ** np.arange(16)


class Grid(NamedTuple):
    """Counts a number line in ticks: ``point = (origin + tick * step) / per``.

    With ``kind="months"`` that gives a month, and the point lies ``offset`` after its
    start. With ``"weekdays"`` it counts the days from Monday to Friday. With
    ``"none"``, points lie between the ticks too.
    """

    kind: str = "even"
    origin: float = 0
    step: float = 1
    per: float = 1
    offset: float = 0

    def ticks(self, points: np.ndarray) -> np.ndarray:
        """Return where points lie, in ticks and fractions of one."""
        if self.kind == "months":
            points = _in_months(points - self.offset)
        elif self.kind == "weekdays":
            points = _in_weekdays(points)
        elif self._is_past_floats:
            points = points.astype(object)
        else:
            points = points.astype(np.float64, copy=False)
        with np.errstate(over="ignore"):
            ticks = (points * self.per - self.origin) / self.step
        return np.clip(ticks.astype(float, copy=False), -_FARTHEST_TICK, _FARTHEST_TICK)

    def snap(self, ticks: np.ndarray) -> np.ndarray:
        """Round to the ticks that hold values."""
        return ticks if self.kind == "none" else np.rint(ticks)

    def points(self, ticks: np.ndarray) -> np.ndarray:
        """Return the points of the grid that are nearest to some ticks."""
        ticks = self.snap(ticks)
        if self._is_past_floats:
            return number_array([self.origin + int(t) * self.step for t in ticks])
        with np.errstate(over="ignore"):
            points = (self.origin + ticks * self.step) / self.per
        if self.kind == "weekdays":
            return (points + 2 * (points // 5) - _TO_MONDAY) * MICROSECONDS_A_DAY
        return _month_starts(points) + self.offset if self.kind == "months" else points

    @property
    def _is_past_floats(self) -> bool:
        return isinstance(self.origin, int) and abs(self.origin) >= EXACT_FLOATS


def find_grid(points: np.ndarray, are_dates: bool = False) -> Grid:
    """Return the coarsest grid that holds some sorted, distinct points."""
    if points.dtype.kind != "f":
        whole = points.astype(object)
        return Grid("even", whole[len(whole) // 2], math.gcd(*np.diff(whole)) or 1)
    if are_dates:
        is_real = (points >= _EARLIEST) & (points < _LATEST)
        points = points[is_real] if (~is_real).sum() <= 2 < is_real.sum() else points
    with np.errstate(all="ignore"):
        found = (_monthly(points) or _weekdays(points)) if are_dates else None
        found = found or _decimal(points) or _even(points)
        quartiles = points[len(points) // 4], points[-1 - len(points) // 4]
        step = np.ptp(np.multiply(quartiles, _RESOLUTION)) or np.spacing(abs(points[0]))
    return found or Grid("none", step=float(step))


def _through(whole: np.ndarray, kind: str = "even", **fields: float) -> Grid:
    step = np.gcd.reduce(np.diff(whole.astype(np.int64))) or 1
    return Grid(kind, float(whole[len(whole) // 2]), float(step), **fields)


def _monthly(points: np.ndarray) -> Grid | None:
    """Find dates that lie equally far from the start of a month, or from its end."""
    first = np.floor(_in_months(points[:1]))
    for offset in (points[0] - _month_starts(first + np.arange(2))).tolist():
        months = _in_months(points[:100] - offset)
        if len(points) > 2 and not (months % 1).any():
            months = _in_months(points - offset)
            return (
                None
                if (months % 1).any()
                else _through(months, "months", offset=offset)
            )
    return None


def _weekdays(points: np.ndarray) -> Grid | None:
    days = points / MICROSECONDS_A_DAY + _TO_MONDAY
    if len(points) < _LEAST_WEEKDAYS or (days % 1).any() or (days % 7 > 4).any():
        return None
    return _through(_in_weekdays(points), "weekdays")


def _decimal(points: np.ndarray) -> Grid | None:
    """Find the fewest decimals that spell the points, but for the noise of floats."""
    is_single = (points.astype(np.float32) == points).all()
    largest = np.abs(points).max() * _POWERS
    noise = np.minimum(np.finfo("f4" if is_single else "f8").eps * largest * 2, 0.2)
    some = points[:: -(-len(points) // 16), None] * _POWERS
    fits = (np.abs(some - np.rint(some)) <= noise).all(axis=0)
    # Past 15 digits every float looks whole, and only whole ones are.
    fits &= largest < np.where(_POWERS > 1, 1e14, 2.0**62)
    for per, allowed in zip(_POWERS[fits], noise[fits], strict=True):
        whole = np.rint(points * per)
        is_apart = 2 * np.count_nonzero(np.diff(whole)) >= len(points) - 1
        if is_apart and np.abs(points * per - whole).max() <= allowed:
            return _through(whole, per=float(per))
    return None


def _even(points: np.ndarray) -> Grid | None:
    """Find by Euclid's algorithm the step of numbers that were scaled, as to inches."""
    spaces, span = np.diff(points), points[-1] - points[0]
    step = spaces.min(initial=np.inf)
    while len(points) > 3 and step > span * _RESOLUTION:
        rests = np.abs(spaces - step * np.rint(spaces / step))
        if not (rests > step / 1000).any():
            step = span / np.rint(spaces / step).sum()
            ticks = (points - points[0]) / step
            is_even = np.abs(ticks - np.rint(ticks)).max() < 1e-6
            return Grid("even", float(points[0]), float(step)) if is_even else None
        step = rests[rests > step / 1000].min()
    return None


def _in_weekdays(points: np.ndarray) -> np.ndarray:
    weeks, day = np.divmod(points / MICROSECONDS_A_DAY + _TO_MONDAY, 7)
    return 5 * weeks + np.minimum(day, 4 + (day - 4) / 3)


def _month_starts(months: np.ndarray) -> np.ndarray:
    starts = months.astype(np.int64).view("M8[M]").astype("M8[us]")
    return starts.view(np.int64).astype(float)


def _in_months(points: np.ndarray) -> np.ndarray:
    moments = np.nan_to_num(points).astype(np.int64).view("M8[us]")
    months = moments.astype("M8[M]").view(np.int64)
    start, end = _month_starts(months), _month_starts(months + 1)
    return months + (points - start) / (end - start)
