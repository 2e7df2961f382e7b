import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import approx_fprime
from scipy.special import log_softmax

from sklearn_compmodel.rows import LocalRows, count_tables
from sklearn_compmodel.search.classes import sums
from sklearn_compmodel.search.classes.evidence import Evidence
from sklearn_compmodel.tables import smooth_conditionals, without_parent
from tests.search.sources import learn_codes, share_a_marginal


def classify(rule, n_features, n_rows=2000, seed=0, **settings):
    """Learn a rule on binary features; return that with held-out log-probabilities."""
    rng = np.random.default_rng(seed)
    train, test = (
        np.column_stack(rule(rng.integers(0, 2, (n, n_features)), rng)).astype(np.int8)
        for n in (n_rows, 2000)
    )
    target = train.shape[1] - 1
    learned, model = learn_codes(train, (2,) * (target + 1), target=target, **settings)
    logs = model.log_posterior(test, target)
    return learned, logs[np.arange(len(test)), test[:, -1]]


def noisy(truth, rate, rng):
    return truth ^ (rng.random(truth.shape) < rate)


def test_losses_and_gradients_match_a_plain_computation():
    sizes = (2, 4, 5, 3)
    rng = np.random.default_rng(0)
    codes, weights = rng.integers(0, sizes, (80, 4), np.int8), rng.integers(1, 4, 80)
    rows = LocalRows(codes, sizes, weights)
    families = [(3, 0), (3, 0, 1), (1, 3, 2)]
    tables = count_tables(rows, families)
    smoothed = smooth_conditionals(tables, rows=tables)
    log_prior = np.log([0.2, 0.3, 0.5])
    evidence = Evidence(rows, log_prior, families, tables, smoothed)

    def plain_loss(exponents):
        scores = np.tile(log_prior, (80, 1))
        for family, counts, table, power in zip(
            families, tables, smoothed, exponents, strict=True
        ):
            plain = without_parent(table.probabilities, counts, family.index(3))
            logs = np.log(plain * (table.probabilities / plain) ** power)
            own = power * np.log(table.left_out / table.probabilities)
            for label in range(3):
                supposed = np.column_stack([codes[:, :3], np.full(80, label)])
                cell = tuple(supposed[:, family].T)
                scores[:, label] += log_softmax(logs, axis=-1)[cell]
                scores[:, label] += own[cell] * (codes[:, 3] == label)
        return -weights @ log_softmax(scores, axis=1)[np.arange(80), codes[:, 3]]

    exponents = np.array([0.4, 1.0, 1.7])
    loss, slopes = evidence.loss_and_slopes(exponents)
    assert loss == pytest.approx(plain_loss(exponents), rel=1e-5)
    assert_allclose(slopes, approx_fprime(exponents, plain_loss), atol=2e-3)


def test_an_exclusive_or_is_found_among_noise():
    learned, logs = classify(lambda X, rng: (X, X[:, 3] ^ X[:, 9]), 12, n_rows=300)
    assert share_a_marginal(learned, 3, 9, 12)
    assert logs.mean() > -0.02


def test_switches_that_tell_nothing_alone_become_parents():
    def multiplexer(X, _):
        return X, X[np.arange(len(X)), 3 + X[:, :3] @ [4, 2, 1]]

    assert classify(multiplexer, 11)[1].mean() > -0.05


@pytest.mark.parametrize(
    ("n_rows", "n_features"), [(60, 2000), (200, 1500), (200, 100), (1000, 300)]
)
def test_many_features_of_noise_give_no_confidence(n_rows, n_features):
    # Now and then a lucky feature gets through, so the mean over samples counts.
    runs = [
        classify(lambda X, _: (X[:, 1:], X[:, 0]), n_features, n_rows, seed)[1]
        for seed in range(4)
    ]
    assert np.mean(runs) > np.log(0.5) - 0.02


def test_many_faint_features_add_up():
    def rule(X, rng):
        return noisy(X[:, [0] * 600], 0.45, rng), X[:, 0]

    _, logs = classify(rule, 1, n_rows=300)
    assert logs.mean() > -0.3


@pytest.mark.parametrize("n_copies", [10, 30, 200])
def test_copies_of_a_feature_count_as_one(n_copies):
    def rule(X, rng):
        return noisy(X[:, [0] * n_copies], 0.01, rng), noisy(X[:, 0], 0.2, rng)

    _, logs = classify(rule, 1)
    assert logs.mean() > 0.8 * np.log(0.8) + 0.2 * np.log(0.2) - 0.02


def test_tuning_for_the_class_keeps_the_shares_of_features():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 3, (3000, 6))
    y = (X[:, 0] > 0) & (X[:, 1] > 0) & (X[:, 2:].sum(axis=1) > 3)
    codes = np.column_stack([X, y]).astype(np.int8)
    _, model = learn_codes(codes, (3,) * 6 + (2,), target=6)
    for j, column in enumerate(codes.T):
        shares = model.query([j]).probabilities
        assert_allclose(shares, np.bincount(column) / 3000, atol=0.08)


def test_features_that_do_not_help_keep_their_own_links():
    def rule(X, rng):
        echo = noisy(X[:, 1], 0.05, rng)
        return X, echo, noisy(X[:, 0], 0.1, rng)

    learned, _ = classify(rule, 2)
    assert share_a_marginal(learned, 0, 3)
    assert share_a_marginal(learned, 1, 2)
    assert not share_a_marginal(learned, 1, 3)
    assert not share_a_marginal(learned, 2, 3)


@pytest.mark.parametrize("base", [3, 10, 50])
def test_a_low_base_is_no_worse_than_guessing(base):
    def rule(X, rng):
        return X, (X[:, :3].all(axis=1) | X[:, 3:6].all(axis=1) | X[:, 6] & X[:, 7])

    _, logs = classify(rule, 9, base=base)
    assert logs.mean() > np.log(0.5) - 0.05


def test_tuning_on_a_share_of_the_records_ignores_row_order(monkeypatch):
    monkeypatch.setattr(sums, "_TUNING_RECORDS", 400)
    codes = np.random.default_rng(0).integers(0, 2, (3000, 15), np.int8)
    codes[:, 14] = codes[:, 0] & codes[:, 1] | codes[:, 2]
    first, second = (learn_codes(c, (2,) * 15, target=14) for c in (codes, codes[::-1]))
    assert first[1].to_bytes() == second[1].to_bytes()
    assert_array_equal(first[1].log_posterior(codes, 14).argmax(axis=1), codes[:, 14])
