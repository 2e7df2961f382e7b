"""Where the bins of a column begin. Every rule reads weighted counts alone."""

from __future__ import annotations

import numpy as np
from scipy.special import xlogy

N_CANDIDATES = 256
"""Even slices of a column, between which the class may cut."""

MAX_AUTO_BINS = 32

FEW_VALUES = 24
"""Most distinct numbers that can stay states of their own."""

FEW_VALUES_WITH_CLASS = 12
"""Past this many, numbers are offered to the class for cutting."""

# A new bin adds cells to every table that its column joins, so each class in it is
# charged well over the nat that one parameter costs. Naming the cut is charged lightly.
_NATS_A_CLASS = 3
_NAMING = 0.4
_CLEAR_NATS = 8

# Surveys have up to three codes at an end of a scale, such as 997, 998 and 999.
_MOST_CODES = 3
_CODE_ROWS = 3
_FAR_STEPS = 8


def auto_bin_count(n_rows: float) -> int:
    """Return the number of even bins for a column when there is no class."""
    return min(max(round(0.7 * n_rows ** (1 / 3)), 3), 16)


def even_starts(weights: np.ndarray, n_bins: int) -> np.ndarray:
    """Return the first value of each of at most ``n_bins`` bins of even weight.

    A value that outweighs a bin counts as just one bin, so that a column of mostly
    zeros keeps the other bins for its other values.
    """
    present = np.flatnonzero(weights)
    if len(present) <= n_bins:
        return present
    weights = weights[present].astype(np.float64)
    n_heavy, share = 0, weights.sum() / n_bins
    while (count := int((heavy := weights > share).sum())) > n_heavy:
        n_heavy, share = count, weights[~heavy].sum() / (n_bins - count)
    capped = np.minimum(weights, share)
    bins = (np.cumsum(capped) - capped / 2) // share
    return present[np.flatnonzero(np.diff(bins, prepend=-1))]


def far_starts(
    lows: np.ndarray, highs: np.ndarray, rows: np.ndarray, n_bins: int | None
) -> np.ndarray:
    """Return the cuts that set apart recurring values far off either end of a scale.

    They are far if the space before them is wider than the next eight steps together.
    """
    present = np.flatnonzero(rows)
    cuts: list[int] = []
    if len(present) > _MOST_CODES + _FAR_STEPS:
        # Halves, so that no difference overflows.
        for inward, outer, inner in (
            (present, lows / 2, highs / 2),
            (present[::-1], highs / -2, lows / -2),
        ):
            for n in range(1, _MOST_CODES + 1):
                last, first, later = inward[[n - 1, n, n + _FAR_STEPS]]
                is_far = outer[first] - inner[last] > outer[later] - outer[first]
                if is_far and rows[inward[:n]].max() >= _CODE_ROWS:
                    cuts += np.maximum(inward[:n], inward[1 : n + 1]).tolist()
    starts = np.unique(np.array(cuts, dtype=np.intp))
    return starts[:0] if n_bins and len(starts) > n_bins - 2 else starts


def class_starts(counts: np.ndarray, n_bins: int | None) -> np.ndarray:
    """Return the first slice of each bin, given rows by slice and class.

    The cut that tells most about the class is made for as long as one pays. Then the
    heaviest bins are halved until there are enough: a column that says nothing
    alone may still matter together with another.
    """
    fewest = n_bins or min(max(round(0.4 * counts.sum() ** (1 / 3)), 3), 8)
    most = n_bins or MAX_AUTO_BINS
    totals = _running_totals(counts)
    cuts = {(0, len(counts)): _best_cut(totals, 0, len(counts))}
    while len(cuts) < most:
        start, stop = max(cuts, key=lambda span: (cuts[span][0], span))
        profit, cut = cuts[start, stop]
        if profit <= 0:
            break
        del cuts[start, stop]
        cuts |= {span: _best_cut(totals, *span) for span in ((start, cut), (cut, stop))}

    if (
        len(cuts) == 1
        and not n_bins
        and len(counts) <= min(FEW_VALUES, counts.sum() ** 0.5)
    ):
        # Few recurring values in which the class sees no order may well be codes.
        return np.arange(len(counts))

    bounds = [0, *sorted(stop for _, stop in cuts)]
    rows = totals.sum(axis=1)
    while len(bounds) <= min(fewest, len(counts)):
        i = int(np.argmax(np.where(np.diff(bounds) > 1, np.diff(rows[bounds]), -1)))
        start, stop = bounds[i : i + 2]
        imbalance = np.abs(2 * rows[start + 1 : stop] - rows[start] - rows[stop])
        bounds.insert(i + 1, start + 1 + int(np.argmin(imbalance)))
    return np.array(bounds[:-1])


def has_telling_cut(counts: np.ndarray) -> bool:
    """Tell whether one cut says clearly more about the class than chance would."""
    return bool(_best_cut(_running_totals(counts), 0, len(counts))[0] > _CLEAR_NATS)


def _running_totals(counts: np.ndarray) -> np.ndarray:
    return np.vstack([np.zeros(counts.shape[1]), np.cumsum(counts, axis=0)])


def _best_cut(totals: np.ndarray, start: int, stop: int) -> tuple[float, int]:
    """Return the best cut of a span of slices, after what it earns in nats."""
    if stop - start < 2:
        return 0.0, start
    whole = totals[stop] - totals[start]
    left = totals[start + 1 : stop + 1] - totals[start]
    losses = _log_loss(left) + _log_loss(whole - left)
    best = int(np.argmin(losses[:-1]))
    price = _NATS_A_CLASS * (np.count_nonzero(whole) - 1) + _NAMING * np.log(
        stop - start
    )
    return losses[-1] - losses[best] - price, start + 1 + best


def _log_loss(counts: np.ndarray) -> np.ndarray:
    rows = counts.sum(axis=1)
    return xlogy(rows, rows) - xlogy(counts, counts).sum(axis=1)
