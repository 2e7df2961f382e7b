"""Find the places of many numbers among a few sorted edges."""

import numpy as np

# With so many buckets, about one number in a hundred shares its own with an edge.
_BUCKETS_AN_EDGE = 64
# Fewer numbers do not repay the making of the table.
_MANY = 3000
# Pieces that stay in the processor's cache.
_PIECE = 2**15


def locate(edges: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return ``edges.searchsorted(points, side="right")``, several times as fast.

    A binary search mispredicts half of its branches. So points are dealt into even
    buckets, and only those in a bucket that holds an edge are searched for.
    """
    n_buckets = _BUCKETS_AN_EDGE * len(edges)
    if points.ndim != 1 or not n_buckets or len(points) < max(_MANY, n_buckets // 4):
        return edges.searchsorted(points, side="right")
    low = float(edges[0])
    width = max((float(edges[-1]) / n_buckets - low / n_buckets), np.finfo(float).tiny)

    def buckets(numbers: np.ndarray) -> np.ndarray:
        # Rounding never reverses an order, so the table is exact. NaN goes last.
        with np.errstate(over="ignore"):
            shifted = np.subtract(numbers, low, dtype=np.float64)
            shifted /= width
        shifted += 1
        return np.maximum(np.fmin(shifted, n_buckets + 2, shifted), 0).astype(np.intp)

    homes = buckets(edges)
    table = np.bincount(homes, minlength=n_buckets + 3).cumsum()
    table[homes] = -1
    places = np.empty(len(points), np.intp)
    for start in range(0, len(points), _PIECE):
        piece, found = points[start : start + _PIECE], places[start : start + _PIECE]
        table.take(buckets(piece), out=found, mode="clip")
        (near,) = (found < 0).nonzero()
        found[near] = edges.searchsorted(piece[near], side="right")
    return places
