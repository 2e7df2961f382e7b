import tracemalloc
from itertools import combinations, product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import chisquare

from sklearn_compmodel.exceptions import QueryTooCostlyError
from sklearn_compmodel.inference.planning import plan_query
from sklearn_compmodel.model import CompositionalModel, Distribution, composition
from sklearn_compmodel.tables import Marginal
from tests.model.oracle import (
    COVERS,
    SIZES,
    given_row,
    listed_joint,
    make_domain,
    marginal_of,
    random_cover,
    random_model,
    random_rows,
)


def as_given(row):
    return {f"v{v}": f"s{state}" for v, state in enumerate(row) if state >= 0}


@pytest.fixture
def copies():
    """A model in which b equals a, c is apart, and c is never 2."""
    return CompositionalModel(
        [
            Distribution({"a": [0, 1], "b": [0, 1]}, np.eye(2) / 2),
            Distribution({"c": [0, 1, 2]}, [0.3, 0.7, 0]),
        ]
    )


@pytest.mark.parametrize("base", [3, 1000])
@pytest.mark.parametrize("name", COVERS)
def test_answers_match_the_listed_joint(name, base):
    model = random_model(COVERS[name], base=base)
    joint, rng = listed_joint(model), np.random.default_rng(0)
    for row in random_rows(SIZES, 40):
        given, possible = as_given(row), given_row(joint, row)
        asked = rng.permutation(np.flatnonzero(row < 0))[: rng.integers(1, 5)]
        answer = model.query([f"v{v}" for v in asked], given=given)
        assert answer.names == tuple(f"v{v}" for v in asked)
        assert_allclose(answer.probabilities, marginal_of(possible, asked))

        best = model.most_probable(given=given)
        assert best.keys().isdisjoint(given)
        record = [v.state_of((best | given)[v.name]) for v in model.domain]
        assert joint[tuple(record)] == pytest.approx(possible.max())


@pytest.mark.parametrize(
    ("given", "limit"),
    [
        ({}, 2**20),
        *product([{"v7": "s1"}, {"v5": "s2", "v2": "s0"}, {"v0": "s0"}], [2**20, 0]),
    ],
)
def test_samples_follow_the_conditional_joint(given, limit, monkeypatch):
    monkeypatch.setattr(
        composition, "_MAX_CHAIN_CELLS", limit
    )  # 0 forces weighted draws
    model, n = random_model(COVERS["general"]), 50000
    codes = model.sample_codes(n, np.random.default_rng(0), given)
    row = [v.state_of(given[v.name]) if v.name in given else -1 for v in model.domain]
    joint = given_row(listed_joint(model), row)
    expected = n * joint.ravel() / joint.sum()
    counts = np.bincount(np.ravel_multi_index(codes.T, SIZES), minlength=joint.size)
    assert not counts[expected == 0].any()
    pooled = np.where(expected > 5, np.arange(joint.size), -1)
    groups = np.unique(pooled, return_inverse=True)[1]
    assert (
        chisquare(np.bincount(groups, counts), np.bincount(groups, expected)).pvalue
        > 1e-3
    )


def test_impossible_states_are_never_drawn(copies):
    codes = copies.sample_codes(2000, np.random.default_rng(0))
    assert_array_equal(codes[:, 0], codes[:, 1])
    assert set(codes[:, 2]) == {0, 1}
    assert copies.sample_codes(100, np.random.default_rng(0), {"b": 1})[:, 0].all()


def test_larger_models_agree_with_pyagrum():
    gum = pytest.importorskip("pyagrum")
    sizes = (2, 3, 4, 5) * 10
    model = random_model(random_cover(40, 2), sizes)
    codes = random_rows(sizes, 12)
    codes[:, 17] = -1
    engine = gum.LazyPropagation(model.to_pyagrum())
    for row, logs, posterior in zip(
        codes, model.log_probability(codes), model.log_posterior(codes, 17), strict=True
    ):
        engine.setEvidence(as_given(row))
        expected = engine.posterior("v17").toarray()
        assert_allclose(model.query("v17", as_given(row)).probabilities, expected)
        assert_allclose(np.exp(posterior), expected)
        assert logs == pytest.approx(np.log(engine.evidenceProbability()), abs=1e-9)


