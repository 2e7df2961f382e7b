"""Read the fitted model on users' rows, one block of rows at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from .. import columns
from ..columns import with_target
from ..domain import UNSEEN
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


def checked_table(estimator: BaseEstimator, X: Any) -> columns.InputTable:
    """Return X as a table, if it has the columns that were fitted."""
    table = columns.read_table(X)
    # On one row, scikit-learn's check costs more than the model. Equal names pass it.
    if table.names != tuple(getattr(estimator, "feature_names_in_", ())):
        validate_data(estimator, X, reset=False, skip_check_array=True)
    return table


def map_blocks(
    estimator: BaseEstimator, X: Any, function: BlockFunction, y: Any = None
) -> NDArray[Any]:
    """Stack `function(state, codes)` over blocks that fit in `working_memory`.

    The codes are those of X, followed by those of y if it is given. For a Dask
    collection the result is a lazy Dask array.
    """
    if columns.is_dask(X):
        from .partitioned_prediction import map_partitions

        return map_partitions(estimator, X, function, y)
    return map_table(fitted_state(estimator), checked_table(estimator, X), function, y)


def map_table(
    state: FittedState, table: columns.InputTable, function: BlockFunction, y: Any
) -> NDArray[Any]:
    """Do the work of `map_blocks` on a table in memory."""
    result = np.empty(0)
    for rows, codes in coded_blocks(state, table, y):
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
    state: FittedState, table: columns.InputTable, y: Any = None
) -> Iterator[tuple[slice, NDArray[Any]]]:
    """Yield as many rows at a time as `working_memory` allows, with their codes."""
    domain = state.model.domain
    target = None if y is None else _target_codes(state, y, table.n_rows)
    row_bytes = _BYTES_PER_CELL * (len(domain) + domain.sizes[-1])
    step = max(1, int(get_config()["working_memory"] * 2**20 // row_bytes))
    for start in range(0, max(table.n_rows, 1), step):
        rows = slice(start, min(start + step, table.n_rows))
        codes = columns.encode(table.rows(rows.start, rows.stop), domain)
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
