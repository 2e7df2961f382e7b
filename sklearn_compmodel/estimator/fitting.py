"""The story of a fit: input to rows, rows to a model, the model into the estimator."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, is_regressor
from sklearn.utils.validation import validate_data

from .. import columns, search
from ..columns.encoding import columns_of
from ..columns.weights import WeightTotals, totals_of
from ..domain import Domain
from ..exceptions import BudgetWarning, warn
from ..model import CompositionalModel
from ..rows import LocalRows, Rows
from ..rows.blas import one_blas_thread
from ..search.budget import bits_of
from ..search.gaps import learn_with_gaps
from .class_weights import weigh_classes
from .inputs import header_of
from .parameters import (
    Configured,
    check_parameters,
    column_settings,
    fingerprint,
    n_threads,
    search_settings,
)
from .progress import Progress
from .reservoir import Stream
from .state import FittedState, install


class Training(NamedTuple):
    """The input of a fit, as the search sees it."""

    domain: Domain
    layout: columns.Layout
    rows: Rows
    supervised: bool
    has_feature_names: bool
    totals: WeightTotals | None = None
    keeps_weak_links: bool = False


def fit_table(estimator: Configured, X: Any, y: Any, sample_weight: Any) -> None:
    """Fit the estimator afresh. Only the last step changes it."""
    check_parameters(estimator)
    progress = Progress(estimator, "fit", X, y)
    training = read_training(estimator, X, y, sample_weight)
    state = learn_state(estimator, training, bits_of(training.rows), progress)
    if training.totals:
        state = replace(state, stream=Stream(training.totals, fingerprint(estimator)))
    conclude(estimator, state, progress)


def read_training(
    estimator: Configured, X: Any, y: Any, sample_weight: Any
) -> Training:
    """Turn the arguments of `fit` into a domain and rows."""
    if columns.is_dask(X):
        from .. import partitioned

        has_names = has_feature_names(X)
        batches = partitioned.read_batches(X, y, sample_weight)
        coded = partitioned.fit_batches(
            batches, column_settings(estimator), numeric_target=is_regressor(estimator)
        )
        return Training(*coded, y is not None, has_names)
    table = columns.read_table(X)
    weights = columns.read_weights(sample_weight, table.n_rows)
    fitted = fit_columns(estimator, table, y, weights)
    training = training_of(estimator, fitted, y is not None, has_feature_names(X))
    return training._replace(totals=totals_of(sample_weight, table.n_rows))


def fit_columns(
    estimator: Configured,
    table: columns.InputTable,
    y: Any,
    weights: columns.Weights,
    classes: Any = None,
) -> columns.Fitted:
    """Decide the states of a table in memory, and encode it."""
    settings = column_settings(estimator)
    return columns.fit_columns(
        table, y, weights, settings, classes, numeric_target=is_regressor(estimator)
    )


def training_of(
    estimator: Configured, fitted: columns.Fitted, supervised: bool, has_names: bool
) -> Training:
    """Return the input of a fit in memory."""
    rows = as_rows(estimator, fitted)
    return Training(fitted.domain, fitted.layout, rows, supervised, has_names)


def as_rows(
    estimator: Configured, fitted: columns.Fitted, some: Any = slice(None)
) -> LocalRows:
    """Hand encoded rows over to the counting layer."""
    values = fitted.weights.values
    return LocalRows(
        fitted.codes[some],
        fitted.domain.sizes,
        None if values is None else values[some],
        fitted.weights.unit,
        n_threads(estimator),
    )


def has_feature_names(X: Any) -> bool:
    """Tell whether scikit-learn takes the columns of X for named."""
    # A stand-in takes scikit-learn's attributes, in case the fit fails later on.
    stand_in = BaseEstimator()
    validate_data(stand_in, header_of(X), skip_check_array=True)
    return hasattr(stand_in, "feature_names_in_")


def learn_state(
    estimator: Configured, training: Training, data_bits: int, progress: Progress
) -> FittedState:
    """Search for a model of the rows, within the budget that `data_bits` sets."""
    domain, rows = training.domain, training.rows
    settings = search_settings(estimator, domain, training.supervised)
    settings = replace(settings, keeps_weak_links=training.keeps_weak_links)
    n_rows = int(np.dot(*rows.multiplicities()))
    class_weight = getattr(estimator, "class_weight", None)
    if training.supervised and class_weight is not None:
        rows = weigh_classes(rows, domain.variables[-1], class_weight)
    learn = learn_with_gaps if rows.has_gaps.any() else search.learn
    # BLAS's threads would change the last digits of sums, and so the model. On a busy
    # machine they also wait for each other ten times as long as they work.
    with one_blas_thread():
        learned = learn(rows, settings, progress.on_step, data_bits)
    state = FittedState(
        model=CompositionalModel.from_marginals(learned.factors, domain),
        layout=training.layout,
        supervised=training.supervised,
        has_feature_names=training.has_feature_names,
        n_samples_seen=n_rows,
        data_bits=data_bits,
        max_bits_ratio=settings.max_bits_ratio,
        stop_reason=learned.stop_reason,
        history=learned.history,
        summed_out=frozenset(rows.has_gaps.nonzero()[0].tolist()),
    )
    features = columns_of(domain)[: state.n_features]
    # No budget would help a table that says nothing.
    if message := columns.why_blank(features, n_rows) or learned.shortfall:
        warn(message, BudgetWarning if learned.shortfall else UserWarning)
    return state


def conclude(estimator: Configured, state: FittedState, progress: Progress) -> None:
    """Put the outcome of a fit in the estimator."""
    install(estimator, state)
    progress.finish(state, estimator.max_bits_ratio * state.data_bits)
