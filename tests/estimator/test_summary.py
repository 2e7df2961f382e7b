import re

import numpy as np
import pytest

from sklearn_compmodel import BudgetWarning, CompositionalModelEstimator
from tests.estimator.samples import FEATURES, survey


def test_summary_accounts_for_every_bit():
    estimator = CompositionalModelEstimator(max_bits_ratio=0.05).fit(*survey())
    text = estimator.summary()
    rows = re.findall(r"^ +(\d*) +([\d,]+) +(\d+)  (.*)$", text, re.MULTILINE)
    header, bits = re.search(r"(\d+)  \(header\)", text)[1], [row[2] for row in rows]
    tables = [(int(base.replace(",", "")), names) for n, base, _, names in rows if n]
    entries = zip(
        estimator.bases_, estimator.cover_, estimator.model_.entries, strict=True
    )
    assert tables == [(b, ", ".join(names)) for b, names, e in entries if not e.is_term]
    assert len(rows) > len(tables)
    assert f": {len(estimator.cover_) - len(tables)} terms on " in text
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


def test_summary_stays_short_with_many_terms_and_long_names():
    rng = np.random.default_rng(0)
    answers = rng.normal(size=(2000, 1)) + rng.normal(size=(2000, 40)) > 0
    names = [
        f"How much do you agree with what was said in statement {j}?" for j in range(40)
    ]
    estimator = CompositionalModelEstimator(max_marginal_size=2).fit(answers)
    text = estimator.summary(feature_names=names)
    assert len(estimator.cover_) > 600
    assert text.count("\n") < 4 * 40
    assert text.count(names[7]) == 1
    assert "[7] How much do you agre...atement 7?" in text
    assert max(map(len, text.splitlines())) < 240
