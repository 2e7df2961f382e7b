from itertools import product

import numpy as np
import pytest
from scipy import stats

from sklearn_compmodel.underfit import information, p_value, predictiveness_profile


def test_the_asymptotic_tests_match_scipy():
    counts, model = np.array([12, 5, 2, 1]), np.array([0.4, 0.3, 0.2, 0.1])
    for test, ddof in [("g", 0), ("profile", 2)]:
        expected = stats.power_divergence(counts, 20 * model, ddof, lambda_=0).pvalue
        assert p_value(counts, model, test=test) == pytest.approx(expected)


def test_the_profile_test_keeps_to_the_observed_events():
    assert p_value([5, 5, 0], [0.5, 0.5, 0], test="profile") == 1
    assert p_value([5, 5, 0], [0.45, 0.45, 0.1], test="profile") == 0


@pytest.mark.parametrize(
    "model", [[0.25] * 4, [0.5, 0.3, 0.15, 0.05], [0.5, 0, 0.25, 0.25]]
)
@pytest.mark.parametrize("counts", [[4, 0, 1, 1], [0, 0, 0, 6], [1, 2, 2, 1]])
def test_the_exact_test_matches_enumeration(model, counts):
    outcomes = [c for c in product(range(7), repeat=4) if sum(c) == 6]
    masses = stats.multinomial.pmf(outcomes, 6, model)
    observed = stats.multinomial.pmf(counts, 6, model)
    expected = masses[masses <= observed * (1 + 1e-9)].sum()
    assert p_value(counts, model, test="exact") == pytest.approx(expected)


def test_the_exact_test_matches_the_binomial_test_on_many_rows():
    expected = stats.binomtest(30_200, 100_000, 0.3).pvalue
    value = p_value([30_200, 69_800], [0.3, 0.7], test="exact")
    assert value == pytest.approx(expected)


@pytest.mark.parametrize(
    ("counts", "message"),
    [([1.5, 2], "whole-number"), ([1e18, 1], "test='g'"), ([50] * 20, "test='g'")],
)
def test_the_exact_test_refuses_what_it_cannot_list(counts, message):
    with pytest.raises(ValueError, match=message):
        p_value(counts, np.full(len(counts), 1 / len(counts)), test="exact")


@pytest.mark.parametrize("test", ["g", "profile", "exact"])
def test_models_are_either_information_or_candidates(test):
    models = np.random.default_rng(0).dirichlet([2, 2, 2], 40)
    counts = [6, 3, 1]
    values = np.array([p_value(counts, model, test=test) for model in models])
    alpha = np.sort(values)[20]  # a p-value equal to the level is not rejected
    rejected = information(counts, models, alpha, test=test)
    np.testing.assert_array_equal(rejected, models[values < alpha])
    profile = predictiveness_profile(models[0], counts, models, alpha, test=test)
    expected = np.exp(-stats.entropy(models[values >= alpha], models[0], axis=1))
    assert profile == pytest.approx(expected)


def test_alpha_must_be_a_level():
    with pytest.raises(ValueError, match="alpha"):
        information([1, 1], [[0.5, 0.5]], 5)
