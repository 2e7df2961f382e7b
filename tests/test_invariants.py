"""The four promises of every fit, on random tables and random parameters."""

import os
import subprocess
import sys
from itertools import product
from math import ceil
from typing import Any, NamedTuple

import numpy as np
import pytest
from hypothesis import Phase, find, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import ndtr

from sklearn_compmodel import (
    CompositionalModel,
    CompositionalModelEstimator,
    UnacceptableModelError,
)
from sklearn_compmodel.factors import Steps, Terms
from sklearn_compmodel.inference.rows import RowInference
from tests.factors.examples import listed_joint
from tests.model.oracle import given_row, random_rows

pytestmark = pytest.mark.filterwarnings("ignore::sklearn_compmodel.BudgetWarning")

examples = settings(max_examples=25)


class Problem(NamedTuple):
    X: np.ndarray
    y: np.ndarray | None
    parameters: dict[str, Any]

    def fit(self, rows=slice(None), weights=None, **changes):
        y = None if self.y is None else self.y[rows]
        estimator = CompositionalModelEstimator(**self.parameters, **changes)
        return estimator.fit(self.X[rows], y, weights)


@st.composite
def problems(draw):
    """Draw columns that depend on the two before or on one trait, with some gaps."""
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    n_rows = draw(st.sampled_from([300, 60, 1000, 5, 1]))
    sizes = draw(st.lists(st.sampled_from([2, 3, 4, 5, 1]), min_size=2, max_size=5))
    noise = draw(st.sampled_from([0.2, 0.6, 0]))
    table = np.zeros((n_rows, len(sizes)), dtype=int)
    for j, size in enumerate(sizes):
        rule = table[:, j - 1] + table[:, j - 2] // 2
        is_noise = rng.random(n_rows) < (noise if j else 1)
        table[:, j] = np.where(is_noise, rng.integers(size, size=n_rows), rule % size)
    if are_scales := draw(st.booleans()):  # They call for steps and terms.
        traits = rng.normal(size=(n_rows, 1)) + rng.normal(size=(n_rows, 3)) / 2
        table = np.floor(ndtr(traits) * [9, 8, 3]).astype(int)
    X, y = (table[:, :-1], table[:, -1]) if draw(st.booleans()) else (table, None)
    is_gap = rng.random(X.shape) < draw(st.sampled_from([0, 0, 0.1]))
    parameters = st.fixed_dictionaries(
        {
            "base": st.sampled_from(["auto", "auto", 1, 7, 50, 10**6]),
            "max_bits_ratio": st.sampled_from([1, 0.3, 0.1, 0.03, 1e-3, np.inf]),
            "criterion": st.sampled_from(["predictive"] * 3 + ["interdependence"]),
            "structure": st.sampled_from(["general", "general", "decomposable"]),
            "missing": st.sampled_from(["state", "marginalize"]),
            "categorical_features": st.just("auto" if are_scales else "all"),
        }
    )
    return Problem(np.where(is_gap, np.nan, X), y, draw(parameters))


def all_codes(domain):
    return np.array(list(product(*map(range, domain.sizes))), dtype=np.int8)


def assert_acceptable(estimator):
    limit = estimator.max_bits_ratio * estimator.data_bits_
    if estimator.max_bits_ratio < np.inf:
        assert estimator.model_bits_ < limit or not estimator.cover_
    assert (estimator.model_bits_ == 0) == (not estimator.cover_)


def assert_same_model(first, second):
    assert first.domain_ == second.domain_
    assert first.model_.to_bytes() == second.model_.to_bytes()
    assert first.data_bits_ == second.data_bits_
    assert first.stop_reason_ == second.stop_reason_


@examples
@given(problems())
def test_the_bits_are_real(problem):
    estimator = problem.fit()
    data = estimator.model_.to_bytes()
    assert len(data) == ceil(estimator.model_bits_ / 8)
    rebuilt = CompositionalModel.from_bytes(data, estimator.domain_)
    codes = all_codes(estimator.domain_)
    assert_array_equal(
        rebuilt.log_probability(codes), estimator.model_.log_probability(codes)
    )


@examples
@given(problems())
def test_models_with_terms_are_the_listed_joint(problem):
    model = problem.fit().model_
    logs = model.log_probability(all_codes(model.domain))
    assert_allclose(np.exp(logs), listed_joint(model).ravel())


@examples
@given(problems(), st.sampled_from([0, 2**20]))
def test_a_row_with_gaps_is_the_sum_of_its_completions(problem, limit):
    model = problem.fit().model_
    joint, codes = listed_joint(model), random_rows(model.domain.sizes, 8)
    expected = np.log([given_row(joint, row).sum() for row in codes])
    inference = RowInference(model.network, limit)
    inference.completions.most_listed = 1  # so that a limit of 0 forces estimates
    errors = np.abs(inference.log_probability(codes) - expected)
    assert errors.mean() < (1e-9 if limit else 0.1)


