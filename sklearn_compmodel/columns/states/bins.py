"""Bins of numbers, dates or durations, all measured on one number line."""

from __future__ import annotations

import datetime as dt
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..frames.labels import EXACT_FLOATS, number_array, object_array, plain_label

SCALES = ("integer", "real", "date", "duration", "time")

_MICROSECONDS_A_DAY = 86_400_000_000


def measure(values: np.ndarray) -> np.ndarray:
    """Place values on the number line: floats, with time in microseconds.

    Integers that a float cannot hold stay integers. A gap becomes NaN.
    """
    if values.dtype.kind in "mM":
        whole = values.astype(f"{values.dtype.char}8[us]")
        points = np.where(np.isnat(values), np.nan, whole.view(np.int64))
        if values.dtype == "m8[ns]":
            points += (values - whole) / np.timedelta64(1, "us")
        return points
    if values.dtype.kind in "iu" and values.itemsize == 8 and len(values):
        largest = max(int(values.max()), -int(values.min()))
        if largest >= EXACT_FLOATS:
            return values
    return values.astype(np.float64, copy=False)


@dataclass(frozen=True)
class Bins:
    """Adjacent ranges. A value outside all of them belongs to the nearest.

    Parameters
    ----------
    scale : {"integer", "real", "date", "duration", "time"}
        What is measured. Dates, durations and times of day count microseconds.
    lows, medians, highs : tuple of numbers
        The least, a middle and the greatest value seen in each bin.
    means : tuple of float
        The mean of each bin, which draws keep.
    """

    scale: str
    lows: tuple[float, ...]
    medians: tuple[float, ...]
    highs: tuple[float, ...]
    means: tuple[float, ...]

    def __len__(self) -> int:
        return len(self.lows)

    @cached_property
    def edges(self) -> np.ndarray:
        """The least point of each bin but the first."""
        ends = number_array([*self.highs[:-1], *self.lows[1:]])
        below, above = ends.reshape(2, -1)
        if ends.dtype.kind != "f":
            return below // 2 + above // 2 + ((below | above) & 1)
        return np.maximum(below / 2 + above / 2, np.nextafter(below, np.inf))

    def locate(self, points: np.ndarray) -> np.ndarray:
        """Return the bin of each point."""
        return self.edges.searchsorted(points, side="right")

    def values(self, points: np.ndarray) -> np.ndarray:
        """Turn points back into values of their scale."""
        if self.scale in ("integer", "real"):
            return points
        dtype = "M8[us]" if self.scale == "date" else "m8[us]"
        values = np.rint(points).astype(np.int64).view(dtype)
        if self.scale == "time":
            return object_array((dt.datetime.min + v).time() for v in values.tolist())
        is_days = self.scale == "date" and self._step == _MICROSECONDS_A_DAY
        return values.astype("M8[D]") if is_days else values

    def draw(self, bins: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Draw a point from each of the given bins, skewed so as to keep its mean."""
        ends = number_array([*self.lows, *self.highs])
        lows, highs = ends.reshape(2, -1)[:, bins]
        if ends.dtype.kind != "f":
            return rng.integers(lows, highs, endpoint=True, dtype=ends.dtype)
        # Even draws would spread a tail's few outliers over the whole of its bin.
        # Beta(1, b) is even for a mean in the middle, and thins out as a tail does.
        mean = self._mean_shares()[bins]
        near = np.minimum(mean, 1 - mean)
        share = rng.random(len(bins)) ** (near / (1 - near))
        share = np.where(mean > 0.5, share, 1 - share)
        if self.scale == "real":
            return np.clip(lows * (1 - share) + highs * share, lows, highs)
        step = self._step
        return np.minimum(
            lows + np.floor(share * ((highs - lows) / step + 1)) * step, highs
        )

    def _mean_shares(self) -> np.ndarray:
        """Return how far along each bin its mean lies, strictly between 0 and 1."""
        lows, means, highs = np.array([self.lows, self.means, self.highs]) / 2
        step = np.finfo(float).tiny if self.scale == "real" else self._step / 2
        shares = (means - lows + step / 2) / (highs - lows + step)
        return np.clip(shares.astype(float), 1e-12, 1 - 1e-12)

    @cached_property
    def _step(self) -> int:
        """The coarsest of a day, a second and one unit that all bins keep to."""
        points = np.array(self.lows + self.medians + self.highs)
        steps = () if self.scale == "integer" else (_MICROSECONDS_A_DAY, 1_000_000)
        return next((step for step in steps if not (points % step).any()), 1)

    def labels(self) -> tuple[Hashable, ...]:
        """Name each bin by its range, and a bin of one number by that number."""
        ends = self._spell(self.lows + self.highs)
        is_number = self.scale in ("integer", "real")
        return tuple(
            f"[{first}, {last}]"
            if low != high
            else (plain_label(low) if is_number else first)
            for low, high, first, last in zip(
                self.lows, self.highs, ends, ends[len(self) :], strict=False
            )
        )

    def _spell(self, points: tuple[float, ...]) -> list[str]:
        if self.scale == "integer":
            return [str(int(point)) for point in points]
        if self.scale == "date":
            moments = self.values(np.array(points))
            return np.datetime_as_string(moments, unit="auto").tolist()
        if self.scale == "time":
            return list(map(str, self.values(np.array(points))))
        unit = ""
        if self.scale == "duration":
            size = _MICROSECONDS_A_DAY if self._step == _MICROSECONDS_A_DAY else 10**6
            unit = "d" if size == _MICROSECONDS_A_DAY else "s"
            points = tuple(point / size for point in points)
        for digits in range(6, 18):
            spelled = [f"{point:.{digits}g}{unit}" for point in points]
            if len(set(spelled)) >= len(set(points)):
                break
        return spelled


def run_positions(
    starts: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the first, the weighted middle and the last position of each run."""
    lasts = np.append(starts[1:], len(weights)) - 1
    totals = np.cumsum(weights)
    halves = totals[starts] - weights[starts] + totals[lasts]
    return starts, np.clip(np.searchsorted(2 * totals, halves), starts, lasts), lasts


def run_means(
    starts: np.ndarray, weights: np.ndarray, points: np.ndarray
) -> tuple[float, ...]:
    """Return the weighted mean of each run of sorted points."""
    lengths = np.diff(starts, append=len(points))
    shares = weights / np.repeat(np.add.reduceat(weights, starts), lengths)
    with np.errstate(over="ignore"):
        means = np.add.reduceat(points * shares, starts)
    return tuple(np.clip(means, points[starts], points[starts + lengths - 1]).tolist())
