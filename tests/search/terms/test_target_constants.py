"""Each constant of a target's search, on a synthetic table where its reason holds."""

from collections import Counter
from functools import cache
from itertools import product

import numpy as np
import pytest
from scipy.special import softmax

from sklearn_compmodel import CompositionalModelEstimator, CompositionalRegressor
from sklearn_compmodel.factors import Design
from sklearn_compmodel.rows.sample import Sample
from sklearn_compmodel.search import refining
from sklearn_compmodel.search.terms import (
    target,
    target_folds,
    target_growth,
    target_inputs,
    target_rows,
)

N_NEW = 1500


def binary(X, log_odds):
    return X, np.outer(log_odds, [0, 1])


def noise(rng):
    return binary(rng.normal(size=(N_NEW + 100, 30)), np.zeros(N_NEW + 100))


def slopes(rng):
    X = rng.normal(size=(N_NEW + 400, 8))
    return binary(X, X[:, :4].sum(axis=1) * 0.6)


def faint(rng):
    X = rng.random((N_NEW + 400, 40)) < 0.5
    return binary(X, (X - 0.5) @ rng.choice([-0.4, 0.4], 40))


def separable(rng):
    X = rng.random((N_NEW + 150, 9)) < 0.5
    return binary(X, 16 * (X.sum(axis=1) - 4.5))


def rules(rng):
    on = (X := rng.integers(0, 3, (N_NEW + 1200, 8))) == 0
    holds = on[:, :3].all(axis=1) | (~on[:, 3] & on[:, 4:7].all(axis=1))
    return binary(X.astype(str), np.where(holds, 9, -9))


def lines(rng):
    on = (X := rng.integers(0, 2, (N_NEW + 600, 12))) == 0
    holds = on.reshape(-1, 3, 4).all(axis=1).any(axis=1)
    return binary(X, np.where(holds, 9, -9))


def corner(rng):
    X = rng.integers(0, 30, (N_NEW + 800, 4))
    return binary(X, np.where((X[:, 0] > 21) & (X[:, 1] < 12), 5, -5))


def hidden_corner(rng):
    X, logits = corner(rng)
    return np.hstack([X, rng.integers(0, 30, (len(X), 60))]), logits


def bends(rng):
    X = rng.normal(size=(N_NEW + 1000, 3))
    return binary(X, 2 * (X[:, 0] ** 2 - 1) * (X[:, 1] ** 2 - 1))


def shops(rng):
    X = rng.integers(0, 60, (N_NEW + 1000, 3))
    return binary(X.astype(str), rng.normal(size=60)[X[:, 0]])


def blobs(rng):
    centres = rng.normal(0, 2, (150, 5))
    X = centres[rng.integers(150, size=N_NEW + 600)]
    X += rng.normal(size=X.shape)
    return X, X @ centres.T - np.square(centres).sum(axis=1) / 2


def amounts(rng):
    X = rng.normal(size=(N_NEW + 200, 10))
    return X, X[:, :3].sum(axis=1)


def prices(rng):
    X = rng.normal(size=(N_NEW + 2500, 1)) + rng.normal(0, 0.05, (N_NEW + 2500, 4))
    grades = rng.integers(0, 7, (len(X), 3))
    return np.hstack([X, grades]), 1000 * np.exp(X[:, 0] + grades.sum(axis=1) * 0.1)


def measure(table, monkeypatch):
    """Return the error on new rows, the inputs kept, and the work that a fit took."""
    found = Counter()

    def counted(owner, name, key, size):
        method = getattr(owner, name)

        def call(*arguments):
            result = method(*arguments)
            found[key] += size(arguments, result)
            return result

        monkeypatch.setattr(owner, name, call)

    counted(Design, "forward", "work", lambda given, out: given[1].size * out.shape[1])
    counted(target_growth, "_best", "trials", lambda given, _: given[-1].size)
    counted(refining, "fit_target", "inputs", lambda _, terms: len(terms.inputs))
    # The features' own model does not bear on these predictions.
    monkeypatch.setattr(refining, "fit_density", lambda *_: [])
    for seed in range(2):
        X, truth = table(rng := np.random.default_rng(seed))
        old, new = slice(N_NEW, None), slice(N_NEW)
        if truth.ndim == 1:
            model = CompositionalRegressor().fit(X[old], rng.normal(truth[old]))
            found["error"] += np.square(model.predict(X[new]) - truth[new]).mean()
            continue
        y = (truth + rng.gumbel(size=truth.shape)).argmax(axis=1)
        model = CompositionalModelEstimator(max_bits_ratio=np.inf).fit(X[old], y[old])
        chances = softmax(truth[new, model.classes_], axis=1).clip(1e-12)
        lost = chances * (np.log(chances) - model.predict_log_proba(X[new]))
        found["error"] += lost.sum(axis=1).mean()
    return found


def measured(table, *switch):
    with pytest.MonkeyPatch.context() as monkeypatch:
        if switch:
            monkeypatch.setattr(*switch)
        return measure(table, monkeypatch)


by_default = cache(measured)