def test_evidence_of_vanishing_probability_does_not_underflow():
    n, table = 3000, np.array([[900, 100], [100, 900]])
    marginals = [Marginal((n, v), table) for v in range(n)]
    model = CompositionalModel.from_marginals(marginals, make_domain([2] * (n + 1)))
    given = as_given(np.arange(n - 1) % 2)
    expected = np.exp(model.network.log_tables[n - 1][0])
    assert_allclose(model.query(n, given).probabilities, expected)
    assert model.most_probable(given) == {f"v{n - 1}": "s0", f"v{n}": "s0"}
    drawn = model.sample_codes(400, np.random.default_rng(0), given)
    assert drawn[:, n].mean() == pytest.approx(expected[1], abs=0.05)


def test_a_costly_query_is_refused_before_anything_is_allocated():
    model = random_model(random_cover(150, 5), (2,) * 150)
    last = {variables[-1]: "s0" for variables in model.cover[-30:]}
    model.query(model.cover[0])
    tracemalloc.start()
    for call in (
        lambda: model.query(range(40), exact=True),
        lambda: model.query(model.cover[0], last, exact=True),
        model.most_probable,
    ):
        with pytest.raises(QueryTooCostlyError, match=r"[\d,]{10} cells.*decomposable"):
            call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**22


def test_costly_evidence_is_sampled_and_estimated():
    model, rng = (
        random_model(random_cover(150, 5), (2,) * 150),
        np.random.default_rng(0),
    )
    given = {variables[-1]: "s0" for variables in model.cover[-6:]}
    found = model.query("v0", given)
    assert 0 < found.standard_error.max() < 0.005
    free = model.sample_codes(200_000, rng)
    matching = free[~free[:, model.domain.positions(given)].any(axis=1)]
    drawn = model.sample_codes(2000, rng, given)
    assert_allclose(drawn.mean(axis=0), matching.mean(axis=0), atol=0.06)
    assert found.probabilities[1] == pytest.approx(drawn[:, 0].mean(), abs=0.04)


def test_evidence_that_no_draw_reaches_is_refused(monkeypatch):
    monkeypatch.setattr(composition, "_MAX_CHAIN_CELLS", 0)
    monkeypatch.setattr(composition, "MAX_QUERY_CELLS", 0)
    # Only if all the switches are on can the lamp be lit; one at a time says nothing.
    names, lamp = [f"switch{i}" for i in range(4)], np.zeros((2,) * 5)
    lamp[..., 0], lamp[1, 1, 1, 1] = 1 / 16, (0, 1 / 16)
    switches = [Distribution({name: [0, 1]}, [0.999, 0.001]) for name in names]
    wiring = Distribution({name: [0, 1] for name in [*names, "lamp"]}, lamp)
    model, rng = CompositionalModel([*switches, wiring]), np.random.default_rng(0)
    with pytest.raises(QueryTooCostlyError, match="too improbable"):
        model.sample_codes(10, rng, {"lamp": 1})
    with pytest.raises(QueryTooCostlyError, match="too improbable"):
        model.query("switch0", {"lamp": 1})
    assert not model.sample_codes(10, rng, {"lamp": 0})[:, -1].any()


def test_a_decomposable_cover_is_planned_without_larger_tables():
    # The link in the middle has the smallest table, but taking it first joins two.
    scopes = [
        *combinations(range(17), 2),
        (0, 17),
        (17, 18),
        *combinations(range(18, 35), 2),
    ]
    plan = plan_query(scopes, [], [2] * 35)
    assert sorted(plan.neighbours) == list(range(35))
    assert plan.cost < 2 * 2**18 + 16


@pytest.mark.parametrize("given", [{"a": 0, "b": 1}, {"c": 2}])
def test_impossible_evidence_is_named(copies, given):
    asked = "c" if "a" in given else "a"
    for call in (
        lambda: copies.query(asked, given),
        lambda: copies.most_probable(given),
        lambda: copies.sample_codes(1, np.random.default_rng(0), given),
    ):
        with pytest.raises(
            ValueError, match=r"Cannot condition on \{.*probability is 0"
        ):
            call()


@pytest.mark.parametrize(
    ("variables", "given", "error", "message"),
    [
        (["z"], None, ValueError, "no variable 'z'"),
        (["a"], {"z": 0}, ValueError, "no variable 'z'"),
        (["a"], {"b": 7}, ValueError, "7 is not a state of 'b'"),
        (["a", 0], None, ValueError, "named twice"),
        (["c"], {"a": 0, 0: 1}, ValueError, "named twice"),
        (["a"], {"a": 0}, ValueError, "both asked for and given"),
        (["a"], ["b"], TypeError, "given must map"),
    ],
)
def test_bad_queries(copies, variables, given, error, message):
    with pytest.raises(error, match=message):
        copies.query(variables, given)