def test_some_problems_have_steps_and_terms():
    def has_both(problem):
        return {Steps, Terms} <= set(map(type, problem.fit().model_.factors))

    find(
        problems(),
        has_both,
        settings=settings(max_examples=100, phases=[Phase.generate]),
    )


@examples
@given(problems())
def test_the_rule_holds(problem):
    estimator = problem.fit()
    assert_acceptable(estimator)
    rejected = not all(step.accepted for step in estimator.history_)
    assert (estimator.stop_reason_ == "budget") == rejected


@examples
@given(problems())
def test_a_users_cover_is_kept_whole_or_refused(problem):
    n_variables = problem.X.shape[1] + (problem.y is not None)
    try:
        estimator = problem.fit(cover=[range(n_variables)])
    except UnacceptableModelError:
        assert problem.parameters["max_bits_ratio"] < np.inf
    else:
        assert_acceptable(estimator)
        assert estimator.cover_ == (estimator.domain_.names,)


@examples
@given(problems())
def test_the_rule_holds_for_all_rows_of_a_stream(problem):
    X, y, parameters = problem
    estimator = CompositionalModelEstimator(**parameters)
    for rows in np.array_split(np.arange(len(X)), min(3, len(X))):
        estimator.partial_fit(X[rows], None if y is None else y[rows])
        assert_acceptable(estimator)
    assert estimator.n_samples_seen_ == len(X)
    assert estimator.data_bits_ <= problem.fit().data_bits_


@examples
@given(problems())
def test_every_method_reads_one_distribution(problem):
    estimator = problem.fit()
    domain, n_features = estimator.domain_, estimator.n_features_in_
    joint = estimator.model_.query(domain.names).probabilities
    assert joint.min() > 0

    def labels(variable):
        gap = variable.missing_state
        return [np.nan if i == gap else s for i, s in enumerate(variable.states)]

    records = np.array(list(product(*map(labels, domain))), dtype=float)
    X, y = records[:, :n_features], None if problem.y is None else records[:, -1]
    probabilities = np.exp(estimator.score_samples(X, y))
    assert_allclose(probabilities.sum(), 1)
    assert_allclose(probabilities, joint.ravel())
    if y is not None:
        posterior = joint / joint.sum(axis=-1, keepdims=True)
        predicted = estimator.predict_proba(X[:: domain.sizes[-1]])
        assert_allclose(predicted.ravel(), posterior.ravel())

    drawn = estimator.sample(4000, random_state=0)
    drawn = drawn if y is None else np.column_stack(drawn)
    matches = np.nan_to_num(drawn, nan=-1)[:, None] == np.nan_to_num(records, nan=-1)
    cumulative = matches.all(axis=2).mean(axis=0).cumsum()
    assert_allclose(cumulative, probabilities.cumsum(), atol=0.04)


@examples
@given(problems(), st.booleans())
def test_the_order_of_rows_does_not_matter(problem, weighted):
    rng = np.random.default_rng(0)
    order = rng.permutation(len(problem.X))
    weights = rng.random(len(order)) if weighted else np.ones(len(order))
    shuffled = problem.fit(order, weights[order])
    assert_same_model(shuffled, problem.fit(weights=weights))


@examples
@given(problems())
def test_whole_weights_are_repeated_rows(problem):
    weights = np.random.default_rng(0).integers(4, size=len(problem.X))
    weights[0] += 1
    repeated = np.repeat(np.arange(len(weights)), weights)
    assert_same_model(problem.fit(weights=weights), problem.fit(repeated))


@pytest.mark.parametrize("supervised", [False, True])
def test_threads_do_not_matter(supervised):
    table = np.random.default_rng(0).integers(3, size=(40_000, 12)).cumsum(axis=1) % 5
    problem = Problem(table[:, 1:], table[:, 0] if supervised else None, {})
    assert_same_model(problem.fit(n_jobs=2), problem.fit(n_jobs=1))


def test_the_hash_seed_does_not_matter(capsys):
    script = """
from sklearn_compmodel import CompositionalModelEstimator, datasets
X = datasets.make_video_survey(300, random_state=0)[:, [0, 5, 12, 0, 5, 12, 18]]
estimator = CompositionalModelEstimator(required={("x0", "x6"), ("x1", "x6")})
for y in (None, X[:, -1]):
    print(estimator.fit(X.astype(object), y).model_.to_bytes().hex(), estimator.domain_)
"""
    exec(script, {})
    seeded = os.environ | {"PYTHONHASHSEED": "1"}
    output = subprocess.check_output(
        [sys.executable, "-c", script], env=seeded, text=True
    )
    assert output == capsys.readouterr().out
