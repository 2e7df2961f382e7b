"""Array helpers that the inference modules share."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._typing import Floats

Codes = NDArray[np.signedinteger]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

LOWEST = np.finfo(np.float64).min
TINY = 1e-300


def log(probabilities: Floats) -> Floats:
    """Return logarithms, with minus infinity for 0 and no warning."""
    with np.errstate(divide="ignore"):
        return np.log(probabilities)


def log_sum(logs: Floats) -> Floats:
    """Add probabilities along the first axis, in logarithms.

    SciPy's `logsumexp` takes several times as long, on small and large arrays.
    """
    peak = logs.max(axis=0, initial=LOWEST)
    shifted = np.subtract(logs, peak, order="C")
    return log(np.exp(shifted, out=shifted).sum(axis=0)) + peak


def normalised(logs: Floats, log_totals: Floats) -> Floats:
    """Return probabilities divided by their totals, or 0 where a total is 0."""
    return np.exp(logs - np.maximum(log_totals, LOWEST))


def starts_of(lengths: NDArray[Any]) -> Indices:
    """Return where runs of these lengths start, and where the last one ends."""
    starts = np.zeros(len(lengths) + 1, np.intp)
    np.cumsum(lengths, out=starts[1:])
    return starts


def padded(values: NDArray[Any], starts: NDArray[Any], fill: int) -> NDArray[Any]:
    """Return the runs of a flat array as the columns of a matrix."""
    lengths = np.diff(starts)
    run = np.repeat(np.arange(len(lengths)), lengths)
    matrix = np.full((lengths.max(initial=0), len(lengths)), fill, values.dtype)
    matrix[np.arange(len(values)) - starts[run], run] = values
    return matrix


def group_by_shape(
    shapes: NDArray[Any],
) -> tuple[Indices, list[tuple[slice, tuple[int, ...]]]]:
    """Sort shapes, given as columns padded with 1, and find the runs of equal ones."""
    if shapes.size == 0:
        return np.arange(0), []
    shapes = shapes.astype(np.min_scalar_type(shapes.max()))
    order = np.lexsort(shapes)
    shapes = shapes.take(order, axis=1)
    cuts = np.flatnonzero((shapes[:, 1:] != shapes[:, :-1]).any(axis=0)) + 1
    return order, [
        (slice(start, stop), tuple(n for n in shapes[:, start].tolist() if n > 1))
        for start, stop in pairwise([0, *cuts.tolist(), len(order)])
    ]


def spread_cells(
    offsets: Indices, strides: NDArray[Any], shape: tuple[int, ...]
) -> Indices:
    """List the cells of strided views of one shape, as (n_cells, n_views).

    `strides` has a row for each axis. Cells come in C order.
    """
    cells = offsets[None]
    for axis in reversed(range(len(shape))):
        steps = np.arange(shape[axis])[:, None, None] * strides[axis]
        cells = (steps + cells).reshape(-1, len(offsets))
    return cells


def pick(chances: Floats, uniforms: Floats) -> Codes:
    """Draw a state from each column of probabilities."""
    bounds = chances.copy()
    # NumPy's own running sum is several times slower along the first axis.
    for below, above in pairwise(bounds):
        above += below
    return (uniforms * bounds[-1] >= bounds[:-1]).sum(axis=0, dtype=np.int16)


def tally(states: Codes, size: int, weights: Floats | None = None) -> Floats:
    """Add up the weight of each state in each row, as (size, n_rows)."""
    cells = states * np.intp(len(states)) + np.arange(len(states))[:, None]
    flat = None if weights is None else weights.ravel()
    sums = np.bincount(cells.ravel(), flat, size * len(states))
    return sums.astype(np.float64, copy=False).reshape(size, -1)


def spread(variables: Sequence[int], table: Floats, union: Sequence[int]) -> Floats:
    """Give a table an axis for each variable of a larger set, in that order."""
    places = [union.index(variable) for variable in variables]
    absent = [axis for axis in range(len(union)) if axis not in places]
    return np.expand_dims(table.transpose(np.argsort(places)), absent)
