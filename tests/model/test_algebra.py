from itertools import product as combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sklearn_compmodel.exceptions import QueryTooCostlyError
from sklearn_compmodel.model import (
    CompositionalModel,
    Distribution,
    anticipate,
    compose,
    product,
)

SIZES = {"a": 2, "b": 3, "c": 4, "d": 5}


def random_distribution(names, seed=0):
    table = np.random.default_rng(seed).random([SIZES[name] for name in names]) + 0.01
    return Distribution({n: range(SIZES[n]) for n in names}, table / np.sum(table))


groups = st.lists(st.sampled_from(list(SIZES)), unique=True)
distributions = st.builds(random_distribution, groups, st.integers(0, 1000))


def assert_same(first, second):
    assert set(first.names) == set(second.names)
    aligned = second.marginal(first.names)
    np.testing.assert_allclose(first.probabilities, aligned.probabilities)


@given(distributions, distributions)
def test_composition_follows_its_formula_and_keeps_its_first_argument(first, second):
    joint = compose(first, second)
    for cell in list(combinations(*map(range, joint.domain.sizes)))[::7]:
        states = dict(zip(joint.names, cell, strict=True))
        ours, theirs = ({n: states[n] for n in d.names} for d in (first, second))
        shared = dict(ours.items() & theirs.items())
        ratio = second.probability(theirs) / second.probability(shared)
        assert joint.probabilities[cell] == pytest.approx(
            first.probability(ours) * ratio
        )
    assert_same(joint.marginal(first.names), first)


@given(groups, groups)
def test_composition_commutes_for_consistent_arguments(left, right):
    joint = random_distribution("abcd")
    first, second = joint.marginal(left), joint.marginal(right)
    assert_same(compose(first, second), compose(second, first))


def test_composition_is_not_associative():
    a, b = (Distribution({name: [0, 1]}, [0.5, 0.5]) for name in "ab")
    ab = Distribution({"a": [0, 1], "b": [0, 1]}, [[0.4, 0.1], [0.1, 0.4]])
    assert compose(compose(a, b), ab).mutual_information("a", "b") == pytest.approx(0)
    assert compose(a, compose(b, ab)).mutual_information("a", "b") > 0.1


@given(distributions, distributions, distributions)
def test_anticipation_stands_in_for_associativity(before, first, second):
    assert_same(
        compose(compose(before, first), second),
        compose(before, anticipate(first, second, before.names)),
    )


def test_composition_is_undefined_only_where_the_first_allows_a_forbidden_state():
    second = Distribution({"a": ["u", "v"], "b": [0, 1]}, [[0.2, 0.8], [0, 0]])
    certain = Distribution({"a": ["u", "v"]}, [1, 0])
    assert_same(compose(certain, second), second)
    with pytest.raises(ValueError, match=r"undefined.*'a': 'v'"):
        compose(Distribution({"a": ["u", "v"]}, [0.5, 0.5]), second)


def test_states_may_come_in_another_order():
    first, second = random_distribution("ab"), random_distribution("cb", 1)
    turned = Distribution(
        {"c": range(4), "b": [2, 0, 1]}, second.probabilities[:, [2, 0, 1]]
    )
    assert_same(compose(first, turned), compose(first, second))
    model = CompositionalModel([first, turned])
    assert_same(model.query(list("abc")), compose(first, second))
    assert second.kl_divergence(turned) == pytest.approx(0)


def test_operands_that_do_not_fit_are_refused():
    a = random_distribution("a")
    with pytest.raises(ValueError, match="'a' must have the same states"):
        compose(a, Distribution({"a": [1, 2]}, [0.5, 0.5]))
    with pytest.raises(ValueError, match="different variables"):
        product(a, random_distribution("ab"))
    with pytest.raises(TypeError, match="variable names"):
        anticipate(a, a, [0])
    x, y = (Distribution({n: range(2**14)}, np.full(2**14, 2**-14)) for n in "xy")
    with pytest.raises(QueryTooCostlyError, match=r"2\*\*28"):
        product(x, y)
