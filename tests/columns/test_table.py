import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from sklearn_compmodel.columns import (
    MAX_COLUMNS,
    MISSING,
    encode,
    read_table,
)
from tests.columns.helpers import FRAMES, ROWS, arrow_table, column, fit, frame


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("kind", [*FRAMES, *ROWS])
def test_every_library_gives_the_same_codes(kind, gaps):
    source = arrow_table(gaps)
    y = np.arange(len(source)) % 3
    X = (FRAMES | ROWS)[kind](source)
    expected, fitted = fit(source, y), fit(X, y)
    assert [c.states for c in fitted.domain] == [c.states for c in expected.domain]
    assert_array_equal(fitted.codes, expected.codes)
    assert_array_equal(encode(read_table(X), expected.domain), expected.codes[:, :-1])
    part = read_table(X).rows(5, 9)
    assert_array_equal(encode(part, expected.domain), expected.codes[5:9, :-1])
    assert fitted.codes.dtype == np.int8
    assert fitted.codes.flags.f_contiguous


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
@pytest.mark.parametrize("pool", [["b", "a", "c"], ["c", None, "a"], [None]])
def test_long_polars_text_matches_pandas(dtype, pool):
    cells = pool * 3000
    fitted = fit(pl.DataFrame({"a": cells}, schema={"a": dtype}))
    assert fitted.domain == fit(frame(cells)).domain
    assert_array_equal(fitted.codes, fit(frame(cells)).codes)


def test_large_integers_stay_apart_beside_floats_and_gaps():
    rows = [[2**62 + 1, 0.5], [2**62 + 2, 0.5], [None, 0.5]]
    assert fit(rows).domain[0].states == (2**62 + 1, 2**62 + 2, MISSING)
    assert fit(rows[:2]).domain[0].states == (2**62 + 1, 2**62 + 2)
    assert column([2**70, 2**70 + 1] * 9).states == (2**70, 2**70 + 1)


def test_all_kinds_of_gap_are_one():
    gaps = [None, np.nan, float("nan"), pd.NA, pd.NaT, np.datetime64("NaT")]
    cells = np.array(["a", *gaps, "nan", ""], dtype=object)
    for X in (cells[:, None], frame(cells)):
        fitted = fit(X)
        assert fitted.domain[0].states == ("", "a", "nan", MISSING)
        assert fitted.codes[:, 0].tolist() == [1, *[3] * len(gaps), 2, 0]


def test_masked_cells_are_gaps():
    X = np.ma.masked_equal([[1], [9], [2]], 9)
    assert fit(X).domain[0].states == (1, 2, MISSING)


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(
    ("cells", "states"),
    [
        ([0, "0", True, "10", (1, 2)], [0, True, "0", "10", (1, 2)]),
        ([1.0, True, "a", 1], [1, "a"]),
    ],
)
def test_mixed_labels_keep_their_types_in_any_order(cells, states, step):
    found = column(pd.Series(cells[::step], dtype=object)).states
    assert list(map(repr, found)) == list(map(repr, states))


def test_declared_levels_keep_their_order_and_unused_ones():
    levels, cells = ["low", "mid", "high"], ["high", "low"]
    declared = frame(pd.Categorical(cells, levels, ordered=True))
    enum = pl.DataFrame({"a": pl.Series(cells, dtype=pl.Enum(levels))})
    for X in (declared, enum, pa.table(declared)):
        fitted = fit(X)
        assert fitted.domain[0].states == tuple(levels)
        assert fitted.domain[0].ordered
        assert fitted.codes[:, 0].tolist() == [2, 0]
    assert not column(pd.Categorical(cells, levels)).ordered


def as_arrow(X):
    return pa.table(list(X.T), names=list(read_table(X).names))


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int8, np.int64, np.float32])
def test_columns_coded_in_bulk_match_columns_coded_alone(dtype):
    rng = np.random.default_rng(0)
    pools = [[0], [1], [0, 1], [1, 2, 3], [0, 5, 31], [-1, 1], range(30), [3, 259]]
    X = np.column_stack([rng.choice(pool, 99) for pool in pools]).astype(dtype)
    new = rng.integers(-2, 6, size=X.shape).astype(dtype)
    bulk, alone = fit(X), fit(as_arrow(X))
    assert repr(bulk.domain) == repr(alone.domain)
    assert bulk.domain == alone.domain
    assert_array_equal(bulk.codes, alone.codes)
    for library in (pd, pl):
        assert_array_equal(fit(library.DataFrame(X)).codes, alone.codes)
    for rows in (X, new, X[:1]):
        assert_array_equal(
            encode(read_table(rows), bulk.domain),
            encode(read_table(as_arrow(rows)), bulk.domain),
        )


@pytest.mark.parametrize(
    "form", [sparse.csr_matrix, sparse.coo_array, sparse.dok_array]
)
def test_sparse_input_matches_dense(form, monkeypatch):
    monkeypatch.setattr("sklearn_compmodel.columns.frames.table._BLOCK_CELLS", 400)
    rng = np.random.default_rng(0)
    X = rng.poisson(0.3, (200, 7)) * np.where(
        np.arange(7) == 3, rng.random((200, 1)), 1
    )
    dense, fitted = fit(X), fit(form(X))
    assert fitted.domain == dense.domain
    assert_array_equal(fitted.codes, dense.codes)
    part = read_table(form(X)).rows(3, 8)
    assert_array_equal(encode(part, dense.domain), dense.codes[3:8])


@pytest.mark.parametrize(
    ("X", "error", "message"),
    [
        (frame([1.0, np.inf]), ValueError, "'a'.*infinity"),
        (frame(["x", -np.inf]), ValueError, "'a'.*infinity"),
        (frame(["x", [1]]), TypeError, "'a'.*unhashable"),
        (pl.DataFrame({"a": [[1], [2]]}), TypeError, "'a'.*unhashable"),
        (pa.table({"a": [{"b": 1}]}), TypeError, "'a'.*unhashable"),
        (frame([1j]), ValueError, "'a'.*Complex"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), ValueError, "duplicate.*'a'"),
        (frame([]), ValueError, "no rows"),
        (np.empty((3, 0)), ValueError, "no columns"),
        ([1, 2, 3], ValueError, "2D"),
        ([[1, 2], [3]], ValueError, "equal length"),
        (pl.LazyFrame({"a": [1]}), TypeError, "collect"),
        (sparse.csr_array((5, MAX_COLUMNS + 1)), ValueError, "limit of 20,000"),
        (sparse.csc_array((10**6, 10**4)), ValueError, "cells, past the limit"),
    ],
)
def test_bad_tables_get_an_error_that_names_the_cause(X, error, message):
    with pytest.raises(error, match=message):
        fit(X)


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
@pytest.mark.parametrize("first", ["b", None])
def test_values_that_come_late_in_a_long_polars_column_are_read(dtype, first):
    texts = [first] * 2000 + [f"v{i % 200}" for i in range(600)] + [None, "a"]
    data = pl.DataFrame(
        {"a": pl.Series(texts, dtype=dtype), "b": pl.Series(texts, dtype=pl.Object)}
    )
    values, ids = read_table(data).cells(0).factorised()
    assert [values[i] if i >= 0 else None for i in ids] == texts
