"""Estimates against exact sums, on synthetic models small enough to list."""

import pickle
from dataclasses import replace
from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_compmodel import (
    MISSING,
    CompositionalModel,
    CompositionalModelEstimator,
    Domain,
    QueryTooCostlyError,
)
from sklearn_compmodel.columns import Column
from sklearn_compmodel.factors import Terms
from sklearn_compmodel.hashing import content_keys, scramble
from sklearn_compmodel.inference import estimates, weighing
from sklearn_compmodel.inference.rows import RowInference
from sklearn_compmodel.inference.weighing import estimate_query
from tests.factors.examples import listed_joint, random_factors
from tests.model.oracle import given_row, marginal_of

DOMAIN = Domain(
    tuple(
        Column(f"v{v}", tuple(range(size)), ordered=size > 3)
        for v, size in enumerate((2, 6, 3, 4, 5, 2, 3, 2))
    )
)


def survey(n_rows=2000):
    """Return a synthetic table with a skip pattern, and a column with a copy."""
    rng = np.random.default_rng(0)
    trait = rng.normal(size=n_rows)
    scales = np.digitize(trait + 0.7 * rng.normal(size=(4, n_rows)), [-1, 0, 1])
    table = pd.DataFrame(scales.T, columns=list("abcd"))
    table["flies"] = trait + rng.normal(size=n_rows) > -1
    table["seat"] = table.a.where(table.flies) % 2
    table["label"] = table.b.map(dict(enumerate("wxyz")))
    return table.assign(last=trait + rng.normal(size=n_rows) > 0)


@cache
def case(name):
    if name == "survey":
        tables = [("a", "b"), ("c",), ("d",), ("flies",), ("a", "flies", "seat")]
        tables += [("b", "label"), ("last",)]
        terms = combinations(["a", "c", "d", "flies", "last"], 2)
        model = (
            CompositionalModelEstimator(cover=[*tables, *terms]).fit(survey()).model_
        )
    else:
        # Many terms are each milder than a few.
        n_inputs, base = {"few terms": (6, 50), "products": (100, 1000)}[name]
        factors = [
            replace(factor, base=base) if isinstance(factor, Terms) else factor
            for factor in random_factors(1, DOMAIN, n_inputs)
        ]
        model = CompositionalModel.from_marginals(factors, DOMAIN)
    assert model.network.terms
    return model, listed_joint(model)


def drawing(model, work=1):
    """Return an engine that estimates every sum, however cheap."""
    inference = RowInference(model.network, 0, work)
    inference.completions.most_listed = 1
    return inference


def hidden(model, share, n_rows=40):
    rng = np.random.default_rng(0)
    codes = model.sample_codes(n_rows, rng)
    codes[rng.random(codes.shape) < share] = -1
    return codes


def errors(name, share, work=1):
    """Return the mean errors of a row's log-probability, of a gap and of a class."""
    (model, joint), inference = case(name), drawing(case(name)[0], work)
    codes, last = hidden(model, share), len(model.domain) - 1
    parts = [given_row(joint, row) for row in codes]
    nats = inference.log_probability(codes) - np.log([part.sum() for part in parts])
    cells = [
        np.abs(found - marginal_of(parts[row], [v])).sum() / 2
        for rows, variables, chances in inference.marginals(codes)
        for row, v, found in zip(rows, variables, chances.T, strict=True)
    ]
    found = np.exp(inference.log_posterior(codes, last))
    codes[:, last] = -1
    classes = found - [marginal_of(given_row(joint, row), [last]) for row in codes]
    return np.array([abs(nats).mean(), np.mean(cells), abs(classes).sum(1).mean() / 2])


@pytest.mark.parametrize("share", [0.3, 0.7])
@pytest.mark.parametrize("name", ["survey", "few terms", "products"])
def test_estimates_are_near_the_exact_sums(name, share):
    assert (errors(name, share) < [0.1, 0.02, 0.01]).all()


@pytest.mark.parametrize("name", ["survey", "products"])
def test_more_work_gives_less_error(name):
    assert (errors(name, 0.6, work=4) < errors(name, 0.6, work=1 / 8) / 2).all()


def test_guides_find_the_one_state_that_a_copy_allows():
    rng = np.random.default_rng(0)
    minutes = rng.normal(180, 50, (3000, 4))
    model = CompositionalModelEstimator().fit(np.c_[minutes, 0.17 * minutes]).model_
    whole = model.sample_codes(50, rng)
    codes = np.where(np.isin(range(8), model.network.order[:4]), -1, whole)
    found = drawing(model, work=1 / 8).log_probability(codes)
    assert (found > model.log_probability(whole) - 0.2).all()


def test_a_rows_estimates_do_not_depend_on_its_batch():
    model, _ = case("products")
    inference, codes = drawing(model), hidden(model, 0.5, 12)
    for method in (
        inference.log_probability,
        lambda part: inference.log_posterior(part, 2),
        lambda part: inference.completed(part, content_keys(part)),
    ):
        alone = np.concatenate([method(row[None]) for row in codes])
        assert_allclose(method(codes[::-1])[::-1], alone, atol=1e-10)


