"""Relative weights count for their effective number of rows."""

import numpy as np
import pytest

from sklearn_compmodel import CompositionalModelEstimator


@pytest.mark.parametrize("structure", ["tables", "general"])
@pytest.mark.parametrize("spread", [1.5, 2.0])
def test_noise_stays_unlinked_and_a_real_link_is_kept(structure, spread):
    rng = np.random.default_rng(0)
    X = rng.choice(list("abc"), (5000, 14))
    X[:, 1] = X[:, 0]
    weights = rng.lognormal(0, spread, len(X))
    fitted = CompositionalModelEstimator(structure=structure).fit(X, None, weights)
    links = {frozenset(names) for names in fitted.cover_ if len(names) > 1}
    assert links == {frozenset({"x0", "x1"})}
    assert max(fitted.bases_) == round(weights.sum() ** 2 / (weights @ weights))
    plain = CompositionalModelEstimator(structure=structure).fit(X)
    assert (fitted.n_samples_seen_, fitted.data_bits_) == (5000, plain.data_bits_)


def test_a_long_table_whose_weight_lies_in_a_few_rows_is_fitted_to_those():
    X = np.random.default_rng(0).integers(4, size=(34_000, 14))
    weights = np.r_[0.5, np.full(len(X) - 1, 1e-9)]
    fitted = CompositionalModelEstimator(structure="tables")
    scores = fitted.fit(X, sample_weight=weights).score_samples(X[:100])
    assert scores.argmax() == 0
