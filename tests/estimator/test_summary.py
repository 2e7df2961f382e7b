import re

import pytest

from sklearn_compmodel import BudgetWarning, CompositionalModelEstimator
from tests.estimator.samples import FEATURES, survey


def test_summary_accounts_for_every_bit():
    estimator = CompositionalModelEstimator(max_bits_ratio=0.05).fit(*survey())
    text = estimator.summary()
    rows = re.findall(r"^ +\d+ +(\d+) +(\d+)  (.*)$", text, re.MULTILINE)
    header = re.search(r"(\d+)  \(header\)", text)[1]
    bases, bits, names = zip(*rows, strict=True)
    assert tuple(map(int, bases)) == estimator.bases_
    assert names == tuple(map(", ".join, estimator.cover_))
    assert sum(map(int, bits)) + int(header) == estimator.model_bits_
    assert f"{estimator.model_bits_} bits against {estimator.data_bits_:,} bits" in text
    assert "Stopped: budget" in text
    assert "sex: 2 values ('f', 'm')" in text


def test_summary_names_uniform_variables():
    with pytest.warns(BudgetWarning):
        estimator = CompositionalModelEstimator(max_bits_ratio=1e-4).fit(survey()[0])
    assert f"in no marginal: {', '.join(FEATURES)}\n" in estimator.summary()


def test_summary_takes_names_for_an_array():
    X, y = survey()
    named = CompositionalModelEstimator().fit(X, y)
    unnamed = CompositionalModelEstimator().fit(X.to_numpy(), y)
    assert unnamed.summary(feature_names=X.columns) == named.summary()
    with pytest.raises(ValueError, match="feature_names has 2 names"):
        unnamed.summary(feature_names=["a", "b"])


def test_summary_claims_no_search_for_a_given_cover():
    X, _ = survey()
    assert "no further step" in CompositionalModelEstimator().fit(X).summary()
    given = CompositionalModelEstimator(cover=[("V1", "T1")]).fit(X)
    assert "Stopped: converged (no step was taken" in given.summary()
