"""The limits past which a number is a slip, however usual the rest of its row."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._typing import Floats
from ..columns import InputTable
from ..columns.encoding import columns_of
from ..columns.states.bins import measure_values
from ..domain import Domain

Fences = dict[int, tuple[float, float]]
"""The least and the greatest credible point of some columns, by position."""

# A column's bulk leaves out this share at either end, where the slips at fit lie.
_END_SHARE = 0.01
_OPEN = float(np.finfo(float).max)


def fences_of(table: InputTable, domain: Domain, weights: Floats) -> Fences:
    """Fence the numbers and times. A column whose bulk has no sign ends at zero."""
    fences = {}
    for j, column in enumerate(columns_of(domain)):
        if not (column.has_nearest and column.scale):
            continue
        points = _points(table, domain, j)
        known = ~np.isnan(points) & (weights > 0)
        if not known.any():
            continue
        points, rows = points[known], weights[known]
        low, below = _end(points, rows)
        floor = 0.0 if low >= 0 and column.scale.scale != "date" else -_OPEN
        fences[j] = max(below, floor), -_end(-points, rows)[1]
    return fences


def _end(points: Floats, weights: Floats) -> tuple[float, float]:
    """Return the lower end of the bulk, and the fence below it.

    The fence lies a bulk's width off, times how far the tail stretches from a tenth of
    the rows to a hundredth. So skewed amounts get more room, and mostly zeros all.
    """
    shares = _END_SHARE, 10 * _END_SHARE, 0.5, 1 - _END_SHARE
    end, shoulder, middle, top = quantiles(points, weights, shares)
    if shoulder == middle:
        return end, -_OPEN
    return end, max(end - (top - end) * (middle - end) / (middle - shoulder), -_OPEN)


def has_slip(table: InputTable, domain: Domain, fences: Fences) -> NDArray[np.bool_]:
    """Tell which rows have a value past a fence."""
    found = np.zeros(table.n_rows, bool)
    for j, (low, high) in fences.items():
        points = _points(table, domain, j)
        found |= (points < low) | (points > high)
    return found


def quantiles(values: Floats, weights: NDArray[Any], shares: Any) -> Any:
    """Return the highest values that have at most some shares of the weight below."""
    order = np.argsort(values)
    up_to = np.cumsum(weights[order])
    below = np.multiply(shares, up_to[-1])
    return values[order[up_to.searchsorted(below, "right")]].tolist()


def _points(table: InputTable, domain: Domain, j: int) -> Floats:
    """Return where each cell of a column lies on its scale, or NaN."""
    scale, (values, ids, *_) = columns_of(domain)[j].scale, table.cells(j)
    assert scale
    points = np.full(len(values) + 1, np.nan)
    rows, measured = measure_values(scale.scale, values)
    points[rows] = measured
    return points[:-1] if ids is None else points[ids]
