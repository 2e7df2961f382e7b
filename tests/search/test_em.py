import numpy as np
import pytest
from numpy.testing import assert_allclose

from sklearn_compmodel import CompositionalModelEstimator, coding
from sklearn_compmodel.domain import GAP
from sklearn_compmodel.model import CompositionalModel
from sklearn_compmodel.rows import LocalRows
from sklearn_compmodel.search import Settings, gaps
from sklearn_compmodel.search.gaps import learn_with_gaps
from tests.model.oracle import make_domain


def chain(n_rows, n_variables, gap_share=0.0):
    """Return synthetic rows in which each column copies the last 70% of the time."""
    rng = np.random.default_rng(0)
    codes = rng.integers(3, size=(n_rows, n_variables)).astype(np.int8, order="F")
    for v in range(1, n_variables):
        copied = rng.random(n_rows) < 0.7
        codes[copied, v] = codes[copied, v - 1]
    codes[rng.random(codes.shape) < gap_share] = GAP
    return codes


def fit(codes, weights=None, unit=1, on_step=None, **settings):
    domain = make_domain([3] * codes.shape[1])
    rows = LocalRows(codes, domain.sizes, weights, unit)
    learned = learn_with_gaps(rows, Settings(domain.names, **settings), on_step)
    return learned, CompositionalModel.from_marginals(learned.factors, domain)


def links(model):
    pairs = ((v, c) for c, parents in enumerate(model.network.parents) for v in parents)
    return {tuple(sorted(pair)) for pair in pairs}


def test_a_chain_is_recovered_from_rows_that_all_have_gaps():
    codes = chain(3000, 6, gap_share=0.15)
    codes[np.arange(3000), np.arange(3000) % 6] = GAP
    steps = []
    learned, model = fit(codes, on_step=steps.append)
    assert links(model) >= {(v, v + 1) for v in range(5)}
    assert model.query(range(6)).mutual_information([0, 1], [3, 4, 5], given=2) < 0.02
    for v in range(5):
        assert model.query([v, v + 1]).probabilities.trace() == pytest.approx(
            0.8, abs=0.03
        )
    assert steps
    assert steps == list(learned.history[: len(steps)])


@pytest.mark.parametrize("cover", [None, ((0, 1),)])
def test_gaps_that_depend_on_a_known_column_leave_no_bias(cover):
    codes = chain(20000, 2)
    codes[(codes[:, 0] == 0) & (np.arange(20000) % 5 > 0), 1] = GAP
    known = codes[codes[:, 1] >= 0]
    counts = np.histogram2d(*known.T, bins=3)[0]
    first = np.bincount(codes[:, 0]) / len(codes)
    most_likely = first[:, None] * counts / counts.sum(axis=1, keepdims=True)
    _, model = fit(codes, cover=cover)
    assert_allclose(model.query([0, 1]).probabilities, most_likely, atol=0.005)


def test_rows_that_repeat_with_the_same_gaps_invent_no_dependence():
    codes = np.random.default_rng(0).integers(3, size=(3000, 5)).astype(np.int8)
    codes[:1000, 1:] = GAP
    _, model = fit(codes)
    assert len(links(model)) <= 4
    assert model.query(range(5)).interdependence() < 0.01


@pytest.mark.parametrize("target", [None, 5])
def test_order_and_repeats_do_not_change_the_model(target):
    codes, weights = chain(300, 6, gap_share=0.2), np.arange(300) % 5 + 1
    codes[:, 5] = chain(300, 6)[:, 5]
    repeats = np.random.default_rng(1).permutation(np.repeat(np.arange(300), weights))
    first, model = fit(codes, weights, target=target)
    second, same = fit(codes[repeats], target=target)
    assert links(model)
    assert model.to_bytes() == same.to_bytes()
    assert first.history == second.history


def test_the_budget_is_that_of_the_rows_as_given():
    codes = chain(400, 8, gap_share=0.1)
    learned, model = fit(codes, max_bits_ratio=0.04)
    repeats = np.unique(
        np.unique(codes, axis=0, return_counts=True)[1], return_counts=True
    )
    limit = 0.04 * coding.data_bits([4] * 8, *repeats)
    assert model.bits < limit == learned.history[-1].budget
    assert learned.stop_reason == "budget"


def test_relative_weights_count():
    codes = chain(900, 2)
    codes[::4, 1] = GAP
    _, model = fit(codes, np.where(codes[:, 0] == 0, 2 * 4096, 2048), unit=4096)
    assert model.query(1).probabilities[0] == pytest.approx(
        0.8 * 2 / 3 + 0.1 / 3, abs=0.05
    )


def test_columns_and_rows_with_nothing_known_do_no_harm():
    codes = chain(600, 3)
    codes[:, 2] = codes[:50] = GAP
    _, model = fit(codes)
    assert links(model) == {(0, 1)}
    _, blank = fit(np.full((1, 2), GAP, np.int8))
    assert blank.query([0, 1]).probabilities.min() > 0


def test_huge_weights_do_not_overflow():
    codes = np.array([[0, 0], [0, 1], [1, 1], [2, 2], [0, GAP]], np.int8)
    _, model = fit(codes, np.full(5, 2**49))
    expected = [[0.3, 0.3, 0], [0, 0.2, 0], [0, 0, 0.2]]
    assert_allclose(model.query([0, 1]).probabilities, expected, atol=1e-3)


def test_a_long_table_is_thinned_for_the_working_models_alone(monkeypatch):
    monkeypatch.setattr(gaps, "_WORKING_ROWS", 1000)
    codes = chain(9000, 12, gap_share=0.25)
    codes[:1500] = [0, 0, 0, GAP] * 3
    _, model = fit(codes)
    assert max(marginal.base for marginal in model.marginals) == 9000
    assert model.query([0, 1]).probabilities.trace() == pytest.approx(5 / 6, abs=0.02)
    assert fit(codes[::-1])[1].to_bytes() == model.to_bytes()


def test_terms_are_learned_without_attenuation():
    rng = np.random.default_rng(0)
    X = rng.multivariate_normal([0, 0, 0], 0.3 * np.eye(3) + 0.7, 2000)
    X[rng.random(X.shape) < 0.3] = np.nan
    fitted = CompositionalModelEstimator(missing="marginalize").fit(X)
    assert fitted.model_.network.terms
    found = np.corrcoef(fitted.sample(20_000, random_state=0).T)
    assert_allclose(found[np.triu_indices(3, 1)], 0.7, atol=0.04)


def test_gaps_that_crowd_into_a_group_of_a_short_table_leave_no_bias():
    errors = []
    for rng in map(np.random.default_rng, range(4)):
        group = rng.integers(2, size=1000)
        says = 1 * (rng.random(1000) < 0.2 + 0.6 * group)
        is_known = (group == 0) | (rng.random(1000) < 0.3)
        _, model = fit(np.c_[group, np.where(is_known, says, GAP)].astype(np.int8))
        found = model.query(1, {0: "s1"}).probabilities[1]
        errors.append(found - says[is_known & (group == 1)].mean())
    assert abs(np.mean(errors)) < 0.02
