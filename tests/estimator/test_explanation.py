import dask
import dask.dataframe as dd
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_compmodel import CompositionalModelEstimator
from tests.estimator.samples import survey

pytestmark = pytest.mark.filterwarnings("ignore::sklearn_compmodel.BudgetWarning")

RATIOS = [1e-4, 0.008, 1]


def awkward_rows():
    X, _ = survey(30)
    X.loc[::3, "V1"], X.loc[::4, "Q1"], X.loc[::5, "age"] = None, None, "unseen"
    return X


@pytest.mark.parametrize("ratio", RATIOS)
def test_shares_add_up_to_the_log_odds(ratio):
    estimator = CompositionalModelEstimator(max_bits_ratio=ratio).fit(*survey())
    X = awkward_rows()
    explanation = estimator.explain(X)
    ranked = np.sort(estimator.predict_log_proba(X), axis=1)
    assert explanation.shares.shape == (30, len(estimator.cover_))
    assert_allclose(explanation.total, ranked[:, -1] - ranked[:, -2], atol=1e-9)
    assert_allclose(explanation.rest, 0, atol=1e-9)
    assert_array_equal(explanation.classes[:, 0], estimator.predict(X))


@pytest.mark.parametrize("ratio", RATIOS)
def test_shares_add_up_to_the_surprise(ratio):
    estimator = CompositionalModelEstimator(max_bits_ratio=ratio).fit(survey()[0])
    explanation = estimator.explain(awkward_rows())
    assert_allclose(explanation.total, -estimator.score_samples(awkward_rows()))
    assert explanation.classes is None


def test_shares_of_naive_bayes_are_its_likelihood_ratios():
    X, y = survey()
    cover = [("V2", "V1"), ("V2", "Q2"), ("age", "sex")]
    estimator = CompositionalModelEstimator(cover=cover).fit(X, y)
    explanation = estimator.explain(X[:1])
    best, second = (
        estimator.model_.query("Q2", given={"V2": label}).probability({"Q2": X.Q2[0]})
        for label in explanation.classes[0]
    )
    assert explanation.cover[:3] == tuple(cover)
    assert_allclose(explanation.shares[0, 1], np.log(best / second))
    assert_allclose(explanation.shares[0, 2:], 0)


def test_novelty_is_the_rest():
    X, _ = survey()
    explanation = CompositionalModelEstimator().fit(X).explain(X[:2].assign(Q1="?"))
    assert_allclose(explanation.rest, np.log(601))


def test_one_class_has_no_odds():
    X, _ = survey()
    with pytest.raises(ValueError, match="only one class"):
        CompositionalModelEstimator().fit(X, [1] * len(X)).explain(X)


def test_an_explanation_of_dask_rows_is_lazy():
    X, y = survey()
    estimator = CompositionalModelEstimator().fit(X, y)
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("It was computed.")):
        lazy = estimator.explain(dd.from_pandas(X, npartitions=3))
    expected = estimator.explain(X)
    assert_array_equal(lazy.classes.compute(), expected.classes)
    for name in "shares", "rest", "total":
        assert_allclose(getattr(lazy, name).compute(), getattr(expected, name))