def test_shares_add_up_to_the_estimate():
    model = pickle.loads(pickle.dumps(case("products")[0]))
    model._inference, codes = drawing(model), hidden(model, 0.5, 12)
    total = model.log_probability(codes)
    assert_allclose(model.log_terms(codes).sum(axis=1), total, atol=1e-10)
    assert not model.log_cells(codes)[codes < 0].any()


def test_drawn_completions_keep_the_skip_pattern_and_the_copy():
    model, joint = case("survey")
    row = np.full(len(model.domain), -1, np.int8)
    row[[5, 6]] = model.domain["seat"].state_of(MISSING), 3
    codes = np.tile(row, (1000, 1))
    keys = scramble(content_keys(codes), np.arange(1000))
    drawn = drawing(model, work=1 / 8).completed(codes, keys)
    assert_array_equal(drawn[:, row >= 0], codes[:, row >= 0])
    for v in np.flatnonzero(row < 0):
        expected = marginal_of(given_row(joint, row), [v])
        found = np.bincount(drawn[:, v], minlength=len(expected)) / 1000
        assert_allclose(found, expected, atol=0.05)


@pytest.mark.parametrize("name", ["survey", "products"])
def test_standard_errors_are_honest(name, monkeypatch):
    (model, joint), rng, scores = case(name), np.random.default_rng(0), []
    monkeypatch.setattr(weighing, "_LEAST_STATES", 0)  # as for a large model
    completions = estimates.Completions(model.network)
    for row in model.sample_codes(15, rng):
        order = rng.permutation(len(row))
        asked, row[order[:5]] = order[: rng.integers(1, 3)].tolist(), -1
        given = {v: model.domain[v].states[s] for v, s in enumerate(row) if s >= 0}
        table, estimate = estimate_query(
            completions, asked, model.domain.condition(given)
        )
        assert estimate.standard_error.max() < 0.005
        off = abs(table - marginal_of(given_row(joint, row), asked))
        assert (off < 5 * estimate.standard_error).all()
        is_noisy = estimate.standard_error > 5 * estimate.resolution
        scores += list((off / estimate.standard_error)[is_noisy])
    assert 0.7 < np.sqrt(np.mean(np.square(scores))) < 1.3


@pytest.fixture(scope="module")
def dense():
    domain = Domain(
        tuple(Column(f"q{v}", (1, 2, 3, 4), ordered=True) for v in range(30))
    )
    factors = random_factors(0, domain, n_inputs=30)
    assert any(isinstance(factor, Terms) for factor in factors)
    return CompositionalModel.from_marginals(factors, domain)


def test_a_dense_model_is_estimated_unless_exactness_is_asked_for(dense):
    *_, first, second, last = dense.network.order
    found = dense.query([first, second], {last: {1, 2}})
    assert_array_equal(
        found.probabilities, dense.query([first, second], {last: [1, 2]}).probabilities
    )
    free = dense.sample_codes(50_000, np.random.default_rng(0))
    alone = found.marginal(1)
    counted = np.bincount(free[free[:, last] < 2, second]) / (free[:, last] < 2).sum()
    assert_allclose(alone.probabilities, counted, atol=0.015)
    for derived in alone, found.condition({0: 1}), pickle.loads(pickle.dumps(found)):
        assert derived.standard_error.shape == derived.probabilities.shape
        assert 0 < derived.standard_error.min() < 0.02
    for call in (
        lambda: dense.query([first, second], {last: 1}, exact=True),
        lambda: dense.distributions,
        dense.most_probable,
        dense.perfectize,
        dense.to_networkx,
    ):
        with pytest.raises(QueryTooCostlyError, match="structure='tables'"):
            call()


def test_one_variable_given_all_others_is_exact(dense):
    row = dense.sample_codes(1, np.random.default_rng(0))
    found = dense.query(
        3, {v: int(s) + 1 for v, s in enumerate(row[0]) if v != 3}, exact=True
    )
    records = np.repeat(row, 4, axis=0)
    records[:, 3] = range(4)
    weights = np.exp(dense.log_probability(records))
    assert_allclose(found.probabilities, weights / weights.sum())


def test_means_read_the_values_within_bins():
    rng = np.random.default_rng(0)
    pay = rng.lognormal(3, 0.5, 4000)
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 730, 4000), "D")
    table = pd.DataFrame({"pay": pay, "day": days})
    model = CompositionalModelEstimator(n_bins=4).fit(table).model_
    assert model.expectation("pay") == pytest.approx(pay.mean(), rel=0.01)
    for number in pay.max(), np.sort(pay)[100]:
        for given in number, [number]:
            assert model.expectation("pay", {"pay": given}) == number
    low, high = np.sort(pay)[[100, 110]]
    assert low < model.expectation("pay", {"pay": {low, high}}) < high
    ranged = model.expectation("pay", {"pay": slice(15, 17)})
    assert ranged == pytest.approx(pay[(pay >= 15) & (pay <= 17)].mean(), abs=0.1)
    assert abs(pd.Timestamp(model.expectation("day")) - days.mean()).days < 3
