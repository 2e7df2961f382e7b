import pickle
import tracemalloc
from collections import Counter
from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import config_context
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from sklearn_compmodel import (
    CompositionalModelEstimator,
    log_likelihood_scorer,
    make_underfit_scorer,
)
from sklearn_compmodel.underfit import underfit_score
from tests.underfit import oracle

IRIS = load_iris(return_X_y=True)
SCORERS = [make_underfit_scorer(), log_likelihood_scorer]


def answers(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    a = rng.integers(0, 2, n_rows)
    b = a + (rng.random(n_rows) < 0.2)
    return pd.DataFrame({"a": np.array(["n", "y"])[a], "b": np.array([*"pqr"])[b]})


def frame(*rows):
    return pd.DataFrame(rows, columns=["a", "b"])


def fit(X, y=None, **parameters):
    return CompositionalModelEstimator(aggression=0.1, **parameters).fit(X, y)


def expected_density_score(probabilities, counts, n_columns):
    limit = oracle.radius(0.1, sum(counts))
    return np.exp(-oracle.worst_divergence(probabilities, counts, limit) / n_columns)


def test_the_class_score_is_the_worst_geometric_mean_over_rows():
    train, test = answers(300), answers(7, seed=1)
    test.loc[0, "b"] = "a new class"
    classifier = fit(train[["a"]], train["b"])
    is_true = test["b"].to_numpy()[:, None] == classifier.classes_
    chosen = (classifier.predict_proba(test[["a"]]) * is_true).sum(axis=1)
    chosen[0] = 1 / 301
    worst = oracle.worst_loss(-np.log(chosen), np.ones(7), oracle.radius(0.1, 7))
    assert classifier.score(test[["a"]], test["b"]) == pytest.approx(np.exp(-worst))


def test_the_density_score_is_a_worst_case_over_distinct_records():
    model, test = fit(answers(300)), answers(40, seed=1)
    counts = Counter(test.itertuples(index=False))
    probabilities = np.exp(model.score_samples(frame(*counts)))
    expected = expected_density_score(probabilities, list(counts.values()), 2)
    assert model.score(test) == pytest.approx(expected)


@pytest.mark.parametrize("kind", [np.array, pd.DataFrame, pl.DataFrame])
def test_a_bin_is_split_over_its_scored_values(kind):
    model = fit(kind(np.linspace(-1, 3, 200)[:, None]), n_bins=2)
    test = np.array([[0.0], [-0.0], [0.1], [0.2], [2.5], [2.5], [np.nan]])
    low, high = model.model_.query(0).probabilities
    probabilities = np.r_[np.array([low / 3, low / 3, low / 3, high]) * 6 / 7, 1 / 7]
    expected = expected_density_score(probabilities, [2, 1, 1, 2, 1], 1)
    assert model.score(kind(test)) == pytest.approx(expected)


def test_a_pooled_state_is_split_over_its_scored_values():
    model = fit(
        [["common"]] * 60 + [[f"rare {i}"] for i in range(40)], max_categories=2
    )
    common, pooled = np.exp(model.score_samples([["common"], ["rare 0"]]))
    expected = expected_density_score([common, pooled / 2, pooled / 2], [3, 1, 2], 1)
    test = [["common"]] * 3 + [["rare 1"], ["new"], ["new"]]
    assert model.score(test) == pytest.approx(expected)


def test_unseen_values_are_events_of_their_own_and_gaps_keep_their_share():
    model = fit(answers(300))
    test = frame(("n", "p"), ("n", "new"), ("n", "newer"), ("y", None), (None, "q"))
    counts, shares = [4, 1, 1, 3, 1], np.array([0.6, 0.6, 0.6, 0.3, 0.1])
    probabilities = np.exp(model.score_samples(test)) * shares
    expected = expected_density_score(probabilities, counts, 2)
    assert model.score(test, sample_weight=counts) == pytest.approx(expected)


@pytest.mark.filterwarnings("ignore:The bit budget")
def test_gap_patterns_are_told_apart_in_wide_tables():
    model = fit(np.zeros((50, 70)))
    test = np.where(np.tri(70), np.nan, 0)
    uniform = underfit_score([1 / 70] * 70, [1] * 70, aggression=0.1, test="profile")
    assert model.score(test) == pytest.approx(uniform ** (1 / 70))


@pytest.mark.filterwarnings("ignore:The bit budget")
def test_many_unseen_values_do_not_add_up_to_more_than_one():
    model = fit([["a"], ["b"], ["a"]])
    uniform = underfit_score([0.01] * 100, [1] * 100, aggression=0.1, test="profile")
    assert model.score([[f"new {i}"] for i in range(100)]) == pytest.approx(uniform)


def test_a_wide_table_does_not_underflow():
    X = np.random.default_rng(0).integers(0, 2, (120, 1200))
    assert fit(X[:60], max_marginal_size=1).score(X[60:]) == pytest.approx(
        0.5, abs=0.02
    )


@pytest.mark.parametrize("scorer", [*SCORERS, make_underfit_scorer(test="g")])
@pytest.mark.parametrize("supervised", [False, True])
def test_whole_weights_are_repeated_rows_and_others_relative(scorer, supervised):
    X, y = IRIS
    model = fit(X, y if supervised else None)
    weights = np.random.default_rng(0).integers(0, 4, len(X))
    repeated = scorer(model, X.repeat(weights, axis=0), y.repeat(weights))
    assert scorer(model, X, y, sample_weight=weights) == pytest.approx(repeated)
    relative = scorer(model, X, y, sample_weight=np.full(len(X), 0.01))
    assert relative == pytest.approx(scorer(model, X, y))


def test_the_g_test_ranges_over_the_joint_table():
    train, test = answers(300), answers(40, seed=1)
    cells = frame(*product("ny", "pqr"))
    observed = Counter(test.itertuples(index=False))
    counts = [observed[cell] for cell in cells.itertuples(index=False)]
    limit = oracle.radius(0.1, 40, 5)
    scorer = make_underfit_scorer(aggression=0.1, test="g")

    model = fit(train)
    worst = oracle.worst_divergence(np.exp(model.score_samples(cells)), counts, limit)
    assert scorer(model, test) == pytest.approx(np.exp(-worst / 2))

    classifier = fit(train[["a"]], train["b"])
    losses = -classifier.predict_log_proba(pd.DataFrame({"a": ["n", "y"]})).ravel()
    worst = oracle.worst_loss(losses, counts, limit)
    assert scorer(classifier, test[["a"]], test["b"]) == pytest.approx(np.exp(-worst))


@pytest.mark.parametrize(
    "classifier",
    [
        GaussianNB(),
        DecisionTreeClassifier(random_state=0),
        CompositionalModelEstimator(),
    ],
)
def test_any_classifier_is_scored_on_its_log_loss(classifier):
    X, y = IRIS[0], np.array(["c", "a", "b"])[IRIS[1]]
    classifier.fit(X[::3], y[::3])
    weights = np.arange(len(X)) % 3
    loss = log_loss(y, classifier.predict_proba(X), sample_weight=weights)
    assert log_likelihood_scorer(classifier, X, y, weights) == pytest.approx(-loss)
    boldest = make_underfit_scorer(aggression=1)(classifier, X, y, weights)
    assert boldest == pytest.approx(np.exp(-loss))
    assert 0 < make_underfit_scorer()(classifier, X, y, weights) < boldest


@pytest.mark.parametrize("supervised", [False, True])
def test_scorers_look_through_pipelines_and_searches(supervised):
    X, y = IRIS[0], IRIS[1] if supervised else None
    steps = FunctionTransformer(np.negative), "passthrough"
    pipeline = make_pipeline(*steps, CompositionalModelEstimator())
    search = GridSearchCV(pipeline, {}, cv=2).fit(X, y)
    scorer = pickle.loads(pickle.dumps(make_underfit_scorer()))
    assert scorer(search, X, y) == search.score(X, y)


def test_the_log_likelihood_of_a_density_model_is_the_mean_of_its_rows():
    model, test = fit(answers(300)), answers(40, seed=1)
    expected = model.score_samples(test).mean()
    assert log_likelihood_scorer(model, test) == pytest.approx(expected)


@pytest.mark.parametrize("routing", [False, True])
def test_weights_reach_the_scorers_of_a_search(routing):
    X, y = IRIS
    weights, train, test = 1 + np.arange(150) % 5, *np.arange(150).reshape(-1, 2).T
    scorers = dict(zip("ul", pickle.loads(pickle.dumps(SCORERS)), strict=True))
    with config_context(enable_metadata_routing=routing):
        classifier = GaussianNB()
        if routing:
            classifier.set_fit_request(sample_weight=True)
        search = GridSearchCV(
            classifier, {}, scoring=scorers, cv=[(train, test)], refit=False
        ).fit(X, y, sample_weight=weights)
    classifier.fit(X[train], y[train], weights[train])
    for name, scorer in scorers.items():
        expected = scorer(classifier, X[test], y[test], weights[test])
        assert search.cv_results_[f"mean_test_{name}"] == pytest.approx([expected])


def test_a_scorer_can_decline_weights():
    with config_context(enable_metadata_routing=True):
        scorer = make_underfit_scorer().set_score_request(sample_weight=False)
        classifier = GaussianNB().set_fit_request(sample_weight=True)
        runs = [
            cross_validate(classifier, *IRIS, scoring=scorer, params=params)
            for params in ({"sample_weight": np.full(150, 9)}, {})
        ]
    assert runs[0]["test_score"] == pytest.approx(runs[1]["test_score"])


def test_what_cannot_be_scored_is_refused_clearly():
    X, y = IRIS
    g_scorer, foreign = make_underfit_scorer(test="g"), GaussianNB().fit(X, y)
    wide = np.eye(30)
    for call, message in [
        (lambda: make_underfit_scorer(test="exact"), "'profile' or 'g'"),
        (lambda: make_underfit_scorer(aggression=2), "aggression"),
        (lambda: fit(X, y).score(X), "needs y"),
        (lambda: fit(X, y).score(X, np.where(y, y, np.nan)), "gap"),
        (lambda: fit(X).score(X, sample_weight=-np.ones(150)), "sample_weight"),
        (lambda: log_likelihood_scorer(LinearSVC().fit(X, y), X, y), "predict_proba"),
        (lambda: log_likelihood_scorer(foreign, X, y.astype(str)), "string and number"),
        (lambda: log_likelihood_scorer(foreign, X, y[:5]), "y has 5"),
        (lambda: g_scorer(foreign, X, y), "joint table"),
        (lambda: g_scorer(fit(wide), wide), "1,048,576"),
        (lambda: g_scorer(fit(answers(50)), frame(("n", "new"))), "'b' holds a gap"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    for unfitted in (CompositionalModelEstimator(), LogisticRegression()):
        with pytest.raises(NotFittedError):
            log_likelihood_scorer(unfitted, X, y)


@pytest.mark.parametrize("scorer", SCORERS)
@pytest.mark.parametrize("supervised", [False, True])
def test_blocks_do_not_change_a_score(scorer, supervised):
    rng = np.random.default_rng(0)
    X = answers(600).assign(amount=rng.normal(size=600).round(1))
    y = X.pop("a") if supervised else None
    estimator = CompositionalModelEstimator().fit(X, y)
    X.loc[::7, "b"], X.loc[400::9, "b"], X.loc[500::11, "b"] = None, "new", "newer"
    weights = rng.integers(3, size=600) * (np.arange(600) > 100)
    whole = scorer(estimator, X, y, sample_weight=weights)
    with config_context(working_memory=0.005):
        in_blocks = scorer(estimator, X, y, sample_weight=weights)
    assert in_blocks == pytest.approx(whole, rel=1e-6)


@pytest.mark.parametrize("supervised", [False, True])
def test_a_score_takes_a_few_numbers_a_row_however_many_columns(supervised):
    X = np.random.default_rng(0).normal(size=(20_000, 200)).astype(np.float32)
    y = X[:, 0] > 0 if supervised else None
    estimator = CompositionalModelEstimator().fit(X[:300], y if y is None else y[:300])
    with config_context(working_memory=4):
        tracemalloc.start()
        estimator.score(X, y)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 4 * 2**20 < X.nbytes / 3
