from itertools import permutations, product

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_selection import RFE, SelectFromModel

from sklearn_compmodel import CompositionalModelEstimator, CompositionalRegressor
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
    # Only a target that the budget left without a table has a rest, its intercept.
    assert_allclose(explanation.rest, explanation.rest[0] * (ratio < 1), atol=1e-9)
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


def logistic_rows(n_rows=6000):
    """The log-odds are 2a - b. The columns c and d say nothing."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(2, size=(n_rows, 4)), columns=list("cabd"))
    return X, np.where(rng.logistic(size=n_rows) < 2 * X.a - X.b, "yes", "no")


def test_shares_by_feature_are_the_true_effects():
    X, y = logistic_rows()
    why = CompositionalModelEstimator().fit(X, y).explain(X, by="feature", label="yes")
    assert why.names == list(X)
    assert (why.classes == ["yes", "no"]).all()
    assert_allclose(why.shares, (X - 0.5) * [0, 2, -1, 0], atol=0.15)
    assert_allclose(why.rest, 0.5, atol=0.15)


def test_shares_of_an_interaction_are_its_shapley_values():
    rng = np.random.default_rng(0)
    chances = np.array([0.2, 0.5, 0.8])
    X = 1 * (rng.random((20_000, 3)) < chances)
    y = rng.logistic(size=len(X)) < 3 * X.prod(axis=1) - X[:, 1]
    estimator = CompositionalModelEstimator().fit(X, y)
    grid = np.array(list(product([0, 1], repeat=3)))
    weights = np.where(grid, chances, 1 - chances).prod(axis=1)

    def mean_odds(row, known):
        rows = grid.copy()
        rows[:, known] = row[known]
        return weights @ np.diff(estimator.predict_log_proba(rows))[:, 0]

    expected = np.zeros(grid.shape)
    for (at, row), order in product(enumerate(grid), permutations(range(3))):
        steps = np.diff([mean_odds(row, list(order[:n])) for n in range(4)])
        expected[at, list(order)] += steps / 6
    found = estimator.explain(grid, by="feature", label=True).shares
    assert_allclose(found, expected, atol=0.08)


@pytest.mark.parametrize("by", ["cover", "feature"])
@pytest.mark.parametrize("structure", ["general", "tables"])
@pytest.mark.parametrize("ratio", RATIOS)
def test_a_fixed_class_stands_against_its_strongest_rival(by, structure, ratio):
    estimator = CompositionalModelEstimator(max_bits_ratio=ratio, structure=structure)
    X = awkward_rows()
    logs = estimator.fit(*survey()).predict_log_proba(X)
    why = estimator.explain(X, by=by, label=estimator.classes_[1])
    assert_allclose(why.total, logs[:, 1] - logs[:, [0, 2]].max(axis=1), atol=1e-9)


def test_a_surprise_by_feature_blames_the_rare_value():
    X = pd.DataFrame({"a": ["x", "y"] * 200, "b": ["rare"] + ["usual"] * 399})
    estimator = CompositionalModelEstimator().fit(X)
    why = estimator.explain(X[:2], by="feature")
    assert_allclose(why.total, -estimator.score_samples(X[:2]))
    assert_allclose(why.shares, [[np.log(2), np.log(400)], [np.log(2), 0]], atol=0.6)


@pytest.mark.parametrize("options", [{"by": "column"}, {"label": "maybe"}])
def test_bad_options_are_named(options):
    X, y = logistic_rows(200)
    with pytest.raises(ValueError, match=next(iter(options))):
        CompositionalModelEstimator().fit(X, y).explain(X, **options)


def test_importances_go_with_the_true_effects():
    X, y = logistic_rows()
    estimator = CompositionalModelEstimator().fit(X, y)
    assert_allclose(estimator.feature_importances_, [0, 2 / 3, 1 / 3, 0], atol=0.08)
    assert not hasattr(CompositionalModelEstimator(), "feature_importances_")
    assert not hasattr(estimator.fit(X), "feature_importances_")


@pytest.mark.parametrize("numeric", [False, True])
def test_selectors_keep_the_features_that_matter(numeric):
    X, y = logistic_rows(2000)
    estimator = CompositionalModelEstimator()
    if numeric:
        estimator = CompositionalRegressor()
        y = np.random.default_rng(1).normal(2 * X.a - X.b)
    for selector in (
        SelectFromModel(estimator, threshold=0.15),
        RFE(estimator, n_features_to_select=2),
    ):
        assert selector.fit(X, y).get_feature_names_out().tolist() == ["a", "b"]
