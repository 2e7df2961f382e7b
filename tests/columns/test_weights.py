import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_compmodel.columns import read_weights
from tests.columns.helpers import column


def test_whole_weights_are_exact_counts():
    weights = read_weights([2.0**40 + 1, 0, 3], 3)
    assert (weights.values.tolist(), weights.unit) == ([2**40 + 1, 0, 3], 1)


@pytest.mark.parametrize("scale", [1e-300, 1e-3, 1e6])
def test_relative_weights_add_up_to_their_effective_rows_in_any_order(scale):
    given = np.append(np.random.default_rng(0).random(999), 0) * scale
    weights = read_weights(given, 1000)
    shares = given / given.sum()
    assert_allclose(
        weights.values / weights.unit, shares / (shares @ shares), atol=3e-4
    )
    assert_array_equal(read_weights(given[::-1], 1000).values[::-1], weights.values)


def test_a_tiny_weight_stays_positive():
    assert read_weights([1e-30, 0, 0.5], 3).values[:2].tolist() == [1, 0]


def test_weights_move_the_bins_and_zero_weights_remove_states():
    assert (
        column(range(40), weights=[3] * 10 + [1] * 30, n_bins=2).states[0] == "[0, 9]"
    )
    assert column(["a", "b", None], weights=[0.5, 0, 0]).states == ("a",)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, -1], "negative"),
        ([0, 0], "zero"),
        ([1, np.nan], "gap"),
        ([1, np.inf], "infinity"),
        ([1], "shape"),
        (["a", "b"], "numbers"),
        ([1e300, 1], "limit"),
    ],
)
def test_bad_weights_name_the_cause(weights, message):
    with pytest.raises(ValueError, match=f"sample_weight.*{message}"):
        read_weights(weights, 2)
