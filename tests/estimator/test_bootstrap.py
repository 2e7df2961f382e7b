"""Intervals against known populations and against Wilson's. All data is synthetic."""

import pickle

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import binomtest

from sklearn_compmodel import (
    CompositionalModelEstimator,
    CompositionalRegressor,
    bootstrap,
)

N_GROUPS = 12


def groups(rng, chances, n_rows):
    group = rng.integers(len(chances), size=n_rows)
    says = rng.random(n_rows) < chances[group]
    return pd.DataFrame({"group": [f"g{g}" for g in group], "says": says})


def resampled(X, y=None, *, n_resamples=10, sample_weight=None, n_jobs=None, **params):
    return bootstrap(
        CompositionalModelEstimator(**params),
        X,
        y,
        n_resamples=n_resamples,
        sample_weight=sample_weight,
        n_jobs=n_jobs,
        random_state=0,
    )


def yes(result, given=None, **options):
    return np.array(result.interval("says", given, **options))[:, 1]


def wilson(says):
    return np.array(binomtest(says.sum(), len(says)).proportion_ci(method="wilson"))


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    X = groups(rng, np.array([0.2, 0.5, 0.8]), 900)
    return X.assign(age=rng.uniform(20, 80, 900).round(1))


@pytest.fixture(scope="module")
def result(table):
    return resampled(table)


@pytest.mark.parametrize("weighted", [False, True])
def test_intervals_cover_differences_that_the_model_shrinks_away(weighted):
    rng, holds = np.random.default_rng(0), []
    for _ in range(12):
        chances = rng.uniform(0.38, 0.62, N_GROUPS)
        X, weights = groups(rng, chances, 900), None
        if weighted:  # Those who say yes are reached half as often.
            X = X[~X.says | (rng.random(len(X)) < 0.5)]
            weights = (1 + X.says) * 0.7
        result = resampled(X, sample_weight=weights)
        for g, chance in enumerate(chances):
            low, high = yes(result, {"group": f"g{g}"})
            holds.append(low <= chance <= high)
    assert np.mean(holds) >= 0.9


def test_intervals_borrow_strength_where_groups_are_alike():
    X = groups(np.random.default_rng(0), np.full(N_GROUPS, 0.4), 480)
    result = resampled(X)
    ours = [np.ptp(yes(result, {"group": group})) for group in set(X.group)]
    direct = [np.ptp(wilson(rows.says)) for _, rows in X.groupby("group")]
    assert np.mean(ours) < 0.85 * np.mean(direct)


def test_a_well_filled_group_gets_about_the_direct_interval(table, result):
    direct = wilson(table.says[table.group == "g0"])
    assert_allclose(yes(result, {"group": "g0"}), direct, atol=0.015)
    direct = wilson(table.says[table.group != "g0"])
    assert_allclose(yes(result, {"group": {"g1", "g2"}}), direct, atol=0.015)


def test_a_wrong_model_gets_an_interval_from_its_answer_to_the_truth(table):
    low, high = yes(resampled(table, max_marginal_size=1), {"group": "g0"})
    assert low < 0.2 < 0.45 < high


def test_bounds_have_the_shape_of_the_query_and_hold_its_answer(result):
    query = ["age", "group"], {"age": slice(30, 47), "says": True}
    answer = result.estimator.model_.query(*query).probabilities
    low, high = result.interval(*query)
    assert low.shape == high.shape == answer.shape
    assert ((low >= 0) & (low <= answer) & (answer <= high) & (high <= 1)).all()
    assert not high[answer == 0].any()


def test_a_group_without_rows_gets_a_wider_interval_than_one_with_many(table):
    result = resampled(table[(table.group != "g0") | (table.age > 50)])
    empty, filled = (
        yes(result, {"group": "g0", "age": age}) for age in (25, slice(55, None))
    )
    assert np.ptp(filled) < np.ptp(empty) < 1


def test_more_confidence_is_wider(result):
    narrow, wide = yes(result, confidence=0.5), yes(result, confidence=0.99)
    assert wide[0] < narrow[0] < narrow[1] < wide[1]


