"""Line X, y and the weights up by position, partition by partition."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from math import isnan
from typing import Any

import dask.array
import numpy as np
from narwhals import dependencies as libraries

from .. import columns
from .._optional import require
from ..columns import Batch
from ..columns.frames.table import as_array, is_dask
from ..columns.weights import (
    WeightTotals,
    check_weights,
    merge_weight_totals,
    scale_weights,
    weight_totals,
)
from .order import refuse_to_pair, reordering_steps
from .parts import Parts


def empty_like(X: Any) -> Any:
    """Return a table in memory with the columns of X and no rows."""
    _check_kind(X, "X")
    if _is_frame(X):
        header = require("dask.dataframe.utils", "dask").make_meta(X)
    elif any(map(isnan, X.shape[1:])):
        raise ValueError(
            "The number of columns of X is unknown. Call X.compute_chunk_sizes()."
        )
    else:
        header = np.empty((0, *X.shape[1:]), X.dtype)
    columns.read_table(header, allow_empty=True)
    return header


def split_collection(collection: Any) -> Parts:
    """Return the partitions of a Dask frame, or an array's chunks of whole rows."""
    if not _is_frame(collection):
        collection = collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1))
    # Dask's optimiser would treat X and y apart. It could then partition them
    # differently, or shuffle each into an order of its own.
    partitions = np.ravel(collection.to_delayed(optimize_graph=False))
    return Parts(dict(partitions[0].dask), [partition.key for partition in partitions])


def read_batches(X: Any, y: Any, sample_weight: Any) -> Parts:
    """Return a lazy `Batch` for each partition of X.

    y and the weights may be partitioned in any way, or be in memory.
    """
    tables = split_collection(X)
    lengths: list[int] = []

    def align(values: Any, name: str) -> Any:
        if _is_for_all_rows(values):
            return values
        steps = reordering_steps(X)
        if is_dask(values):
            _check_kind(values, name)
            own = reordering_steps(values)
            # Columns of one frame share its tasks, and so whatever order those give.
            if (
                _is_frame(X)
                and _is_frame(values)
                and own == steps
                and X.divisions == values.divisions
            ):
                return split_collection(values)
            steps |= own
        if steps:
            raise refuse_to_pair(name)
        lengths[:] = lengths or _lengths(X, tables)
        return _recut(values, lengths, name)

    labels, weights = align(y, "y"), align(sample_weight, "sample_weight")
    totals = None
    if isinstance(weights, Parts):
        totals = merge_weight_totals(weights.map(_sum_weights).compute())
    elif weights is not None:
        # One weight for all rows scales as it does for a single row.
        totals = merge_weight_totals([weight_totals(check_weights(weights, 1))])
    return tables.map(_read_batch, labels, weights, totals)


def map_to_array(
    X: Any, batches: Parts, function: Callable[[Batch], np.ndarray], empty: np.ndarray
) -> Any:
    """Return `function` of each of X's batches as a lazy array. `empty` is its form."""
    if reordering_steps(X):
        raise refuse_to_pair("their results")
    results = batches.map(_apply, function, empty)
    name, rest = results.keys[0][0] + "-array", empty.shape[1:]
    aliases = {(name, i, *(0 for _ in rest)): key for i, key in enumerate(results.keys)}
    lengths = (np.nan,) * len(results) if _is_frame(X) else X.chunks[0]
    chunks = (lengths, *((size,) for size in rest))
    return dask.array.Array({**results.graph, **aliases}, name, chunks, meta=empty)


def _apply(
    batch: Batch, function: Callable[[Batch], np.ndarray], empty: np.ndarray
) -> np.ndarray:
    return function(batch) if batch.table.n_rows else empty


def _is_for_all_rows(values: Any) -> bool:
    return values is None or np.isscalar(values) or getattr(values, "ndim", 1) == 0


def _is_frame(collection: Any) -> bool:
    return hasattr(collection, "divisions")


def _check_kind(collection: Any, name: str) -> None:
    if not _is_frame(collection) and not hasattr(collection, "numblocks"):
        raise TypeError(
            f"{name} is a {type(collection).__name__}. Of Dask's collections, only "
            "frames, series and arrays can be read."
        )


def _lengths(collection: Any, parts: Parts) -> list[int]:
    if _is_frame(collection) or isnan(collection.shape[0]):
        return parts.map(_count_rows).compute()
    return list(collection.chunks[0])


def _count_rows(partition: Any) -> int:
    return partition.shape[0]


def _recut(values: Any, lengths: Sequence[int], name: str) -> Parts:
    """Return the values in parts of the given lengths."""
    if is_dask(values):
        parts = split_collection(values)
        given = _lengths(values, parts)
    else:
        is_native = hasattr(values, "shape") or libraries.is_into_series(values)
        values = values if is_native else as_array(values)
        parts, given = Parts.of([values]), [len(values)]
    if sum(given) != sum(lengths):
        raise ValueError(
            f"X and {name} have inconsistent numbers of samples: "
            f"{sum(lengths)} and {sum(given)}."
        )
    if given == lengths:
        return parts
    return parts.combine(_join_slices, _overlaps(given, lengths))


def _overlaps(
    given: Sequence[int], wanted: Sequence[int]
) -> Iterator[tuple[list[int], tuple[list[slice]]]]:
    """Yield the given parts that each wanted one draws on, and the rows of each."""
    ends = np.cumsum(given)
    starts = (ends - given).tolist()
    for start, stop in pairwise([0, *np.cumsum(wanted).tolist()]):
        first = min(int(ends.searchsorted(start, "right")), len(given) - 1)
        span = range(first, max(first, ends.searchsorted(stop)) + 1)
        sources = [at for at in span if given[at]] or [first]
        cuts = [slice(max(0, start - starts[at]), stop - starts[at]) for at in sources]
        yield sources, (cuts,)


def _join_slices(parts: list[Any], cuts: list[slice]) -> Any:
    pieces = [
        getattr(part, "iloc", part)[cut] for part, cut in zip(parts, cuts, strict=True)
    ]
    if len(pieces) == 1:
        return pieces[0]
    if isinstance(pieces[0], np.ndarray):
        is_masked = any(map(np.ma.isMaskedArray, pieces))
        return (np.ma if is_masked else np).concatenate(pieces)
    return require("pandas", "dask").concat(pieces)


def _sum_weights(weights: Any) -> WeightTotals:
    return weight_totals(check_weights(weights, len(weights)))


def _read_batch(X: Any, y: Any, weights: Any, totals: WeightTotals | None) -> Batch:
    table = columns.read_table(X, allow_empty=True)
    for name, values in (("y", y), ("sample_weight", weights)):
        if not _is_for_all_rows(values) and len(values) != table.n_rows:
            raise ValueError(
                f"A partition of X has {table.n_rows} rows, but that of {name} has "
                f"{len(values)}. Take both from one frame, or pass {name} as a Dask "
                "array, whose chunks may differ."
            )
    if totals is None:
        return Batch(table, y, columns.Weights())
    return Batch(table, y, scale_weights(check_weights(weights, table.n_rows), totals))
