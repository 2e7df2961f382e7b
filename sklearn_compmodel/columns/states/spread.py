"""The distribution of a column's values within each of its bins."""

from __future__ import annotations

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..frames.labels import number_array
from .grid import Grid
from .locating import locate

TAIL_POWER = 3
"""Beyond the values seen, the chance to lie farther still falls with this power."""

# How far a bound may miss a tick and still be that tick, as 0.1 in float32 does.
_SLACK = 1e-3


class Pieces(NamedTuple):
    """Sorted ranges that cover the values seen. One that recurs is a piece of its own.

    Each has its least and greatest value, its mean and its weight in rows.
    """

    lows: tuple[float, ...]
    highs: tuple[float, ...]
    means: tuple[float, ...]
    rows: tuple[float, ...]


class Spread:
    """How each bin's mass lies on the grid.

    A piece is two flat halves, parted and weighted so as to keep its mean. Draws and
    ranges read those alone, so no price is negative and no year invented. New rows do
    bring new values, so `log_probabilities` adds a row's weight between each two
    pieces, and one in either tail.

    Parameters
    ----------
    grid : Grid
    pieces : Pieces
    starts : int array
        The first piece of each bin.
    edges : array
        The least point that is nearest to each piece but the first.
    """

    def __init__(
        self, grid: Grid, pieces: Pieces, starts: np.ndarray, edges: np.ndarray
    ) -> None:
        self._grid, self._edges = grid, edges
        self._ends = number_array([*pieces.lows, *pieces.highs]).reshape(2, -1)
        self._firsts = 2 * np.append(starts, len(pieces.rows))
        self._rows = np.array(pieces.rows, float)
        low, high = grid.snap(grid.ticks(self._ends))
        mean = np.clip(grid.ticks(np.array(pieces.means)), low, high)
        # On a grid, a value takes up the half tick on either side of it.
        self._pad = pad = 0.5 * (grid.kind != "none")
        cut = np.minimum(np.floor(mean), high - 1) + pad if pad else mean
        low, high = low - pad, high + pad
        with np.errstate(invalid="ignore", divide="ignore"):
            lower = np.clip((cut - mean + high - mean) / (high - low), 1e-9, 1 - 1e-9)
        is_single = high - low <= 2 * pad
        lower, cut = np.where(is_single, 0, lower), np.where(is_single, low, cut)
        self._from = np.column_stack([low, cut]).ravel()
        self._to = np.column_stack([cut, high]).ravel()
        self._masses = (
            np.column_stack([lower, 1 - lower]) * self._rows[:, None]
        ).ravel()
        self._totals = np.add.reduceat(self._masses, self._firsts[:-1])

    def quantiles(self, bins: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """Return the point below which each share of its bin's mass lies."""
        before = np.append(0, self._masses.cumsum())
        first, stop = self._firsts[bins], self._firsts[bins + 1]
        mass = before[first] + shares * self._totals[bins]
        half = np.clip(before.searchsorted(mass, "right") - 1, first, stop - 1)
        along = (mass - before[half]) / np.maximum(self._masses[half], 1e-300)
        along = np.clip(along, 1e-12, 1 - 1e-12)
        ticks = self._from[half] * (1 - along) + self._to[half] * along
        return self._between(ticks, *self._ends[:, half // 2])

    def nearest(self, points: np.ndarray) -> np.ndarray:
        """Return the nearest points of the grid, within the range seen."""
        ticks = self._grid.ticks(points)
        return self._between(ticks, self._ends[0, :1], self._ends[1, -1:])

    def _between(self, ticks: np.ndarray, lows: Any, highs: Any) -> np.ndarray:
        points = self._grid.points(ticks)
        if points.dtype != lows.dtype:
            points = np.clip(points.astype(object), lows, highs).astype(lows.dtype)
        return np.where(lows == highs, lows, np.clip(points, lows, highs))

    def shares_below(self, point: np.ndarray, inclusive: bool) -> np.ndarray:
        """Return each bin's share below the point in an array of one, or up to it."""
        tick = self._grid.ticks(point)
        if self._pad and inclusive:
            tick = np.floor(tick + _SLACK) + self._pad
        elif self._pad:
            tick = np.ceil(tick - _SLACK) - self._pad
        is_past = tick >= self._to if inclusive else tick > self._to
        widths = self._to - self._from
        along = np.divide(
            tick - self._from, widths, out=1.0 * is_past, where=widths > 0
        )
        below = np.add.reduceat(along.clip(0, 1) * self._masses, self._firsts[:-1])
        return below / self._totals

    def log_probabilities(self, points: np.ndarray) -> np.ndarray:
        """Return the log-probability of each point, given that it lies in its bin."""
        piece = locate(self._edges, points)
        ticks = self._grid.snap(self._grid.ticks(points))
        low, cut, high = self._from[::2], self._to[::2], self._to[1::2]
        part = 4 * piece + (ticks >= low[piece]) + (ticks >= cut[piece])
        logs, scales = self._log_parts
        result = logs[part + (ticks > high[piece])]
        for beyond, scale in zip(
            (low[0] - ticks, ticks - high[-1]), scales, strict=True
        ):
            far = np.flatnonzero(beyond > 0)
            result[far] -= (TAIL_POWER + 1) * np.log1p(beyond[far] / scale)
        return result

    @cached_property
    def _log_parts(self) -> tuple[np.ndarray, np.ndarray]:
        """The log-probability of a tick before, in and after each piece.

        That of a tail is at its start. The two tails' scales come second.
        """
        low, high, pad = self._from[::2], self._to[1::2], self._pad
        borders = self._grid.ticks(self._edges)
        borders = np.ceil(borders - _SLACK) - pad if pad else borders
        # A tail starts no denser than the piece before it.
        scales = np.maximum(TAIL_POWER * (high - low)[[0, -1]], self._deviation())
        scales = scales.clip(TAIL_POWER)
        before = np.append(scales[0] / TAIL_POWER, low[1:] - borders)
        after = np.append(borders - high[:-1], scales[1] / TAIL_POWER)
        widths = np.column_stack(
            [before, (self._to - self._from).reshape(-1, 2), after]
        )
        masses = np.full(widths.shape, 0.5)
        masses[:, 1:3] = self._masses.reshape(-1, 2)
        masses[0, 0] = masses[-1, -1] = 1
        has_room = (widths > 0) | [False, True, True, False]
        totals = np.add.reduceat(
            (masses * has_room).sum(axis=1), self._firsts[:-1] // 2
        )
        masses /= np.repeat(totals, np.diff(self._firsts) // 2)[:, None]
        return np.log(masses.clip(1e-300, 1) / widths.clip(1)).ravel(), scales

    def _deviation(self) -> float:
        """Return the mean distance from the mean, in ticks."""
        shares, middles = self._masses / self._masses.sum(), (self._from + self._to) / 2
        return float(shares @ np.abs(middles - shares @ middles))
