"""Refit on random halves of the rows, which stray from the whole as it does from truth.

Resampling with replacement has the same variance, but a search takes the copies of a
row for evidence, and finds links that are not there.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .. import columns
from ..hashing import content_keys
from ..rows import distinct_records
from ..search.budget import bits_of
from .fitting import (
    Training,
    as_rows,
    fit_columns,
    has_feature_names,
    learn_state,
    training_of,
)
from .parameters import Configured, check_parameters
from .progress import Progress
from .state import FittedState


class Halves(NamedTuple):
    """A coded table, whose halves are all fitted on its states and within its budget.

    Its `records` are in an order that the order of the rows does not change.
    """

    training: Training
    records: columns.Fitted
    data_bits: int

    @classmethod
    def of(cls, estimator: Configured, X: Any, y: Any, sample_weight: Any) -> "Halves":
        """Read the arguments of `fit`."""
        check_parameters(estimator)
        if columns.is_dask(X):
            raise TypeError(
                "Resampling needs X in memory. Pass X.compute(), or a sample of it."
            )
        table = columns.read_table(X)
        weights = columns.read_weights(sample_weight, table.n_rows)
        fitted = fit_columns(estimator, table, y, weights)
        training = training_of(estimator, fitted, y is not None, has_feature_names(X))
        return cls(training, _in_order(fitted), bits_of(training.rows))

    def learn_whole(self, estimator: Configured) -> FittedState:
        """Fit all the rows, as `fit` does."""
        unreported = Progress(None, "fit", None, None)
        return learn_state(estimator, self.training, self.data_bits, unreported)

    def learn_half(
        self, estimator: Configured, seed: int, keeps_weak_links: bool = False
    ) -> FittedState:
        """Fit the half that a seed picks."""
        weights, unit = self.records.weights
        assert weights is not None
        rng = np.random.default_rng(seed)
        # A whole weight counts rows, each of which is in or out by itself.
        if unit == 1:
            kept = rng.binomial(weights, 0.5)
        else:
            kept = weights * rng.integers(2, size=len(weights))
        kept = kept if kept.any() else weights
        half = self.records._replace(weights=columns.Weights(kept, unit))
        training = self.training._replace(
            rows=as_rows(estimator, half, kept > 0), keeps_weak_links=keeps_weak_links
        )
        state = self._replace(training=training).learn_whole(estimator)
        with_gaps = self.training.rows.has_gaps.nonzero()[0].tolist()
        return replace(state, summed_out=frozenset(with_gaps))


def _in_order(fitted: columns.Fitted) -> columns.Fitted:
    codes, (weights, unit) = fitted.codes, fitted.weights
    if unit == 1:
        radices = [size + 1 for size in fitted.domain.sizes]
        firsts, weights = distinct_records(codes, radices, weights)
        codes = codes[firsts]
    assert weights is not None
    order = np.lexsort([weights, content_keys(codes)])
    return fitted._replace(
        codes=np.asfortranarray(codes[order]),
        weights=columns.Weights(weights[order], unit),
    )