SWITCHES = [
    (target, "_WAVES", 22, amounts, "work"),
    (target, "_DAMPING", 0, amounts, "error"),
    (target, "_THRESHOLDS", target._THRESHOLDS[:3], rules, "error"),
    (target, "_FEW_PASSES", 20, blobs, "work"),
    (target, "_MANY_PASSES", 1, prices, "error"),
    (target, "_UPDATES", 1, amounts, "error"),
    (target, "_BETTER", 0, noise, "error"),
    (target, "_HOPELESS", np.inf, slopes, "work"),
    (target, "_SHARPNESS", np.ones(1), separable, "error"),
    (target_folds, "_FIRST_VARIANCE", 10, noise, "error"),
    (target_folds, "_POOLING", 1e-4, faint, "error"),
    (target_folds, "_LEAST_FREEDOM", 0, lines, "inputs"),
    (target_growth, "_STEMS", 9999, corner, "trials"),
    (target_growth, "_BATCH", 9999, corner, "work"),
    (target_growth, "_MOST_OUTPUTS", 9999, blobs, "trials"),
    (target_inputs, "_OWN_WAVES", 22, slopes, "inputs"),
    (target_inputs, "_DAMPING", 0.0, slopes, "error"),
    (target_inputs, "_SMOOTH_FACTORS", 1, bends, "error"),
    (target_inputs, "_COMMON_STATES", 9999, shops, "trials"),
    (target_inputs, "_CUTS", 0, corner, "error"),
    (target_inputs, "_MOST_FACTORS", 99999, hidden_corner, "trials"),
    (target_inputs, "_EXPLORATION", 1, hidden_corner, "error"),
]


@pytest.mark.parametrize(
    ("module", "name", "off", "table", "cost"), SWITCHES, ids=[s[1] for s in SWITCHES]
)
def test_switching_a_constant_off_costs_a_tenth(module, name, off, table, cost):
    assert measured(table, module, name, off)[cost] > 1.1 * by_default(table)[cost]


class StoppedError(Exception):
    pass


def first_call(monkeypatch, name, X, y):
    """Return the arguments of a fit's first call of something, and go no further."""

    def stop(*arguments):
        raise StoppedError(*arguments)

    monkeypatch.setattr(target, name, stop)
    with pytest.raises(StoppedError) as caught:
        CompositionalModelEstimator(max_bits_ratio=np.inf).fit(X, y)
    return caught.value.args


def random_table(n_rows, n_classes):
    X = np.random.default_rng(0).integers(0, 2, (n_rows, 24))
    return X, np.arange(n_rows) % n_classes


@pytest.mark.parametrize(("n_rows", "n_classes"), [(80_000, 2), (20_000, 4096)])
def test_memory_is_bounded(monkeypatch, n_rows, n_classes):
    sample, *_ = first_call(monkeypatch, "weigh", *random_table(n_rows, n_classes))
    assert len(sample.codes) == min(2**16, 2**26 // n_classes)


@pytest.mark.parametrize(
    ("n_rows", "n_folds", "held_share"), [(400, 4, 0.25), (40_000, 1, 0.1)]
)
def test_short_tables_get_more_folds(monkeypatch, n_rows, n_folds, held_share):
    _, [folds], _ = first_call(monkeypatch, "Solver", *random_table(n_rows, 2))
    held = (folds.weights == 0).mean(axis=1)
    assert held == pytest.approx([held_share] * n_folds, abs=0.01)


def test_the_search_sees_a_bounded_number_of_classes(monkeypatch):
    _, [folds], _ = first_call(monkeypatch, "Solver", *random_table(3000, 1000))
    assert folds.n_outputs < 300
    assert folds.weights.shape[1] == 3 * folds.n_outputs


def test_classes_that_the_search_never_saw_are_learned():
    found = measured(blobs, target, "_SEARCHED_CLASSES", 75)
    assert found["error"] < 1.2 * by_default(blobs)["error"]


def admitted(coefficients):
    """Return one fold with an admitted input for each coefficient."""
    folds = target_folds.Folds.constant(1, 1, np.ones((1, 1), np.float32))
    folds = folds.extended(target_inputs.alone(range(len(coefficients))), -1, 1, 1)
    folds.coefficients[0, 0, 1:] = coefficients
    return folds


def test_a_rule_without_exceptions_keeps_a_bounded_prior():
    folds = admitted([5]).reweighted(np.full((1, 2), 1e-9), 1)
    assert folds.variances[0, 1] < 20


def test_strong_effects_are_shrunk_by_less_than_weak_ones():
    effects = np.array([0.3, 3])
    variances = admitted(effects).reweighted(np.full((1, 3), 100), 1).variances[0, 1:]
    weak, strong = effects / variances
    assert strong < 0.8 * weak


def test_a_product_just_below_the_threshold_gets_a_trial(monkeypatch):
    X, y = random_table(200, 2)
    _, _, features, *_ = first_call(monkeypatch, "grown", X, y)
    stems, factors = target_inputs.alone([0, 2]), np.array([4, 6])
    scores = np.array([[0.2, 0.9], [0.5, 0.1]])
    [(tried, _)] = target_growth._best(features, stems, factors, scores)
    assert tried[:2] == (6, 0)


def weights_of(features, repeats):
    codes = np.column_stack([features, np.zeros(len(features), int)]).astype(np.int8)
    sample = Sample(codes, np.array(repeats, float), np.ones(len(codes)))
    return target_rows.weigh(sample, np.zeros(1), by_class=True).weights


def test_a_few_records_are_frequencies_however_they_agree():
    features = np.arange(10)[:, None].repeat(5, axis=1)
    assert weights_of(features, [100] * 10) == pytest.approx(100)


def test_repeats_that_chance_explains_count_in_full():
    features = np.array(list(product(range(4), repeat=3)))
    repeats = np.where(features.sum(axis=1) % 2, 1, 30)
    repeats[features.sum(axis=1) % 4 == 1] = 30
    assert weights_of(features, repeats) == pytest.approx(repeats)


def test_one_popular_record_does_not_discount_the_others():
    features = np.random.default_rng(0).integers(0, 9, (200, 12))
    assert weights_of(features, [200] + [1] * 199)[1:].min() > 0.9
