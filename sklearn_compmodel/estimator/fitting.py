"""The story of a fit: input to rows, rows to a model, the model into the estimator."""

from dataclasses import replace
from math import prod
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
from ..search.gaps import learn_with_gaps
from ..search.streams import Stream
from .inputs import header_of
from .parameters import (
    Configured,
    check_parameters,
    column_settings,
    n_threads,
    search_settings,
)
from .progress import Progress
from .state import FittedState, install

_MANY_RECORDS = 50
_SPARSE = 1000


class Training(NamedTuple):
    """The input of a fit, as the search sees it."""

    domain: Domain
    layout: columns.Layout
    rows: Rows
    supervised: bool
    has_feature_names: bool
    totals: WeightTotals | None = None


def fit_table(estimator: Configured, X: Any, y: Any, sample_weight: Any) -> None:
    """Fit the estimator afresh. Only the last step changes it."""
    check_parameters(estimator)
    progress = Progress(estimator, "fit", X, y)
    training = read_training(estimator, X, y, sample_weight)
    settings = search_settings(estimator, training.domain, training.supervised)
    stream = learn_stream(training.rows, settings, progress)
    conclude(estimator, training, replace(stream, totals=training.totals), progress)


def read_training(
    estimator: Configured, X: Any, y: Any, sample_weight: Any
) -> Training:
    """Turn the arguments of `fit` into a domain and rows."""
    if columns.is_dask(X):
        from .. import partitioned

        has_names = _has_feature_names(X)
        batches = partitioned.read_batches(X, y, sample_weight)
        coded = partitioned.fit_batches(
            batches, column_settings(estimator), numeric_target=is_regressor(estimator)
        )
        if sample_weight is not None:
            _warn_unless_frequencies(coded.rows)
        return Training(*coded, y is not None, has_names)
    return as_training(estimator, X, y, fit_columns(estimator, X, y, sample_weight))


def fit_columns(
    estimator: Configured, X: Any, y: Any, sample_weight: Any, classes: Any = None
) -> columns.Fitted:
    """Decide the states of a table in memory, and encode it."""
    settings = column_settings(estimator)
    table = columns.read_table(X)
    weights = columns.read_weights(sample_weight, table.n_rows)
    fitted = columns.fit_columns(
        table, y, weights, settings, classes, numeric_target=is_regressor(estimator)
    )
    return fitted._replace(totals=totals_of(sample_weight, table.n_rows))


def as_training(
    estimator: Configured, X: Any, y: Any, fitted: columns.Fitted
) -> Training:
    """Hand encoded rows over to the counting layer."""
    has_names = _has_feature_names(X)
    rows = LocalRows(
        fitted.codes,
        fitted.domain.sizes,
        fitted.weights.values,
        fitted.weights.unit,
        n_threads(estimator),
    )
    if fitted.weights.values is not None:
        _warn_unless_frequencies(rows)
    return Training(
        fitted.domain, fitted.layout, rows, y is not None, has_names, fitted.totals
    )


def _warn_unless_frequencies(rows: Rows) -> None:
    """Warn of whole weights that say how many people a respondent stands for."""
    if rows.unit != 1:
        return
    counts, n_records_with = rows.multiplicities()
    n_records = int(n_records_with.sum())
    # A tally that leaves most possible records out has met many just once or twice.
    if (
        n_records >= _MANY_RECORDS
        and 100 * n_records_with[counts <= 2].sum() < n_records
        and prod(rows.sizes) > _SPARSE * n_records
    ):
        warn(
            "sample_weight holds whole numbers, which count as repeats of a row, but "
            "next to none is small, as many would be in a frequency table of these "
            "columns. If they are survey weights, divide them by their mean, or the "
            "model will overfit."
        )


def _has_feature_names(X: Any) -> bool:
    # A stand-in takes scikit-learn's attributes, in case the fit fails later on.
    stand_in = BaseEstimator()
    validate_data(stand_in, header_of(X), skip_check_array=True)
    return hasattr(stand_in, "feature_names_in_")


def learn_stream(rows: Rows, settings: search.Settings, progress: Progress) -> Stream:
    """Search for a model of the rows, and keep what more rows would be added to."""
    learn = learn_with_gaps if rows.has_gaps.any() else search.learn
    learned = learn(rows, settings, progress.on_step)
    return Stream(learned, settings, rows.has_gaps, int(np.dot(*rows.multiplicities())))


def conclude(
    estimator: Configured, training: Training, stream: Stream, progress: Progress
) -> None:
    """Put the learned model in the estimator."""
    learned = stream.learned
    state = FittedState(
        model=CompositionalModel.from_marginals(learned.marginals, training.domain),
        layout=training.layout,
        supervised=training.supervised,
        has_feature_names=training.has_feature_names,
        n_samples_seen=stream.n_seen,
        data_bits=learned.data_bits,
        max_bits_ratio=stream.settings.max_bits_ratio,
        stop_reason=learned.stop_reason,
        history=learned.history,
        stream=stream,
    )
    features = columns_of(training.domain)[: state.n_features]
    # No budget would help a table that says nothing.
    if (
        message := columns.why_blank(features, state.n_samples_seen)
        or learned.shortfall
    ):
        warn(message, BudgetWarning if learned.shortfall else UserWarning)
    install(estimator, state)
    progress.finish(state, estimator.max_bits_ratio * state.data_bits)
