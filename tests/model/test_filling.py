import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.stats import chisquare

from sklearn_compmodel.columns import MISSING, Column
from sklearn_compmodel.domain import GAP, UNSEEN, Domain
from sklearn_compmodel.model import CompositionalModel
from sklearn_compmodel.tables import Marginal
from tests.model.oracle import (
    COVERS,
    SIZES,
    given_row,
    listed_joint,
    marginal_of,
    random_model,
    random_rows,
)


@pytest.mark.parametrize("name", COVERS)
def test_each_gap_gets_its_most_probable_state(name):
    model = random_model(COVERS[name])
    codes, joint = random_rows(SIZES, 80), listed_joint(model)
    expected = codes.copy()
    for row, variable in np.argwhere(codes < 0):
        chances = marginal_of(given_row(joint, codes[row]), [variable])
        expected[row, variable] = chances.round(12).argmax()
    assert_array_equal(model.impute_codes(codes), expected)


def test_the_missing_state_is_a_gap_and_never_a_filling():
    states = {"a": (0, 1, MISSING), "b": (0, 1), "c": (MISSING,)}
    domain = Domain(tuple(Column(*item) for item in states.items()))
    marginal = Marginal((0, 1), np.array([[30, 5], [5, 20], [100, 100]]))
    model = CompositionalModel.from_marginals([marginal], domain)
    codes = np.array([[2, 0, 0], [GAP, 1, GAP], [2, UNSEEN, 0]], np.int8)
    assert_array_equal(
        model.impute_codes(codes), [[0, 0, 0], [1, 1, GAP], [0, UNSEEN, 0]]
    )


def test_twenty_of_22_columns_are_imputed_without_their_joint():
    sizes = (5,) * 22
    model = random_model([(v, v + 1) for v in range(21)], sizes)
    codes = np.full((1, 22), GAP, np.int8)
    codes[0, [0, 21]] = 1, 3
    given = {"v0": "s1", "v21": "s3"}
    expected = [model.query(v, given).probabilities.argmax() for v in range(1, 21)]
    assert_array_equal(model.impute_codes(codes)[0], [1, *expected, 3])


def test_completions_follow_the_joint_of_the_gaps():
    model, n = random_model(COVERS["general"]), 20000
    row = np.array([GAP, GAP, GAP, GAP, 1, 2, GAP, 0], np.int8)
    codes = np.tile(row, (n, 1))
    drawn = model.complete_codes(codes, np.arange(n))
    expected = marginal_of(given_row(listed_joint(model), row), range(4))
    cells = np.ravel_multi_index(drawn.T[:4], expected.shape)
    counts = np.bincount(cells, minlength=expected.size)
    assert chisquare(counts, n * expected.ravel()).pvalue > 1e-3
