import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import chisquare

from sklearn_compmodel.columns import MISSING, Column
from sklearn_compmodel.domain import GAP, UNSEEN, Domain
from sklearn_compmodel.hashing import content_keys, scramble
from sklearn_compmodel.inference.filling import (
    count_in_expectation,
    draw_completions,
)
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

SHARES = 2**16
SCOPES = [(3, 0), (6,), (1, 7, 6, 2), (5,)]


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


@pytest.mark.parametrize("name", COVERS)
def test_expected_counts_match_the_listed_joint(name):
    model = random_model(COVERS[name])
    codes, joint = random_rows(SIZES, 60), listed_joint(model)
    weights = np.arange(1, 61)
    tables = count_in_expectation(
        model.row_inference(10**6), codes, weights, SCOPES, SHARES
    )
    for scope, table in zip(SCOPES, tables, strict=True):
        chances = [marginal_of(given_row(joint, row), scope) for row in codes]
        assert table.sum() == SHARES * weights.sum()
        assert_allclose(table / SHARES, np.tensordot(weights, chances, 1), atol=0.05)


@pytest.mark.parametrize("limit", [0, 300, 10**6])
def test_counts_and_draws_depend_on_nothing_but_the_rows(limit):
    inference = random_model(COVERS["general"]).row_inference(limit)
    codes, weights = random_rows(SIZES, 60), np.arange(60) % 4 + 1
    repeats = np.random.default_rng(0).permutation(np.repeat(np.arange(60), weights))
    weighted = count_in_expectation(inference, codes, weights, SCOPES, SHARES)
    repeated = count_in_expectation(
        inference, codes[repeats], repeats * 0 + 1, SCOPES, SHARES
    )
    for first, second in zip(weighted, repeated, strict=True):
        assert first.sum() == SHARES * weights.sum()
        assert_array_equal(first, second)
    keys = content_keys(codes)
    drawn = draw_completions(inference, codes, keys)
    assert_array_equal(np.where(codes < 0, GAP, drawn), codes)
    assert drawn.min() == 0
    assert_array_equal(
        draw_completions(inference, codes[repeats], keys[repeats]), drawn[repeats]
    )


def test_completions_follow_the_joint_of_the_gaps():
    model, n = random_model(COVERS["general"]), 20000
    row = np.array([GAP, GAP, GAP, GAP, 1, 2, GAP, 0], np.int8)
    codes = np.tile(row, (n, 1))
    keys = scramble(content_keys(codes), np.arange(n))
    drawn = draw_completions(model.row_inference(10**6), codes, keys)
    expected = marginal_of(given_row(listed_joint(model), row), range(4))
    cells = np.ravel_multi_index(drawn.T[:4], expected.shape)
    counts = np.bincount(cells, minlength=expected.size)
    assert chisquare(counts, n * expected.ravel()).pvalue > 1e-3
