from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from sklearn_compmodel.rows import (
    Indicators,
    LocalRows,
    StateCounts,
    count_extensions,
    count_states,
    count_tables,
)

SIZES = (2, 3, 4, 5, 1)
TABLES = [(0,), (3, 1), (1, 2, 3), (4, 2), (3, 2, 1, 0)]


def random_codes(n_rows, sizes=SIZES, seed=0):
    return np.random.default_rng(seed).integers(0, sizes, (n_rows, len(sizes)), np.int8)


def brute_force(codes, weights, variables, sizes=SIZES):
    table = np.zeros([sizes[v] for v in variables], dtype=np.int64)
    np.add.at(table, tuple(codes[:, variables].T), weights)
    return table


@given(
    n_rows=st.integers(1, 400),
    heaviest=st.sampled_from([1, 7, 2**17, 2**25, 2**33]),
    common_share=st.sampled_from([0.0, 0.95]),
)
def test_counts_are_exact_for_weights_of_any_size(n_rows, heaviest, common_share):
    codes = random_codes(n_rows, seed=n_rows)
    codes[: int(common_share * n_rows)] = [1, 0, 2, 3, 0]
    weights = np.random.default_rng(0).integers(1, heaviest + 1, n_rows)
    rows = LocalRows(codes, SIZES, weights)
    expected = [brute_force(codes, weights, table) for table in TABLES]
    for found, table in zip(count_tables(rows, TABLES), expected, strict=True):
        assert_array_equal(found, table)

    columns = Indicators(np.array([3, 3, 0] * 20), np.array([4, 0, 1] * 20))
    states = StateCounts(count_states(rows))
    counts = count_extensions(rows, TABLES, columns, 59, states)
    assert counts.shape[1] == 60
    assert_array_equal(counts[:, 0], np.concatenate(expected, axis=None))
    for at in range(3):
        chosen = weights * (codes[:, columns.variables[at]] == columns.states[at])
        cells = [brute_force(codes, chosen, table).ravel() for table in TABLES]
        assert_array_equal(counts[:, 1 + at], np.concatenate(cells))


@pytest.mark.parametrize("sizes", [SIZES * 3, (1,) * 80, (100, 2, 120, 3), (2,)])
def test_each_variable_is_counted_on_its_own(sizes):
    codes, weights = random_codes(300, sizes), np.arange(1, 301)
    found = count_states(LocalRows(codes, sizes, weights))
    for variable, table in zip(range(len(sizes)), found, strict=True):
        assert_array_equal(table, brute_force(codes, weights, (variable,), sizes))


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_blocks_add_up(n_jobs):
    sizes = (5,) * 12
    codes = random_codes(70_000, sizes)
    rows = LocalRows(codes, sizes, n_jobs=n_jobs)
    assert len(rows.blocks) > 2
    (found,) = count_tables(rows, [(7, 0, 11)])
    assert_array_equal(found, brute_force(codes, 1, (7, 0, 11), sizes))


@pytest.mark.parametrize("weights", [None, np.ones(500, np.int64)])
@pytest.mark.parametrize("n_columns", [3, 26, 27, 31, 70, 200])
def test_repeated_records_are_told_apart_at_any_width(n_columns, weights):
    rng = np.random.default_rng(0)
    # Records differ in one cell only, gaps included.
    codes = np.zeros((500, n_columns), dtype=np.int8)
    codes[np.arange(500), rng.integers(0, n_columns, 500)] = rng.integers(-1, 3, 500)
    repeats, n_records = LocalRows(codes, (3,) * n_columns, weights).multiplicities()
    expected = Counter(Counter(map(bytes, codes)).values())
    assert dict(zip(repeats, n_records, strict=True)) == expected
