import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, stats
from scipy.special import gammaln, rel_entr

from sklearn_compmodel.underfit import (
    overfit,
    predictiveness,
    predictiveness_profile,
    underfit_score,
)
from tests.underfit import oracle

pytestmark = pytest.mark.filterwarnings("error")

# Reference values under the G-test, from independent numerical searches.
SINGLE_LEVEL = [
    ([0.5, 0.5], [7, 3], 0.05, 0.668056),
    ([0.7, 0.3], [7, 3], 0.05, 0.818466),
    ([0.9, 0.1], [10, 0], 0.05, 0.9),
    ([0.3, 0.7], [300, 700], 0.5, 0.999771),
    ([0.5, 0.3, 0.2], [10, 6, 4], 0.05, 0.841003),
    ([0.2, 0.3, 0.5], [10, 6, 4], 0.5, 0.615502),
    ([0.6, 0.35, 0.05], [12, 8, 0], 0.05, 0.790472),
    ([0.9, 0.07, 0.03], [5, 0, 0], 0.2, 0.635682),
    ([0.4, 0.3, 0.2, 0.1], [40, 30, 20, 10], 0.05, 0.953606),
    ([0.25, 0.25, 0.25, 0.25], [9, 1, 5, 0], 0.1, 0.393803),
    ([0.05, 0.15, 0.3, 0.3, 0.2], [3, 9, 14, 20, 4], 0.01, 0.730971),
]
UNIFORM = [
    ([0.7, 0.3], [7, 3], 0.95159),
    ([0.5, 0.5], [7, 3], 0.81876),
    ([0.9, 0.1], [10, 0], 0.89901),
]

cases = st.integers(0, 2**32).map(np.random.default_rng).map(oracle.random_case)


@pytest.mark.parametrize(("model", "counts", "alpha", "expected"), SINGLE_LEVEL)
def test_reference_values_at_single_levels(model, counts, alpha, expected):
    score = underfit_score(model, counts, aggression=alpha)
    assert score == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(("model", "counts", "expected"), UNIFORM)
def test_reference_values_of_the_uniform_profile(model, counts, expected):
    assert underfit_score(model, counts) == pytest.approx(expected, abs=1e-4)


@settings(max_examples=40)
@given(cases, st.sampled_from([1e-4, 0.05, 0.5, 0.99]), st.booleans())
def test_the_supremum_matches_a_general_optimiser(case, alpha, is_profile):
    model, counts = case
    events = counts > 0 if is_profile else slice(None)
    limit = oracle.radius(alpha, counts.sum(), 1 if is_profile else len(counts) - 1)
    expected = oracle.worst_divergence(model[events], counts[events], limit)
    test = "profile" if is_profile else "g"
    score = underfit_score(model, counts, aggression=alpha, test=test)
    assert -np.log(score) == pytest.approx(expected, abs=1e-6)


def test_a_nearly_forbidden_event_takes_over_at_the_right_level():
    # Its curve dips sharply, so a search on the grid alone would notice it too late.
    model, counts = np.array([0.999, 0.001, 1e-300]), np.array([5e5, 5e5, 0])
    gifts = np.r_[0, np.geomspace(1e-9, 1e-4, 2000)]
    for alpha in np.geomspace(1e-9, 1e-3, 30) ** 2:
        left = oracle.radius(alpha, 1e6, 2) + np.log1p(-gifts)
        tilt, gift = np.sqrt(-np.expm1(-2 * left[left > 0])), gifts[left > 0]
        halves = np.outer([-1, 1], tilt) / 2 + 0.5
        sources = np.vstack([halves * (1 - gift), gift]).T
        expected = rel_entr(sources, model).sum(axis=1).max()
        score = underfit_score(model, counts, aggression=alpha)
        assert -np.log(score) == pytest.approx(expected, abs=1e-6)


def test_many_events_at_the_empirical_model_single_out_one():
    k, limit = 1000, oracle.radius(0.05, 5000, 999)
    heavy = np.linspace(1 / k, 0.5, 500_000)
    light = (1 - heavy) / (k - 1)
    reached = -(np.log(k * heavy) + (k - 1) * np.log(k * light)) / k
    divergence = rel_entr(heavy, 1 / k) + (k - 1) * rel_entr(light, 1 / k)
    score = underfit_score(np.full(k, 1 / k), np.full(k, 5), aggression=0.05)
    assert -np.log(score) == pytest.approx(np.interp(limit, reached, divergence))


@settings(max_examples=25)
@given(cases)
def test_the_score_rises_with_alpha_between_its_two_ends(case):
    model, counts = case
    levels = [0, 1e-9, 0.01, 0.3, 0.9, 1]
    scores = [underfit_score(model, counts, aggression=level) for level in levels]
    assert (np.diff(scores) > -1e-8).all()
    assert scores[0] == pytest.approx(model.min())
    assert scores[-1] == pytest.approx(predictiveness(model, counts / counts.sum()))


