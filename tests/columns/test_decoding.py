import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from sklearn_compmodel.columns import decode, encode, fill_gaps, read_table
from sklearn_compmodel.domain import GAP
from tests.columns.helpers import FRAMES, ROWS, arrow_table, fit, frame

KINDS = (
    FRAMES
    | ROWS
    | {"plain": lambda table: table.drop_columns(["large", "many_large"]).to_pandas()}
)


def redraw(X, **settings):
    fitted = fit(X, **settings)
    drawn = decode(fitted.codes, fitted.domain, fitted.layout, np.random.default_rng(0))
    assert_array_equal(encode(read_table(drawn), fitted.domain), fitted.codes)
    assert read_table(drawn).layout() == fitted.layout
    return drawn


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_decoded_tables_have_the_fitted_dtypes_and_code_back(kind, gaps):
    X = KINDS[kind](arrow_table(gaps))
    assert type(redraw(X)) is (np.ndarray if kind in ROWS else type(X))


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.float32, "U4", "S4", "M8[D]"])
def test_arrays_come_back_as_they_were(dtype):
    X = np.array([[0, 1], [1, 1], [1, 0]]).astype(dtype)
    assert_array_equal(redraw(X), X, strict=True)


def test_sparse_tables_come_back_sparse():
    X = sparse.csr_array(np.eye(4, dtype=np.int16))
    assert_array_equal(redraw(X).toarray(), X.toarray(), strict=True)


def test_pandas_categories_and_headers_come_back():
    X = pd.DataFrame(
        {
            7: pd.Categorical(["hi", None, "lo"], ["lo", "mid", "hi"], ordered=True),
            5: pd.cut([1, 5, 9], [0, 4, np.inf]),
            3: pd.Categorical([3, 1, 3]),
            1: pd.period_range("2020-01", periods=3, freq="M"),
        }
    )
    pd.testing.assert_frame_equal(redraw(X), X)


def test_numbers_are_spread_over_their_bin():
    drawn = redraw(frame(np.arange(3000) % 30), n_bins=2)
    assert set(drawn["a"]) == set(range(30))


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("supervised", [False, True])
def test_draws_keep_the_mean_and_the_tail(sign, supervised):
    rng = np.random.default_rng(0)
    incomes = rng.lognormal(10, 1, 5000)
    fitted = fit(frame(sign * incomes), incomes > 2e4 if supervised else None)
    codes = np.tile(fitted.codes, (20, 1))
    drawn = sign * decode(codes, fitted.domain, fitted.layout, rng)["a"]
    assert drawn.mean() == pytest.approx(incomes.mean(), rel=0.02)
    assert drawn.quantile(0.99) == pytest.approx(np.quantile(incomes, 0.99), rel=0.15)


def test_periods_and_times_of_day_come_back():
    times = [dt.time(i % 24, i % 60) for i in range(200)]
    months = pd.period_range("2000-01", periods=200, freq="M")
    assert redraw(frame(months))["a"].dtype == months.dtype
    for convert in (pd.DataFrame, pl.DataFrame, pa.table):
        drawn = redraw(convert({"a": times}))
        assert type(np.asarray(drawn["a"])[0]) is dt.time


def test_a_pool_is_written_in_the_dtype_of_its_column():
    X = pd.DataFrame({"text": [*"aaabbc"], "code": [1, 1, 1, 8, 8, 5]})
    drawn = redraw(X, max_categories=2, categorical_features="all")
    assert drawn.iloc[-1].tolist() == ["<other>", 11]


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.DataFrame, pa.table])
def test_words_among_numbers_come_back_as_text(convert):
    drawn = redraw(convert({"a": [*map(str, range(90)), "?", None]}))
    assert np.asarray(drawn["a"])[-2] == "?"


def test_dates_that_came_as_text_come_back_as_text():
    days = np.arange(300).astype("M8[D]").astype(str)
    assert set(redraw(frame(days))["a"]) <= set(days)
    assert set(redraw(frame(days).astype(object))["a"]) <= set(days)


@pytest.mark.parametrize("kind", KINDS)
def test_filling_changes_the_gaps_and_nothing_else(kind):
    X = KINDS[kind](arrow_table(gaps=True))
    fitted = fit(X, missing="marginalize")
    guesses = [column.means[1] if column.bins else 1 for column in fitted.domain]
    filled = fill_gaps(X, np.tile(guesses, (200, 1)), fitted.domain)
    assert read_table(filled).layout() == fitted.layout
    is_gap = fitted.codes == GAP
    # A float cannot say which of some huge integers is meant.
    is_exact = np.less(guesses, 2**62)
    assert_array_equal(
        encode(read_table(filled), fitted.domain)[:, is_exact],
        np.where(is_gap, 1, fitted.codes)[:, is_exact],
    )
    assert_array_equal(encode(read_table(X), fitted.domain), fitted.codes)
    for j in range(fitted.codes.shape[1]):
        before, after = (read_table(each).cells(j).factorised() for each in (X, filled))
        kept = ~is_gap[:, j]
        assert_array_equal(before[0][before[1][kept]], after[0][after[1][kept]])


@pytest.mark.parametrize("convert", [np.array, sparse.csr_array, sparse.coo_matrix])
def test_a_fill_lies_on_the_grid(convert):
    domain = fit(np.arange(22.0)[:, None] ** 2, n_bins=2).domain
    X = convert(np.array([[np.nan], [3.5], [np.nan], [np.nan]]))
    filled = fill_gaps(X, np.array([[25.2], [1], [255.9], [np.nan]]), domain)
    assert type(filled) is type(X)
    assert_array_equal(sparse.csr_array(filled).toarray()[:, 0], [25, 3.5, 256, np.nan])


@pytest.mark.parametrize(
    "X",
    [
        pd.DataFrame({"a": pd.Categorical(["a", None])}, index=[5, 5]),
        pd.DataFrame({"a": [np.nan, np.nan]}),
        pl.DataFrame({"a": pl.Series(["a", None], dtype=pl.Enum(["a"]))}),
        pl.DataFrame({"a": [None, None]}),
        pa.table({"a": [None, None]}),
        pa.record_batch({"a": pa.array(["a", None], pa.string_view())}),
        np.full((2, 1), np.nan),
    ],
)
def test_a_fill_widens_a_column_that_cannot_hold_it(X):
    filled = fill_gaps(X, np.array([[0], [1]]), fit(frame(["a", "b"])).domain)
    assert np.asarray(filled).ravel().tolist() == ["a", "b"]


@pytest.mark.parametrize("gap", [None, np.nan])
@pytest.mark.parametrize("value", [True, dt.datetime(2020, 1, 1)])
@pytest.mark.parametrize("convert", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_column_of_gaps_is_filled_in_the_fitted_type(convert, value, gap):
    fitted = fit(convert({"a": [value]}))
    X = convert({"a": [gap]})
    filled = fill_gaps(X, fitted.codes, fitted.domain, fitted.layout)
    (cell,) = pa.array(filled["a"]).to_pylist()
    assert cell == value
    assert isinstance(cell, type(value))
