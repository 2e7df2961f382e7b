"""Lazy predictions for Dask collections. This module is imported on demand."""

from dataclasses import replace
from typing import Any

import dask.array
import numpy as np
from numpy.typing import NDArray
from sklearn import config_context, get_config
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from ..partitioned import Batch, Parts, empty_like, read_batches
from .prediction import BlockFunction, map_table
from .state import FittedState, fitted_state


def checked_batches(
    estimator: BaseEstimator, X: Any, y: Any, sample_weight: Any
) -> tuple[FittedState, Parts]:
    """Return what workers need of a fit, and batches with the fitted columns."""
    state = replace(fitted_state(estimator), history=(), stream=None)
    validate_data(estimator, empty_like(X), reset=False, skip_check_array=True)
    return state, read_batches(X, y, sample_weight)


def map_partitions(
    estimator: BaseEstimator, X: Any, function: BlockFunction, y: Any
) -> Any:
    """Return `map_blocks` of X as a Dask array, with a chunk for each partition."""
    state, batches = checked_batches(estimator, X, y, None)
    if y is not None:
        state.require_target()
    # One made-up row tells the shape and the dtype of the result.
    row = np.zeros((1, state.n_features + (y is not None)), np.int8)
    empty = function(state, row)[:0]
    results = batches.map(
        map_batch, state, function, empty, get_config()["working_memory"]
    )
    name, rest = results.keys[0][0] + "-array", empty.shape[1:]
    aliases = {(name, i, *(0 for _ in rest)): key for i, key in enumerate(results.keys)}
    lengths = X.chunks[0] if hasattr(X, "numblocks") else (np.nan,) * len(results)
    chunks = (lengths, *((size,) for size in rest))
    return dask.array.Array({**results.graph, **aliases}, name, chunks, meta=empty)


def map_batch(
    batch: Batch,
    state: FittedState,
    function: BlockFunction,
    empty: NDArray[Any],
    working_memory: float,
) -> NDArray[Any]:
    """Apply a function to one partition, in blocks of the caller's working memory."""
    if not batch.table.n_rows:
        return empty
    with config_context(working_memory=working_memory):
        return map_table(state, batch.table, function, batch.y)
