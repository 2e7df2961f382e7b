"""Read the fitted model on users' rows, one block of rows at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import get_config
from sklearn.base import BaseEstimator

from .. import columns
from ..columns import with_target
from ..columns.diagnostics import warn_of_strange_rows
from ..columns.encoding import columns_of
from ..domain import UNSEEN
from .inputs import checked_batches, checked_table
from .state import FittedState, fitted_state

# Room for a few float64 temporaries for each variable and class of a row.
_BYTES_PER_CELL = 32

BlockFunction = Callable[[FittedState, NDArray[Any]], NDArray[Any]]


@dataclass(frozen=True)
class OfValues:
    """A block function that also gets each row's `columns.log_within`."""

    function: Callable[[FittedState, NDArray[Any], Any], NDArray[Any]]

    def __call__(
        self, state: FittedState, codes: NDArray[Any], log_within: Any = 0.0
    ) -> NDArray[Any]:
        """Return the function's result."""
        return self.function(state, codes, log_within)


def map_blocks(
    estimator: BaseEstimator, X: Any, function: BlockFunction, y: Any = None
) -> NDArray[Any]:
    """Stack `function(state, codes)` over blocks that fit in `working_memory`.

    The codes are those of X, followed by those of y if it is given. For a Dask
    collection the result is a lazy Dask array.
    """
    state = fitted_state(estimator)
    if not columns.is_dask(X):
        return map_table(state, checked_table(estimator, X, state), function, y)
    from ..partitioned import Parts, map_to_array

    batches = checked_batches(estimator, X, y, None)
    assert isinstance(batches, Parts)
    if y is not None:
        state.require_target()
    # One made-up row tells the shape and the dtype of the result.
    row = np.zeros((1, state.n_features + (y is not None)), np.int8)
    task = partial(_map_batch, state.for_workers(), function, working_memory())
    return map_to_array(X, batches, task, function(state, row)[:0])


def working_memory() -> float:
    """Return scikit-learn's setting, which Dask's workers must be told."""
    return get_config()["working_memory"]


def _map_batch(
    state: FittedState, function: BlockFunction, memory: float, batch: columns.Batch
) -> NDArray[Any]:
    return map_table(state, batch.table, function, batch.y, memory=memory)


def map_table(
    state: FittedState,
    table: columns.InputTable,
    function: BlockFunction,
    y: Any,
    *,
    memory: float | None = None,
) -> NDArray[Any]:
    """Do the work of `map_blocks` on a table in memory."""
    result = np.empty(0)
    for rows, codes in coded_blocks(state, table, y, memory=memory):
        if isinstance(function, OfValues):
            block = table.rows(rows.start, rows.stop)
            logs = columns.log_within(block, state.model.domain, state.novelty_cost)
            part = function(state, codes, logs)
        else:
            part = function(state, codes)
        if len(part) == table.n_rows:
            return part
        if rows.start == 0:
            result = np.empty((table.n_rows, *part.shape[1:]), part.dtype)
        result[rows] = part
    return result


def coded_blocks(
    state: FittedState,
    table: columns.InputTable,
    y: Any = None,
    *,
    memory: float | None = None,
    expects_gaps: bool = False,
) -> Iterator[tuple[slice, NDArray[Any]]]:
    """Yield as many rows at a time as `working_memory` allows, with their codes.

    It warns of rows unlike those at fit; of their blanks, unless it `expects_gaps`.
    """
    domain = state.model.domain
    target = None if y is None else _target_codes(state, y, table.n_rows)
    row_bytes = _BYTES_PER_CELL * (len(domain) + domain.sizes[-1])
    step = max(1, int((memory or working_memory()) * 2**20 // row_bytes))
    for start in range(0, max(table.n_rows, 1), step):
        rows = slice(start, min(start + step, table.n_rows))
        codes = columns.encode(table.rows(rows.start, rows.stop), domain)
        warn_of_strange_rows(codes, columns_of(domain), expects_gaps)
        yield rows, codes if target is None else with_target(codes, target[rows])


def _target_codes(state: FittedState, y: Any, n_rows: int) -> NDArray[Any]:
    state.require_target()
    codes = columns.encode_target(y, state.model.domain)
    if len(codes) != n_rows:
        raise ValueError(f"X has {n_rows} rows, but y has {len(codes)}.")
    return codes


def log_posterior(state: FittedState, codes: NDArray[Any]) -> NDArray[np.float64]:
    """Return log P(class | features), with a column for each class."""
    state.require_target()
    return state.model.log_posterior(codes, state.n_features)


def posterior(state: FittedState, codes: NDArray[Any]) -> NDArray[np.float64]:
    """Return P(class | features), with a column for each class."""
    return np.exp(log_posterior(state, codes))


def best_class(
    classes: NDArray[Any], state: FittedState, codes: NDArray[Any]
) -> NDArray[Any]:
    """Return each row's most probable class."""
    # Not the argmax of the logarithms: those can differ where probabilities tie.
    return classes[posterior(state, codes).argmax(axis=1)]


def novelty(state: FittedState, codes: NDArray[Any]) -> NDArray[np.float64]:
    """Return the nats that each row pays for its values unseen at fit."""
    return state.novelty_cost * (codes == UNSEEN).sum(axis=1, dtype=np.uint16)


def log_density(state: FittedState, codes: NDArray[Any]) -> NDArray[np.float64]:
    """Return each row's log-probability. An absent target is summed out."""
    if codes.shape[1] == len(state.model.domain):
        return state.model.log_probability(codes) - novelty(state, codes)
    # P(x) = P(x, y) / P(y | x) for any y, and complete rows are the fast ones.
    first_class = with_target(codes, np.zeros(len(codes), np.int8))
    return log_density(state, first_class) - log_posterior(state, codes)[:, 0]


def _log_recorded(state: FittedState, codes: NDArray[Any], log_within: Any) -> Any:
    return log_density(state, codes) + log_within


log_recorded = OfValues(_log_recorded)
"""The log-probability of each row as recorded: of its states, and values in them."""
