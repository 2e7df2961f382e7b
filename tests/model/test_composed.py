"""Whole models in `compose` and `rake`, against their listed joints and raked rows."""

from dataclasses import replace

import narwhals as nw
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from sklearn_compmodel import (
    MISSING,
    CompositionalModelEstimator,
    Distribution,
    Domain,
    QueryTooCostlyError,
    compose,
    rake,
)
from sklearn_compmodel.datasets import make_video_survey
from tests.factors.examples import DOMAIN, listed_joint, random_model

QUESTIONS = [
    (["e", "a"], {}),
    (["c"], {"a": "y"}),
    (["d", "b"], {"e": {0, 3}, "c": "q"}),
    (["a", "d"], {"d": slice("mid", None), "b": 5}),
]
# A second survey, which shares a and c. The states of c are in another order.
OTHER_DOMAIN = Domain(
    (
        replace(DOMAIN["d"], name="f"),
        replace(DOMAIN["c"], states=("r", "p", "q")),
        replace(DOMAIN["e"], name="g"),
        DOMAIN["a"],
    )
)


@pytest.fixture(params=[False, True], ids=["exact", "estimated"])
def is_estimated(request, monkeypatch):
    if request.param:
        monkeypatch.setattr("sklearn_compmodel.model.composition._CHEAP_CELLS", 0)
    return request.param


def listed(model):
    return Distribution(model.domain, listed_joint(model))


def assert_agrees(model, joint, questions, is_estimated=False):
    for names, given in questions:
        expected = joint.condition(given).marginal(names).probabilities
        found = model.query(names, given)
        assert found.standard_error.any() == is_estimated
        assert found.standard_error.max() < 0.03
        assert (
            abs(found.probabilities - expected) <= 5 * found.standard_error + 1e-7
        ).all()
        codes = model.sample_codes(3000, np.random.default_rng(0), given)
        counts = np.zeros(expected.shape)
        np.add.at(counts, tuple(codes[:, model.domain.positions(names)].T), 1)
        assert_allclose(counts / len(codes), expected, atol=0.035)


def test_a_margin_in_front_moves_the_whole_model(is_estimated):
    census = Distribution(
        {"c": ["r", "q", "p"], "z": [0, 1]}, [[0.1, 0.4], [0.2, 0.1], [0.15, 0.05]]
    )
    model = random_model(1)
    questions = [*QUESTIONS, (["z", "d"], {"a": "x"})]
    in_order = Distribution(
        [DOMAIN["c"], census.domain["z"]], census.probabilities[::-1]
    )
    joint = compose(in_order, listed(model))
    composed = compose(census, model)
    assert_agrees(composed, joint, questions, is_estimated)
    assert composed.query("c").probability({"c": "r"}) == pytest.approx(0.5)


def test_two_models_with_terms_are_joined(is_estimated):
    first, second = random_model(2), random_model(3, OTHER_DOMAIN)
    questions = [
        (["g", "b"], {}),
        (["e"], {"f": "top"}),
        (["c", "f"], {"a": "x", "g": slice(2, 4), "d": "low"}),
    ]
    joint = compose(listed(first), listed(second))
    assert_agrees(compose(first, second), joint, questions, is_estimated)


def test_results_are_operands_again():
    first, second = random_model(4), random_model(5, OTHER_DOMAIN)
    table = Distribution(
        {"g": range(5), "h": ["yes", "no"]}, np.arange(10).reshape(5, 2) / 45
    )
    coin = Distribution({"coin": [0, 1]}, [0.3, 0.7])
    margins = {"h": {"yes": 1, "no": 1}, "e": {frozenset({0, 1}): 1, range(2, 5): 2}}

    def built(a, b):
        return rake(compose(compose(compose(a, b), table), coin), margins)

    questions = [(["h", "b"], {"coin": 0}), (["coin", "f"], {"e": 1})]
    assert_agrees(built(first, second), built(listed(first), listed(second)), questions)


def test_many_shared_cells_are_matched_in_draws():
    first, second = (
        random_model(6),
        random_model(7, Domain((*DOMAIN.variables[1:], OTHER_DOMAIN["f"]))),
    )
    joint = compose(listed(first), listed(second))
    assert_agrees(compose(first, second), joint, [(["f", "e"], {}), (["f", "a"], {})])


def test_raking_a_model_is_raking_its_listed_joint(is_estimated):
    model = random_model(1)
    ac, e = np.array([[0.1, 0.2, 0.2], [0.3, 0.1, 0.1]]), np.arange(1, 6) / 15
    table = listed_joint(model)
    for _ in range(200):
        table *= ac[:, None, :, None, None] / table.sum((1, 3, 4), keepdims=True)
        table *= e / table.sum((0, 1, 2, 3))
    margins = [
        Distribution({"c": list("pqr"), "a": ["y", "x"]}, ac[::-1].T),
        Distribution({"e": range(5)}, e),
    ]
    assert_allclose(rake(listed(model), margins).probabilities, table, atol=1e-8)
    assert_agrees(
        rake(model, margins), Distribution(DOMAIN, table), QUESTIONS, is_estimated
    )


def test_blanks_keep_their_share():
    model = random_model(0)
    raked = rake(
        model, {"b": [(slice(None, 2), 30), ({5, 9, 10}, 70)], "a": {"x": 1, "y": 9}}
    )
    assert raked.query("b").probability({"b": MISSING}) == pytest.approx(
        model.query("b").probability({"b": MISSING})
    )
    answered = raked.query("b", {"b": slice(None)})
    assert answered.probability({"b": {1, 2}}) == pytest.approx(0.3)
    assert None in raked.sample(500, random_state=0)["b"]