def test_gaps_add_doubt_but_no_bias():
    rng = np.random.default_rng(0)
    X = groups(rng, np.array([0.2, 0.8]), 2000)
    is_hidden = (X.group == "g1") & (rng.random(2000) < 0.7)
    gapped = X.assign(says=X.says.astype("boolean").mask(is_hidden))
    low, high = yes(resampled(gapped, missing="marginalize"))
    assert gapped.says.mean() + 0.05 < low < X.says.mean() < high < 0.57
    assert high - low > np.ptp(wilson(X.says))


def test_real_links_are_stable_and_noise_is_not():
    rng = np.random.default_rng(0)
    X = rng.integers(4, size=(400, 12))
    X[:, 7] = np.where(rng.random(400) < 0.6, X[:, 2], X[:, 7])
    stability = resampled(X, n_resamples=20).link_stability()
    assert next(iter(stability.items())) == (("x2", "x7"), 1.0)
    # Resamples with copies link several pairs of noise each.
    assert sum(stability.values()) < 1.5


def test_faint_terms_of_a_dense_model_are_no_stable_links():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 10))
    X[:, :9] += rng.normal(size=(1000, 1))
    X[:, 9] += 2 * X[:, 0]
    result = resampled(X.round().clip(-4, 4), n_resamples=5)
    terms = {entry for entry in result.estimator.cover_ if "x9" in entry}
    stability = result.link_stability()
    assert len(terms) > 5
    stable = [pair for pair in stability if "x9" in pair and stability[pair] > 0.6]
    # Rounding x0 leaves x9 a little to learn from the trait's other columns.
    assert ("x0", "x9") in stable
    assert len(stable) <= 2


def test_counts_row_order_and_jobs_change_nothing(table):
    X = table[["group", "says"]]
    tally = X.value_counts().reset_index()
    expected = yes(resampled(X))
    with parallel_config("threading"):
        assert_array_equal(yes(resampled(X[::-1], n_jobs=2)), expected)
    assert_allclose(
        yes(resampled(tally[X.columns], sample_weight=tally["count"])), expected
    )


def test_relative_weights_have_no_scale_and_no_order(table):
    weights = np.random.default_rng(0).choice([0.5, 1.5], len(table))
    assert_allclose(
        yes(resampled(table, sample_weight=weights)),
        yes(resampled(table[::-1], sample_weight=weights[::-1] / 64)),
    )


def test_the_estimator_is_the_ordinary_fit_and_refits_share_its_states(table, result):
    fitted = CompositionalModelEstimator().fit(table)
    assert result.estimator.model_.to_bytes() == fitted.model_.to_bytes()
    assert all(model.domain == fitted.domain_ for model in result.models)
    assert_array_equal(yes(pickle.loads(pickle.dumps(result))), yes(result))


def test_class_weight_moves_the_interval_with_the_model(table):
    X, y = table[["group"]], table.says
    low, high = yes(resampled(X, y, class_weight={True: 4}), {"group": "g1"})
    assert 0.7 < low < 0.8 < high < 0.9


def test_a_regressor_is_resampled_and_left_unfitted(table):
    regressor = CompositionalRegressor()
    y = table.age + 100 * table.says
    result = bootstrap(regressor, table[["says"]], y, n_resamples=2)
    assert result.link_stability() == {("says", result.estimator.domain_.names[1]): 1.0}
    assert not hasattr(regressor, "model_")
    with pytest.raises(ValueError, match="requires y"):
        bootstrap(regressor, table)


def test_bad_arguments_are_named(table, result):
    with pytest.raises(TypeError, match="bootstrap takes"):
        bootstrap(result, table)
    with pytest.raises(ValueError, match="n_resamples"):
        resampled(table, n_resamples=1)
    with pytest.raises(ValueError, match="confidence"):
        yes(result, confidence=95)
    with pytest.raises(ValueError, match="no variable 'sais'"):
        result.interval("sais")
    with pytest.raises(TypeError, match="in memory"):
        resampled(pytest.importorskip("dask.array").zeros((9, 2)))
