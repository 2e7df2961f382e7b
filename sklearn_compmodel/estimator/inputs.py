"""Read X for a fitted estimator, as one table or as the partitions of one."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from .. import columns
from ..columns.frames.dicts import are_dicts, read_dicts
from ..columns.frames.matching import check_headers, check_zones
from .state import FittedState, fitted_state

if TYPE_CHECKING:
    from ..partitioned import Parts


@dataclass(frozen=True)
class OnePart:
    """What `Parts` is for Dask, for a table in memory: each step runs at once."""

    value: Any

    def __len__(self) -> int:
        return 1

    def map(self, function: Callable[..., Any], *args: Any) -> OnePart:
        """Apply `function(part, *args)`."""
        values = (arg.value if isinstance(arg, OnePart) else arg for arg in args)
        return OnePart(function(self.value, *values))

    def reduce(self, merge: Callable[[list[Any]], Any]) -> OnePart:
        """Merge the parts into one, which they are."""
        return self

    def total(self, merge: Callable[[list[Any]], Any]) -> Any:
        """Return the merger of all parts."""
        return self.value

    total_of_some = total


Partitions: TypeAlias = "OnePart | Parts"


def header_of(X: Any) -> Any:
    """Return X in a form from which scikit-learn can read its columns."""
    if not columns.is_dask(X):
        return X
    from ..partitioned import empty_like

    return empty_like(X)


def checked_table(
    estimator: BaseEstimator, X: Any, state: FittedState | None = None
) -> columns.InputTable:
    """Return X as a table, if it has the columns that were fitted.

    An estimator that wraps another passes that one's `state`.
    """
    state = state or fitted_state(estimator)
    names = state.model.domain.names[: state.n_features]
    if are_dicts(X):
        table = columns.read_table(read_dicts(X, state.layout.headers or names))
    else:
        table = columns.read_table(X)
        # On one row, scikit-learn's check costs more than the model.
        if not (state.has_feature_names and table.headers == names):
            validate_data(estimator, X, reset=False, skip_check_array=True)
            check_headers(table, state.layout)
    check_zones(table, state.layout, names)
    return table


def checked_batches(
    estimator: BaseEstimator, X: Any, y: Any, sample_weight: Any
) -> Partitions:
    """Return a `Batch` for each partition of X, if it has the fitted columns."""
    if not columns.is_dask(X):
        table = checked_table(estimator, X)
        weights = columns.read_weights(sample_weight, table.n_rows)
        return OnePart(columns.Batch(table, y, weights))
    from ..partitioned import read_batches

    state, header = fitted_state(estimator), header_of(X)
    validate_data(estimator, header, reset=False, skip_check_array=True)
    table = columns.read_table(header, allow_empty=True)
    check_headers(table, state.layout)
    check_zones(table, state.layout, state.model.domain.names)
    return read_batches(X, y, sample_weight)