def test_raking_a_fit_agrees_with_raking_its_rows():
    X = make_video_survey(3000, as_frame=True, random_state=0)
    margins = {
        "V1": {"never": 0.6, "sometimes": 0.3, "often": 0.1},
        "edu": {"primary": 0.2, "secondary": 0.3, "university": 0.5},
    }
    weights = pd.Series(1.0, X.index)
    for name in list(margins) * 20:
        totals = weights.groupby(X[name], observed=True).transform("sum")
        weights *= X[name].map(margins[name]).astype(float) / totals
    raked, moves = rake(CompositionalModelEstimator().fit(X), margins), []
    for name in X:
        expected = weights.groupby(X[name], observed=True).sum()
        assert_allclose(raked.query(name).probabilities, expected, atol=0.03)
        moves.append((expected - X[name].value_counts(normalize=True)).abs().max())
    assert np.sum(np.array(moves) > 0.06) >= 5


def test_ranges_of_a_binned_number_are_raked_and_drawn():
    rng = np.random.default_rng(0)
    age = rng.uniform(18, 80, 3000).round(1)
    X = pd.DataFrame({"age": age, "old": rng.random(3000) < age / 100})
    fitted = CompositionalModelEstimator().fit(X)
    raked = rake(fitted, {"age": [(slice(None, 39.9), 0.7), (slice(40, None), 0.3)]})
    assert raked.query("age").probability({"age": slice(40, None)}) == pytest.approx(
        0.3
    )
    assert raked.expectation("age") == pytest.approx(0.7 * 29 + 0.3 * 60, abs=0.7)
    rows = pd.DataFrame(raked.sample(4000, random_state=0))
    assert rows.old.mean() == pytest.approx(0.383, abs=0.03)
    young = raked.sample(50, given={"age": slice(20, 21)}, random_state=0)
    assert 20 <= min(young["age"]) < max(young["age"]) <= 21


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_samples_are_the_kind_of_frame_that_was_fitted(library):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "size": pd.Categorical(rng.choice(["s", "m", "l"], 300)),
            "day": pd.to_datetime(rng.integers(0, 900, 300), unit="D"),
            "count": rng.integers(0, 3, 300).astype(np.int16),
        }
    )
    module = pytest.importorskip(library)
    if library != "pandas":
        X = module.table(X) if library == "pyarrow" else module.from_pandas(X)
    fitted = CompositionalModelEstimator().fit(X, rng.integers(0, 2, 300))
    margins = {"count": {0: 1, 1: 1, 2: 8}}
    pets = Distribution(
        {"count": [0, 1, 2], "pet": ["cat", "dog"]}, np.ones((3, 2)) / 6
    )
    drawn = compose(rake(fitted, margins), pets).sample(400, random_state=0)
    assert type(drawn) is type(X)
    drawn, own = nw.from_native(drawn), nw.from_native(fitted.sample(5)[0]).schema
    assert drawn.drop("pet").schema == {**own, "target": nw.Int64}
    assert set(drawn["pet"].to_list()) == {"cat", "dog"}
    assert (drawn["count"] == 2).mean() == pytest.approx(0.8, abs=0.06)
    assert type(rake(fitted.model_, margins).sample(3)["count"]) is list


def test_what_cannot_be_done_is_named(monkeypatch):
    model, even = random_model(0), {"x": 1, "y": 1}
    clash = [Distribution({"a": ["x", "y"]}, p) for p in ([0.1, 0.9], [0.9, 0.1])]
    for margins, error, message in [
        ({"c": {"p": 1, "q": 1}}, ValueError, r"no share to \['r'\]"),
        ({"a": {**even, "z": 1}}, ValueError, "'z' is not a state"),
        ({"A": even}, ValueError, "Did you mean 'a'"),
        ({"a": {"x": -1, "y": 2}}, ValueError, "none negative"),
        ({"a": [0.5, 0.5]}, TypeError, "map states to numbers"),
        ({"e": [(slice(0, 2), 1), (slice(2, 4), 1)]}, ValueError, "overlap"),
        (clash, ValueError, "contradict"),
        ({}, TypeError, "margins must"),
    ]:
        with pytest.raises(error, match=message):
            rake(model, margins)
    with pytest.raises(TypeError, match="unfitted"):
        rake(CompositionalModelEstimator(), {"a": even})
    with pytest.raises(ValueError, match=r"first lacks \['r'\]"):
        compose(Distribution({"c": ["p", "q"]}, [0.5, 0.5]), model)
    with pytest.raises(ValueError, match="missing='marginalize'"):
        compose(model, Distribution({"b": [1, 2, 5, 9, 10]}, [0.2] * 5))
    with pytest.raises(ValueError, match=r"undefined.*'a': 'y'"):
        compose(model, Distribution({"a": ["x", "y"]}, [1, 0]))
    with pytest.raises(ValueError, match="probability is 0"):
        rake(model, {"a": {"x": 1, "y": 0}}).query("c", {"a": "y"})
    monkeypatch.setattr("sklearn_compmodel.model.composition._CHEAP_CELLS", 0)
    monkeypatch.setattr("sklearn_compmodel.model.composition.MAX_QUERY_CELLS", 0)
    with pytest.raises(QueryTooCostlyError):
        rake(model, {"a": even}).query("e", exact=True)
