"""Where the bins of a column begin. Every rule reads weighted counts alone."""

from __future__ import annotations

import numpy as np

MAX_AUTO_BINS = 64

FEW_VALUES = 24
"""Most distinct values of a short scale or a list of answers."""

WELL_FILLED = 10
"""From this many rows a value can tell something, and costs next to nothing if not."""

# Enough for the occupations or the stores of a country. Time grows with the states.
_MOST_FILLED_VALUES = 1024
# The thin tails of a rounded measurement hold about a third of its values.
_FILLED_SHARE = 0.75
# So that the outermost bins of a short table are more than one row.
_LEAST_ROWS = 3

# Surveys have up to three codes at an end of a scale, such as 997, 998 and 999.
_MOST_CODES = 3
_CODE_ROWS = 3
_FAR_STEPS = 8


def auto_bin_count(n_rows: float) -> int:
    """Return 8 bins for 50 rows, and 16 more for each tenfold."""
    return min(max(round(8 + 16 * np.log10(n_rows / 50)), 3), MAX_AUTO_BINS)


def are_well_filled(rows: np.ndarray) -> bool:
    """Tell whether values have the rows to be a bin each, as years and codes do."""
    is_filled = rows >= WELL_FILLED
    return bool(len(rows) <= _MOST_FILLED_VALUES and is_filled.mean() >= _FILLED_SHARE)


def bin_starts(
    points: np.ndarray, weights: np.ndarray, rows: np.ndarray, n_bins: int | None
) -> np.ndarray:
    """Return the position of each bin's first value among sorted ones.

    ``n_bins`` gives even shares. None gives as many bins as the rows support, finer
    toward both ends. A value that outweighs a bin, or lies far off, stands alone.
    """
    present = np.flatnonzero(weights)
    most = n_bins or auto_bin_count(weights.sum())
    if len(present) <= most:
        return present
    far = _far_starts(points[present], rows[present])
    far = far[:0] if len(far) > most - 2 else far
    # Voids may take a quarter of the bins.
    far = np.union1d(far, _voids(points[present])[: (most - len(far)) // 4])
    n_shares = most - len(far)
    while True:
        starts = np.union1d(share_out(weights[present], n_shares, not n_bins), far)
        if len(starts) <= most:
            break
        # A heavy value parted the bin that it lay in.
        n_shares -= (len(starts) - most + 1) // 2
    return present[
        starts if n_bins else _halved(starts, points[present], weights[present])
    ]


def _halved(starts: np.ndarray, points: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Halve the bins that are both fuller and wider than the average, widest first.

    Where values crowd in the middle there are none. In a flat column, such as dates,
    they are the price of the fine ends, and would blur which of two times is later.
    """
    stops, before = np.append(starts[1:], len(points)), np.append(0, weights.cumsum())
    widths = points[stops - 1] / 2 - points[starts] / 2
    enough = max(before[-1] / len(starts), 2 * WELL_FILLED)
    is_wide = widths > (points[-1] / 2 - points[0] / 2) / len(starts)
    found = np.flatnonzero(is_wide & (before[stops] - before[starts] > enough))
    if not len(found):
        return starts
    found = found[np.argsort(-widths[found], kind="stable")][
        : MAX_AUTO_BINS - len(starts)
    ]
    middles = before.searchsorted((before[starts] + before[stops]) / 2)
    return np.union1d(starts, np.minimum(middles, stops - 1)[found])


def share_out(weights: np.ndarray, n_bins: int, tapers: bool) -> np.ndarray:
    """Return where runs of about even weight start, finer at the ends if it tapers."""
    # A heavy value counts as one bin, so mostly zeros leave the others to the rest.
    n_heavy, share = 0, weights.sum() / n_bins
    while (count := int((heavy := weights > share).sum())) > n_heavy:
        n_heavy, share = count, weights[~heavy].sum() / (n_bins - count)
    capped = np.minimum(weights, share)
    cuts = np.arange(1, n_bins) / n_bins
    if tapers:
        even = min(_LEAST_ROWS / share, 1)
        cuts = even * cuts + (1 - even) * np.sin(cuts * np.pi / 2) ** 2
    middles = np.cumsum(capped) - capped / 2
    alone = np.flatnonzero(heavy) if n_bins > 2 else np.empty(0, np.intp)
    starts = np.r_[0, middles.searchsorted(cuts * n_bins * share), alone, alone + 1]
    return np.unique(starts[starts < len(weights)])


def _far_starts(points: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return the cuts that set apart recurring values far off either end of a scale.

    They are far if the space before them is wider than the next eight steps together.
    """
    cuts: list[int] = []
    if len(points) > _MOST_CODES + _FAR_STEPS:
        upward = np.arange(len(points))
        # Halves, so that no difference overflows.
        for inward, line in ((upward, points / 2), (upward[::-1], points / -2)):
            for n in range(1, _MOST_CODES + 1):
                last, first, later = line[inward[[n - 1, n, n + _FAR_STEPS]]]
                is_far = first - last > later - first
                if is_far and rows[inward[:n]].max() >= _CODE_ROWS:
                    cuts += np.maximum(inward[:n], inward[1 : n + 1]).tolist()
    return np.unique(np.array(cuts, dtype=np.intp))


def _voids(points: np.ndarray) -> np.ndarray:
    """Return the cuts between clusters of values, the widest first.

    A void is twice as wide as the eight steps before it and the eight after together.
    """
    line, n = points / 8, _FAR_STEPS  # Eighths, so that nothing overflows.
    spaces = np.diff(line[n:-n])
    around = line[2 * n + 1 :] - line[: -2 * n - 1] - spaces
    found = np.flatnonzero(spaces > 2 * around)
    return found[np.argsort(-spaces[found], kind="stable")] + n + 1
