import pickle
from functools import reduce

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_compmodel.model import CompositionalModel, Distribution, compose
from sklearn_compmodel.tables import Marginal
from tests.model.oracle import (
    COVERS,
    SIZES,
    listed_joint,
    make_domain,
    random_model,
    random_rows,
)

DOMAIN = make_domain((2, 3, 4, 5))


@st.composite
def distributions(draw):
    positions = draw(st.lists(st.integers(0, 3), min_size=1, max_size=3, unique=True))
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    table = rng.random([DOMAIN.sizes[v] for v in positions])
    table[table < min(draw(st.sampled_from([0, 0.5])), table.max())] = 0
    return Distribution([DOMAIN[v] for v in positions], table / table.sum())


@settings(max_examples=80)
@given(st.lists(distributions(), min_size=1, max_size=4))
def test_a_model_is_its_distributions_composed_from_the_left(parts):
    try:
        joint = reduce(compose, parts)
    except ValueError:
        with pytest.raises(ValueError, match="composition is undefined"):
            CompositionalModel(parts)
        return
    model = CompositionalModel(parts)
    perfect = model.perfectize()
    for candidate in (model, perfect):
        assert_allclose(candidate.query(joint.names).probabilities, joint.probabilities)
    assert perfect.cover == model.cover
    assert perfect.is_perfect()
    for part in perfect.distributions:
        assert_allclose(part.probabilities, joint.marginal(part.names).probabilities)
    assert model.is_perfect() == all(
        np.allclose(part.probabilities, joint.marginal(part.names).probabilities)
        for part in parts
    )
    codes = random_rows(model.domain.sizes, 5)
    expected = [
        joint.probability(
            {
                v.name: v.states[s]
                for v, s in zip(model.domain, row, strict=True)
                if s >= 0
            }
        )
        for row in codes
    ]
    assert_allclose(np.exp(model.log_probability(codes)), expected)


@pytest.mark.parametrize("name", COVERS)
def test_a_stored_model_can_be_perfectized(name):
    model = random_model(COVERS[name])
    perfect = model.perfectize()
    assert_allclose(
        perfect.query(model.domain.names).probabilities, listed_joint(model)
    )
    assert model.is_perfect() == (name == "empty")


@pytest.mark.parametrize(
    ("cover", "expected"),
    [
        (COVERS["decomposable"], True),
        (COVERS["general"], False),
        ([(0, 1), (1, 2), (2, 3)], True),
        ([(0, 1), (2, 3), (1, 2)], False),
        ([(0, 1), (1, 2), (2, 0)], False),
        ([(0,), (1,)], True),
    ],
)
def test_is_decomposable(cover, expected):
    assert random_model(cover).is_decomposable() is expected


@pytest.mark.parametrize("name", COVERS)
def test_bytes_and_pickles_give_the_same_model(name):
    model, codes = random_model(COVERS[name]), random_rows(SIZES, 20)
    size_before_use = len(pickle.dumps(model))
    expected = model.log_probability(codes)
    pickled = pickle.dumps(model)
    assert len(pickled) < 1.1 * size_before_use
    data = model.to_bytes()
    assert len(data) == -(-model.bits // 8)
    for copy in (
        CompositionalModel.from_bytes(data, model.domain),
        pickle.loads(pickled),
    ):
        assert copy.cover == model.cover
        assert_array_equal(copy.log_probability(codes), expected)


def test_bad_distributions():
    coin = Distribution({"coin": ["heads", "tails"]}, [0.5, 0.5])
    with pytest.raises(ValueError, match="at least one variable"):
        CompositionalModel([])
    with pytest.raises(TypeError, match="Distribution objects"):
        CompositionalModel([coin, np.ones(2) / 2])
    with pytest.raises(ValueError, match="'coin' must have the same states"):
        CompositionalModel([coin, Distribution({"coin": [0, 1]}, [0.5, 0.5])])
    with pytest.raises(AttributeError, match="Only a fitted model"):
        CompositionalModel([coin]).to_bytes()


def test_stored_numerators_cannot_be_changed():
    counts = np.array([3, 1])
    model = CompositionalModel.from_marginals(
        [Marginal((0,), counts)], make_domain([2])
    )
    counts[0] = 0
    for each in model, pickle.loads(pickle.dumps(model)):
        assert each.marginals[0].numerators.tolist() == [3, 1]
        with pytest.raises(ValueError, match="read-only"):
            each.marginals[0].numerators[0] = 0
