"""The losses of scored rows, and their summary."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import unique_labels

from ... import columns
from ..._typing import Floats
from ...columns.frames.table import as_array
from ...domain import GAP, UNSEEN
from ...underfit.summary import Losses
from ..inputs import checked_batches
from ..prediction import (
    BlockFunction,
    OfValues,
    log_density,
    log_posterior,
    map_table,
    working_memory,
)
from ..state import FittedState, fitted_state


def with_weight(
    values: NDArray[Any], weights: columns.Weights
) -> tuple[NDArray[Any], Floats]:
    """Return the values of the rows that have weight, and that weight in rows."""
    if weights.values is None:
        return values, np.ones(len(values))
    own = weights.values
    return values[own > 0], own[own > 0] / weights.unit


def _row_losses(state: FittedState, codes: NDArray[Any], log_within: Any) -> Floats:
    return -log_density(state, codes) - log_within


row_losses = OfValues(_row_losses)
"""-log P of whole rows, as recorded."""


def class_losses(state: FittedState, codes: NDArray[Any]) -> Floats:
    """Return -log P(class | features) of rows whose last code is the class."""
    target = codes[:, -1]
    if (target == GAP).any():
        raise ValueError("y holds a gap. Every scored row needs a class.")
    logs = log_posterior(state, codes[:, :-1])[np.arange(len(codes)), target.clip(0)]
    return np.where(target == UNSEEN, state.novelty_cost, -logs)


def foreign_class_losses(classifier: BaseEstimator, X: Any, y: Any) -> Floats:
    """Return the same for any classifier, clipped as scikit-learn's log loss is."""
    probabilities = np.asarray(classifier.predict_proba(X))
    labels = column_or_1d(as_array(y) if isinstance(y, list | tuple) else y)
    if len(labels) != len(probabilities):
        raise ValueError(f"X has {len(probabilities)} rows, but y has {len(labels)}.")
    unique_labels(labels, classifier.classes_)  # refuses gaps, and text for numbers
    is_true = labels[:, None] == classifier.classes_
    chosen = probabilities.sum(axis=1, where=is_true, dtype=np.float64)
    # The floor is that of the probabilities' own precision.
    floor = np.finfo(np.result_type(probabilities, 0.0)).eps
    return -np.log(chosen.clip(floor, 1))


def summarise_rows(
    estimator: BaseEstimator,
    X: Any,
    function: BlockFunction,
    y: Any,
    sample_weight: Any,
) -> Losses:
    """Return the summary of the loss that `function` gives each row."""
    batches = checked_batches(estimator, X, y, sample_weight)
    state = fitted_state(estimator).for_workers()
    parts = batches.map(_summarise_batch, state, function, working_memory())
    return parts.total_of_some(Losses.merge)


def _summarise_batch(
    batch: columns.Batch, state: FittedState, function: BlockFunction, memory: float
) -> Losses | None:
    table, weights = batch.table, batch.weights
    if not (table.n_rows and (weights.values is None or weights.values.any())):
        return None
    losses = map_table(state, table, function, batch.y, memory=memory)
    return Losses.of(*with_weight(losses, weights))
