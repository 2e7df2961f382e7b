"""The learner of a target's terms, on synthetic tables whose truth is known."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, logit
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.utils.class_weight import compute_sample_weight

from sklearn_compmodel import CompositionalModelEstimator as Estimator
from sklearn_compmodel import CompositionalRegressor


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def draw(log_odds, rng):
    return rng.logistic(size=len(log_odds)) < np.asarray(log_odds)


def regret(X, log_odds, n_rows, rng, **settings):
    """Fit the first rows, and return the divergence from the truth in the others."""
    model = Estimator(**settings).fit(X[:n_rows], draw(log_odds[:n_rows], rng))
    truth = expit(np.outer(log_odds[n_rows:], [-1, 1]))
    return (truth * np.log(truth / model.predict_proba(X[n_rows:]))).sum(axis=1).mean()


def with_target(model):
    return [set(entry) - {"y"} for entry in model.cover_ if "y" in entry]


def labels(rng, n_rows, n_columns, n_states):
    return pd.DataFrame(rng.integers(0, n_states, (n_rows, n_columns))).astype(str)


class TestShapes:
    def test_rules_of_three_and_four_labels_are_found(self, rng):
        X = labels(rng, 4000, 8, 3)
        on = (X == "0").to_numpy()
        holds = on[:, :3].all(axis=1) | (~on[:, 3] & on[:, 4:7].all(axis=1))
        assert regret(X, np.where(holds, 9.0, -9.0), 2000, rng) < 0.015

    def test_a_corner_of_two_scales_is_sharp(self, rng):
        X = rng.integers(0, 30, (4000, 6))
        holds = (X[:, 0] > 21) & (X[:, 1] < 12)
        assert regret(X, np.where(holds, 4.0, -4.0), 2000, rng) < 0.02

    def test_smooth_interactions_are_found(self, rng):
        X = rng.normal(size=(4000, 6))
        log_odds = 2 * X[:, 0] * X[:, 1] + X[:, 2] ** 2 - 1
        assert regret(X, log_odds, 2000, rng) < 0.025

    def test_a_number_that_is_a_code_gets_an_effect_a_state(self, rng):
        X = rng.integers(0, 150, (9000, 1))
        assert regret(X, rng.normal(0, 1.5, 150)[X[:, 0]], 6000, rng) < 0.02

    def test_many_faint_features_add_up(self, rng):
        X = rng.random((3000, 60)) < 0.5
        log_odds = (X - 0.5) @ rng.choice([-0.3, 0.3], 60)
        assert regret(X, log_odds, 1000, rng) < 0.035

    def test_risk_rises_through_thinly_filled_counts(self, rng):
        X = pd.DataFrame({"calls": rng.poisson(2, 3000), "age": rng.random(3000)})
        model = Estimator().fit(X, draw(0.7 * X.calls - 3, rng))
        new = pd.DataFrame({"calls": range(9), "age": 0.5})
        assert (np.diff(model.predict_proba(new)[:, 1]) > 0).all()

    def test_few_rows_in_each_of_many_classes_teach_much(self, rng):
        types = rng.random((40, 30)) < 0.5
        y = np.tile(np.arange(40), 24)
        X = types[y] ^ (rng.random((len(y), 30)) < 0.1)
        peer = LogisticRegression().fit(X[:160], y[:160])
        ours = Estimator().fit(X[:160], y[:160]).predict_proba(X[160:])
        assert (
            log_loss(y[160:], ours) < log_loss(y[160:], peer.predict_proba(X[160:])) / 2
        )

    def test_a_numeric_target_gets_its_mean_and_its_spread(self, rng):
        X = rng.uniform(-1, 1, (4000, 4))
        mean, spread = 3 * X[:, 0] + 3 * X[:, 1] * X[:, 2], np.exp(X[:, 3]) / 2
        y = rng.normal(mean, spread)
        model = CompositionalRegressor().fit(X[:2000], y[:2000])
        assert np.std(model.predict(X[2000:]) - mean[2000:]) < 0.4
        low, high = model.predict_quantiles(X[2000:], [0.05, 0.95]).T
        covered = np.diff(norm.cdf([low, high], mean[2000:], spread[2000:]), axis=0)[0]
        assert 0.87 < covered.mean() < 0.94
        is_wide = X[2000:, 3] > 0
        assert (high - low)[is_wide].mean() > 1.3 * (high - low)[~is_wide].mean()


class TestNoise:
    def test_noise_gives_no_confidence(self, rng):
        tables = rng.normal(size=(6, 400, 50))
        assert np.mean([regret(X, np.zeros(400), 100, rng) for X in tables]) < 0.04

    def test_interactions_cost_an_additive_table_nothing(self):
        regrets = []
        for seed, size in product(range(4), [None, 2]):
            rng = np.random.default_rng(seed)
            X = rng.integers(0, 4, (1400, 10))
            log_odds = (X[:, :4] - 1.5).sum(axis=1) / 2
            regrets.append(regret(X, log_odds, 400, rng, max_marginal_size=size))
        assert np.mean(regrets[::2]) < np.mean(regrets[1::2]) + 0.003

    @pytest.mark.filterwarnings("ignore:Blanks are far commoner")
    def test_a_gap_seen_twice_gets_the_mean_effect(self, rng):
        job = rng.choice(4, 3000, p=[0.85, 0.05, 0.05, 0.05])
        X = pd.DataFrame({"job": job.astype(str), "age": rng.normal(size=3000)})
        log_odds = np.where(job > 0, 2.0, -1.0) + X.age
        y = draw(log_odds, rng)
        X.loc[np.flatnonzero(y)[:2], "job"] = None
        blanked = Estimator().fit(X, y).predict_proba(X.assign(job=None))[:, 1]
        assert logit(blanked).mean() == pytest.approx(log_odds.mean(), abs=0.15)


class TestWeights:
    @pytest.fixture
    def rare(self, rng):
        X = rng.normal(size=(2000, 8))
        y = draw(X[:, 0] + X[:, 1] / 2 - 3.5, rng)
        new = rng.normal(size=(2000, 8))
        return X, y, new, draw(new[:, 0] + new[:, 1] / 2 - 3.5, rng)

    @pytest.mark.parametrize("kind", ["relative", "whole", "resampled"])
    def test_balancing_moves_the_intercept_and_keeps_the_ranking(self, rare, kind, rng):
        X, y, new, truth = rare
        weights = {
            "relative": compute_sample_weight("balanced", y),
            "whole": np.where(y, 20, 1),
            "resampled": np.where(y, 1 + rng.poisson(19, len(y)), 1),
        }[kind]
        plain, weighted = (
            logit(Estimator().fit(X, y, w).predict_proba(new)[:, 1])
            for w in (None, weights)
        )
        shift = np.log(weights[y].mean() / weights[~y].mean())
        assert np.mean(weighted - plain) == pytest.approx(shift, abs=0.3)
        assert roc_auc_score(truth, weighted) > roc_auc_score(truth, plain) - 0.015

    @pytest.mark.filterwarnings("ignore:sample_weight holds whole")
    def test_uneven_weights_are_not_memorised(self, rng):
        X, y = rng.normal(size=(600, 10)), rng.random(600) < 0.5
        model = Estimator().fit(X, y, np.ceil(rng.lognormal(3, 0.7, 600)))
        assert model.predict_proba(rng.normal(size=(500, 10)))[:, 1].std() < 0.08

    def test_whole_weights_equal_repeated_rows(self, rare):
        X, y, new, _ = (part[:300] for part in rare)
        counts = np.where(y, 5, 1)
        repeated = Estimator().fit(X.repeat(counts, axis=0), y.repeat(counts))
        weighted = Estimator().fit(X, y, counts)
        assert_array_equal(weighted.predict_proba(new), repeated.predict_proba(new))

    @pytest.mark.parametrize("n_states", [2, 4])
    def test_a_table_of_frequencies_counts_in_full(self, rng, n_states):
        cells = np.array(list(product(range(n_states), repeat=3))).astype(str)
        risks = rng.uniform(0.1, 0.9, len(cells))
        counts = np.rint(2000 * np.append(1 - risks, risks))
        y = np.repeat([0, 1], len(cells))
        model = Estimator().fit(np.vstack([cells, cells]), y, counts)
        assert_allclose(model.predict_proba(cells)[:, 1], risks, atol=0.03)


class TestSettings:
    @pytest.fixture
    def table(self, rng):
        X = pd.DataFrame(rng.random((1000, 4)) < 0.5, columns=list("abcd"))
        y = draw(5 * ((X.a ^ X.b) & X.c) - 2, rng)
        return X.assign(same=True), pd.Series(y, name="y")

    @pytest.mark.parametrize("size", [1, 2, 3, 4])
    def test_terms_keep_to_the_largest_size(self, table, size):
        model = Estimator(max_marginal_size=size).fit(*table)
        assert max(map(len, model.cover_)) == size

    def test_forbidden_pairs_share_no_term(self, table):
        terms = with_target(Estimator(forbidden=[("b", "a"), ("y", "c")]).fit(*table))
        assert not any("c" in term or {"a", "b"} <= term for term in terms)
        terms = with_target(Estimator(forbidden=[("a", "c")]).fit(*table))
        assert any({"a", "b"} <= term for term in terms)
        assert not any({"a", "c"} <= term for term in terms)

    @pytest.mark.filterwarnings("ignore::sklearn_compmodel.BudgetWarning")
    @pytest.mark.parametrize("settings", [{}, {"base": 4}, {"max_bits_ratio": 0.5}])
    def test_a_required_feature_stays_though_it_tells_nothing(self, table, settings):
        model = Estimator(required=[("d", "y"), ("y", "same")], **settings).fit(*table)
        assert {"d"} in with_target(model)
        assert {"same"} in with_target(model)

    def test_a_required_feature_stays_with_one_class(self, table):
        X, y = table
        model = Estimator(required=[("d", "y")]).fit(X, y & False)
        assert {"d"} in with_target(model)
        assert not model.predict(X).any()
