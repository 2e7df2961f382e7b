"""From the tally of a column's numbers to its bins, and the pieces within them."""

from __future__ import annotations

import numpy as np
from scipy.special import pdtrc

from ..settings import ColumnSettings
from . import cutting
from .bins import Bins, measure, run_means
from .grid import Grid, find_grid
from .spread import Pieces
from .tally import MAX_PEAKS, Tally

# Fewer rows are one person's value, or a row entered twice.
_RECURRING_ROWS = 3
# How often a smooth bin may show by chance a value that seems to recur.
_FALSE_PEAKS = 0.01


def bins_of(
    tally: Tally,
    settings: ColumnSettings,
    scale: str,
    edges: np.ndarray | None = None,
) -> Bins:
    """Cut sorted values into bins, at the user's ``edges`` if there are any.

    However coarse the bins, their pieces are as fine as the rows support.
    """
    points = measure(tally.values) + 0  # -0.0 becomes 0.0
    grid = find_grid(points, scale == "date")
    is_filled = scale == "integer" and cutting.are_well_filled(tally.rows)
    counts = points, tally.weights, tally.rows
    fine = points[cutting.bin_starts(*counts, len(points) if is_filled else None)]
    if edges is not None:
        lows = edges
    elif isinstance(settings.n_bins, str):
        lows = fine[1:]
    else:
        lows = points[cutting.bin_starts(*counts, settings.n_bins)[1:]]

    points, weights, exact_rows = _with_peaks(tally, points)
    if edges is not None:
        points, weights, exact_rows = _without_empty_bins(
            edges, grid, points, weights, exact_rows
        )
        grid = find_grid(points, scale == "date")
    firsts = np.append(0, points.searchsorted(lows))
    starts = np.union1d(firsts, points.searchsorted(fine))
    peaks = _recurring(grid.ticks(points), weights, exact_rows, starts)
    starts = np.union1d(starts, np.append(peaks, peaks[peaks < len(points) - 1] + 1))
    pieces = Pieces(
        tuple(points[starts].tolist()),
        tuple(points[np.append(starts[1:], len(points)) - 1].tolist()),
        run_means(starts, weights, points),
        tuple(np.add.reduceat(weights, starts).tolist()),
    )
    given = None if edges is None else tuple(edges.tolist())
    return Bins(scale, grid, pieces, tuple(starts.searchsorted(firsts).tolist()), given)


def _with_peaks(tally: Tally, points: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return points and weights, and the rows that are known to hold each point.

    A slice of a thinned tally gives its peaks their weight, and its ends the rest.
    """
    weights, rows = tally.weights.copy(), tally.rows.copy()
    lasts = np.flatnonzero(weights == 0)
    if not len(lasts):
        return points, weights, rows
    peaks = tally.take(slice(0)) if tally.peaks is None else tally.peaks
    # Partitions miss a value's stray rows, which only the commonest can afford.
    peaks = peaks.take(peaks.rows >= rows.sum() / MAX_PEAKS)
    found = measure(peaks.values).astype(points.dtype) + 0
    firsts = np.flatnonzero(weights)
    slices = firsts[points[firsts].searchsorted(found, "right") - 1]
    is_hidden = np.isin(slices + 1, lasts)
    peaks, found, slices = peaks.take(is_hidden), found[is_hidden], slices[is_hidden]
    np.subtract.at(weights, slices, peaks.weights)
    weights[lasts] = weights[lasts - 1] = weights[lasts - 1] / 2
    rows[lasts - 1] = 0
    points, ids = np.unique(np.append(points, found), return_inverse=True)
    weights = np.bincount(ids, np.append(weights, peaks.weights))
    return points, weights, np.bincount(ids, np.append(rows, peaks.rows))


def _without_empty_bins(
    edges: np.ndarray,
    grid: Grid,
    points: np.ndarray,
    weights: np.ndarray,
    rows: np.ndarray,
) -> tuple[np.ndarray, ...]:
    """Give each of the user's bins that has no row one value, at its edge."""
    is_empty = np.diff(np.r_[0, points.searchsorted(edges), len(points)]) == 0
    if not is_empty.any():
        return points, weights, rows
    ticks = np.ceil(grid.ticks(edges))
    added = grid.points(np.append(ticks[0] - 1, ticks))
    strays = edges.searchsorted(added, "right") != np.arange(len(added))
    added[strays] = np.append(np.nextafter(edges[0], -np.inf), edges)[strays]
    added = added[is_empty]
    at = points.searchsorted(added)
    return (
        np.insert(points, at, added),
        np.insert(weights, at, 1),
        np.insert(rows, at, 0),
    )


def _recurring(
    ticks: np.ndarray, weights: np.ndarray, rows: np.ndarray, starts: np.ndarray
) -> np.ndarray:
    """Return the positions of the values with more rows than a smooth run gives one."""
    found = np.flatnonzero(rows >= _RECURRING_ROWS)
    if not len(found):
        return found
    run = starts.searchsorted(found, "right") - 1
    room = (ticks[np.append(starts[1:], len(ticks)) - 1] - ticks[starts] + 1)[run]
    usual = np.maximum(*(np.add.reduceat(each, starts) for each in (rows, weights)))
    chances = pdtrc(rows[found] - 1, usual[run] / room) * room
    found = found[chances < _FALSE_PEAKS]
    return found[np.argsort(-rows[found], kind="stable")[:MAX_PEAKS]]
