"""Effects too small to store one by one are kept if they add up to much."""

import numpy as np
import pytest

from sklearn_compmodel.search.terms.solution import Solution
from sklearn_compmodel.search.terms.target_inputs import alone


def faint(gain):
    coefficients = np.append(0, np.linspace(0.01, 0.03, 30) * np.tile([1, -1], 15))
    inputs = alone(np.arange(31))
    inputs[0] = Solution.empty(30).inputs[0]
    curvature = np.full((31, 1), 6.0)
    return Solution(
        30,
        1.0,
        inputs,
        np.ones(1, int),
        coefficients[:, None],
        np.zeros(31),
        curvature,
        gain,
    )


def test_the_largest_take_over_the_sum_with_their_own_signs():
    solution = faint(gain=100)
    found = solution._gathered(0.2)[:, 0]
    assert found[-3:] == pytest.approx([-0.2, 0.2, -0.2])
    assert not found[:-3].any()
    assert solution.rounded(100).has_inputs


def test_what_chance_could_give_is_rounded_away():
    assert not faint(gain=2).rounded(100).has_inputs