def test_a_forbidden_event_scores_zero_where_it_may_occur():
    assert underfit_score([1, 0], [9, 1]) == 0
    assert underfit_score([1, 0], [9, 0]) == 0
    assert underfit_score([1, 0], [9, 0], test="profile") == pytest.approx(1)
    assert underfit_score([1, 0], [9, 0], aggression=1) == pytest.approx(1)
    assert underfit_score([1], [9]) == pytest.approx(1)


def test_theorem_1_the_multinomial_coefficient_grows_with_the_entropy():
    p, n = np.array([0.5, 0.3, 0.2]), 1e8
    root = np.exp((gammaln(n + 1) - gammaln(n * p + 1).sum()) / n)
    assert root == pytest.approx(np.prod(p**-p), rel=1e-6)
    model = np.array([0.2, 0.2, 0.6])
    assert predictiveness(model, p) == pytest.approx(root * np.prod(model**p), rel=1e-6)


def test_predictiveness_is_the_limit_of_its_definition():
    model, source, n = [0.2, 0.2, 0.6], [0.5, 0.3, 0.2], 10**6
    samples = np.random.default_rng(0).multinomial(n, source, 200)
    mean = np.exp(stats.multinomial.logpmf(samples, n, model) / n).mean()
    assert predictiveness(model, source) == pytest.approx(mean, rel=1e-3)


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), max_size=4))
def test_predictiveness_is_one_only_if_equal_and_zero_only_if_forbidden(pairs):
    model, source = np.array([(1, 1), *pairs]).T
    model, source = model / model.sum(), source / source.sum()
    value = predictiveness(model, source)
    assert (value > 1 - 1e-12) == np.allclose(model, source)
    assert (value == 0) == ((model == 0) & (source > 0)).any()


def test_overfit_is_a_difference_of_predictiveness():
    expected = 1 - np.sqrt(0.7 / 0.5 * 0.3 / 0.5)
    assert overfit([0.7, 0.3], [7, 3], [0.5, 0.5]) == pytest.approx(expected)
    assert overfit([0.5, 0.5], [7, 3], [0.5, 0.5]) < 0


@pytest.mark.parametrize("distribution", [stats.beta(2, 5), stats.uniform(0.1, 0.3)])
def test_a_continuous_profile_is_integrated(distribution):
    def at(alpha):
        return underfit_score([0.5, 0.5], [7, 3], aggression=alpha)

    expected, _ = integrate.fixed_quad(
        np.vectorize(lambda alpha: at(alpha) * distribution.pdf(alpha)),
        *distribution.support(),
        n=25,
    )
    assert at(distribution) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    "profile",
    [{0.1: 1, 0.5: 3, 0.9: 0}, stats.rv_discrete(values=([0.1, 0.5], [0.25, 0.75]))()],
)
def test_a_discrete_profile_is_a_weighted_mean(profile):
    low, high, mixed = (
        underfit_score([0.5, 0.5], [7, 3], aggression=a) for a in (0.1, 0.5, profile)
    )
    assert mixed == pytest.approx(0.25 * low + 0.75 * high)


@pytest.mark.parametrize("test", ["g", "profile"])
@pytest.mark.parametrize("aggression", ["uniform", 0.05, stats.beta(2, 2)])
def test_a_fine_list_of_models_approaches_all_distributions(test, aggression):
    grid = np.linspace(0, 1, 20_001)
    case = {"model": [0.6, 0.4], "counts": [7, 3], "aggression": aggression}
    listed = underfit_score(**case, test=test, models=np.c_[grid, 1 - grid])
    assert listed == pytest.approx(underfit_score(**case, test=test), abs=2e-4)


def test_the_exact_test_steps_at_each_p_value():
    model, counts, models = [0.6, 0.4], [7, 3], [[0.5, 0.5], [0.2, 0.8]]
    near, far = (stats.binomtest(7, 10, source[0]).pvalue for source in models)
    profile = predictiveness_profile(model, counts, models, 0, test="exact")
    assert profile == pytest.approx([predictiveness(model, p) for p in models])
    expected = far * profile[1] + (near - far) * profile[0] + (1 - near)
    listed = {"test": "exact", "models": models}
    assert underfit_score(model, counts, **listed) == pytest.approx(expected)
    at_level = underfit_score(model, counts, aggression=0.05, **listed)
    assert at_level == pytest.approx(profile[0])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model": [0.5, 0.6]}, "model must sum to 1"),
        ({"model": [1.5, -0.5]}, "model must be finite"),
        ({"model": [1.0]}, "same 2 events"),
        ({"counts": [0, 0]}, "at least one observation"),
        ({"counts": [np.nan, 1]}, "counts must be finite"),
        ({"counts": ["a", "b"]}, "counts must be a vector"),
        ({"models": [0.5, 0.5]}, "models must be a list"),
        ({"test": "exact"}, "list of models"),
        ({"test": "t"}, "test must be"),
        *(
            ({"aggression": bad}, "aggression")
            for bad in (
                *("flat", None, True, 1.5, np.nan, [0.1]),
                *({}, {0.5: -1}, {0.5: 0}, {2: 1}, {0.5: np.inf}),
                *(stats.norm(), stats.beta, stats.beta(-1, 1), stats.beta([1, 2], 1)),
            )
        ),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        underfit_score(**{"model": [0.5, 0.5], "counts": [7, 3], **change})
