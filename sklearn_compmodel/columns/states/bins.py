"""Bins of numbers, dates or durations, all measured on one number line."""

from __future__ import annotations

import datetime as dt
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from ..frames.labels import (
    EXACT_FLOATS,
    is_number,
    number_array,
    object_array,
    on_time_scale,
    parse_date,
    parse_number,
    plain_label,
)
from .grid import MICROSECONDS_A_DAY, Grid, find_grid
from .locating import locate
from .spread import Pieces, Spread

SCALES = ("integer", "real", "date", "duration", "time")
TIME_KINDS = {"date": "M", "duration": "m", "time": "m"}

_LAST_MOMENT = np.datetime64(dt.datetime.max, "us").view(np.int64)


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


def measure_labels(scale: str, labels: list[Any]) -> tuple[np.ndarray, np.ndarray]:
    """Return which of some objects lie on a scale, text among them, and where."""
    kind = TIME_KINDS.get(scale)
    wanted = {"M": dt.date, "m": dt.timedelta}.get(kind or "")
    rows, readings = [], []
    for row, label in enumerate(labels):
        reading = on_time_scale(label)
        if isinstance(label, str):
            reading = parse_date(label) if kind == "M" else parse_number(label)
        if isinstance(reading, wanted) if wanted else is_number(reading):
            rows.append(row)
            readings.append(reading)
    values = np.array(readings, f"{kind}8[us]") if kind else number_array(readings)
    return np.array(rows, np.intp), measure(values)


def measure_values(scale: str, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the same for an array of any dtype. A gap lies on no scale."""
    if values.dtype == object:
        return measure_labels(scale, values.tolist())
    rows = np.flatnonzero(~np.isnan(values))
    return rows, measure(values[rows])


@dataclass(frozen=True)
class Bins:
    """Adjacent ranges. A value outside all of them belongs to the nearest.

    Parameters
    ----------
    scale : {"integer", "real", "date", "duration", "time"}
        What is measured. Dates, durations and times of day count microseconds.
    grid : Grid
        The values that the column can hold.
    pieces : Pieces
        The values that it held.
    starts : tuple of int
        The first piece of each bin.
    cuts : tuple of numbers, optional
        The user's own edges. Without them, two bins meet halfway.
    form : str, optional
        How values that came as text are written, with a 0 for each digit.
    """

    scale: str
    grid: Grid
    pieces: Pieces
    starts: tuple[int, ...]
    cuts: tuple[float, ...] | None = None
    form: str | None = None

    @classmethod
    def of(cls, scale: str, pieces: Pieces, seen: Sequence[float] = ()) -> Bins:
        """Return a bin for each piece, on the grid of their ends and of ``seen``."""
        points = np.unique(number_array([*pieces.lows, *pieces.highs, *seen]))
        grid = find_grid(points, scale == "date")
        return cls(scale, grid, pieces, tuple(range(len(pieces.lows))))

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def lows(self) -> tuple[float, ...]:
        """The least value seen in each bin."""
        return tuple(map(self.pieces.lows.__getitem__, self.starts))

    @property
    def highs(self) -> tuple[float, ...]:
        """The greatest value seen in each bin."""
        return tuple(self.pieces.highs[stop - 1] for stop in (*self.starts[1:], 0))

    @cached_property
    def means(self) -> tuple[float, ...]:
        """The mean of each bin."""
        rows, means = np.array([self.pieces.rows, self.pieces.means], float)
        return run_means(np.array(self.starts), rows, means)

    @cached_property
    def edges(self) -> np.ndarray:
        """The least point of each bin but the first."""
        return self._piece_edges[np.array(self.starts[1:], np.intp) - 1]

    @cached_property
    def _piece_edges(self) -> np.ndarray:
        ends = number_array([*self.pieces.highs[:-1], *self.pieces.lows[1:]])
        below, above = ends.reshape(2, -1)
        if ends.dtype.kind != "f":
            edges = below // 2 + above // 2 + ((below | above) & 1)
        else:
            edges = np.maximum(below / 2 + above / 2, np.nextafter(below, np.inf))
        if self.cuts:
            edges[np.array(self.starts[1:]) - 1] = self.cuts
        return edges

    @cached_property
    def spread(self) -> Spread:
        """The distribution of the values within each bin."""
        return Spread(self.grid, self.pieces, np.array(self.starts), self._piece_edges)

    def locate(self, points: np.ndarray) -> np.ndarray:
        """Return the bin of each point."""
        return locate(self.edges, points)

    def values(self, points: np.ndarray) -> np.ndarray:
        """Turn points back into values of their scale."""
        if self.scale in ("integer", "real"):
            return points
        counts = np.rint(points).astype(np.int64)
        if self.scale == "duration":
            return counts.view("m8[us]")
        if self.scale == "time":
            spans = counts.view("m8[us]").tolist()
            return object_array((dt.datetime.min + span).time() for span in spans)
        # As a float, the last moment of 9999 rounds up to a year that Python lacks.
        counts[counts == _LAST_MOMENT + 1] = _LAST_MOMENT
        return counts.view("M8[us]").astype("M8[D]" if self._are_days else "M8[us]")

    @cached_property
    def _are_days(self) -> bool:
        ends = np.array(self.pieces.lows + self.pieces.highs + (self.cuts or ()))
        return not (ends % MICROSECONDS_A_DAY).any()

    def labels(self) -> tuple[Hashable, ...]:
        """Name each bin by its range, and a bin of one number by that number."""
        if self.cuts:
            cuts = self._spell(self.cuts)
            inner = (f"[{first}, {stop})" for first, stop in pairwise(cuts))
            return (f"< {cuts[0]}", *inner, f">= {cuts[-1]}")
        lows, highs = self.lows, self.highs
        ends = self._spell(lows + highs)
        is_plain = self.scale in ("integer", "real")
        return tuple(
            f"[{first}, {last}]"
            if low != high
            else (plain_label(low) if is_plain else first)
            for low, high, first, last in zip(
                lows, highs, ends, ends[len(self) :], strict=False
            )
        )

    def _spell(self, points: tuple[float, ...]) -> list[str]:
        if self.scale in ("integer", "real") and self.cuts:
            return [str(plain_label(point)) for point in points]
        if self.scale == "integer":
            return [str(int(point)) for point in points]
        if self.scale == "date":
            moments = self.values(np.array(points))
            return np.datetime_as_string(moments, unit="auto").tolist()
        if self.scale == "time":
            return list(map(str, self.values(np.array(points))))
        unit = ""
        if self.scale == "duration":
            size, unit = (MICROSECONDS_A_DAY, "d") if self._are_days else (10**6, "s")
            points = tuple(point / size for point in points)
        for digits in range(6, 18):
            spelled = [f"{point:.{digits}g}{unit}" for point in points]
            if len(set(spelled)) >= len(set(points)):
                break
        return spelled


def run_means(
    starts: np.ndarray, weights: np.ndarray, points: np.ndarray
) -> tuple[float, ...]:
    """Return the weighted mean of each run of sorted points."""
    lengths = np.diff(starts, append=len(points))
    shares = weights / np.repeat(np.add.reduceat(weights, starts), lengths)
    with np.errstate(over="ignore"):
        means = np.add.reduceat(points * shares, starts)
    return tuple(np.clip(means, points[starts], points[starts + lengths - 1]).tolist())
