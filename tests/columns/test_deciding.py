import datetime as dt

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from sklearn_compmodel.columns import MAX_STATES, MISSING, OTHER, ColumnSettings
from sklearn_compmodel.domain import GAP
from tests.columns.helpers import column, fit, frame, recode

CELLS = st.sampled_from(
    [
        st.none() | st.sampled_from("abcdefg"),
        st.none() | st.integers(-3, 40),
        st.floats(allow_infinity=False),
        st.integers(-(2**63), 2**63 - 1),
        st.dates() | st.none(),
        st.booleans() | st.integers(0, 2) | st.sampled_from(["1", "?", 1.0, 0.5]),
    ]
)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.data(), st.booleans())
def test_weights_equal_repeated_rows_in_any_order(data, supervised):
    row = st.tuples(data.draw(CELLS), st.integers(0, 2), st.integers(0, 9))
    rows = data.draw(st.lists(row, min_size=1).filter(lambda rows: rows[0][2]))
    X, y, weights = np.array(rows, dtype=object).T
    order = np.repeat(np.arange(len(X)), weights.astype(int))[::-1]
    options = {"max_categories": 5}
    weighted = fit(X[:, None], y if supervised else None, weights, **options)
    repeated = fit(X[order, None], y[order] if supervised else None, **options)
    assert weighted.domain == repeated.domain
    assert repr(weighted.domain[0].states) == repr(repeated.domain[0].states)
    assert len(set(weighted.domain[0].states)) == weighted.domain.sizes[0]
    expanded = np.repeat(weighted.codes, weighted.weights.values, axis=0)
    assert_array_equal(expanded[::-1], repeated.codes)
    assert repeated.codes.min() >= 0


def test_few_numbers_keep_their_values_and_many_are_binned():
    assert column([7, -1, 3]).states == (-1, 3, 7)
    assert column([0.5, 1.5] * 9).states == (0.5, 1.5)
    assert column(np.arange(2000) % 20).states == tuple(range(20))
    assert column(np.arange(20)).bins
    assert column(np.arange(100), n_bins=2).states == ("[0, 49]", "[50, 99]")
    assert column(np.arange(2000) % 20, n_bins=4).n_bins == 4


@pytest.mark.parametrize("chosen", [["a"], [0], [True], np.array([True]), "all"])
def test_categorical_features_are_not_binned(chosen):
    found = column(np.arange(100) % 50, categorical_features=chosen)
    assert found.states == tuple(range(50))
    assert not found.ordered


@pytest.mark.parametrize("weights", [None, np.arange(1, 301) ** 3 / 7])
def test_an_identifier_has_one_state(weights):
    for n_rows in (40, 300):
        names = [f"id{i}" for i in range(n_rows)]
        some = None if weights is None else weights[:n_rows]
        assert column(names, weights=some).states == (OTHER,)
    assert column(names[:90] + names[:3]).states == (OTHER,)
    assert column(pd.Categorical(names[:9], names[:50])).states == tuple(names[:50])
    assert column(pd.Categorical(names)).states == (OTHER,)


def test_rare_values_are_pooled_and_ties_go_by_order():
    fitted = fit(frame([*"ccccbbaaz", None]), max_categories=3)
    assert fitted.domain[0].states == ("a", "c", OTHER, MISSING)
    assert fitted.codes[:, 0].tolist() == [1, 1, 1, 1, 2, 2, 0, 0, 2, 3]


def test_free_text_keeps_only_its_common_answers():
    answers = ["none"] * 50 + [f"comment {i % 1500}" for i in range(3000)]
    assert column(answers).states == ("none", OTHER)


def test_well_filled_values_are_kept_up_to_the_cap():
    stores = [f"s{i:04}" for i in range(5000)]
    assert column(stores[:600] * 10).states == tuple(stores[:600])
    assert column(stores[:600] * 9 + stores).states == (*stores[:600], OTHER)
    assert column(stores[:600] * 9).states == (*stores[:99], OTHER)
    capped = column(stores[:600] * 10 + stores[597:600], max_categories=4)
    assert capped.states == (*stores[597:600], OTHER)
    assert len(column(stores, weights=[10] * 5000).states) == MAX_STATES


def test_more_than_127_states_get_wider_codes():
    X = pd.DataFrame({"a": 1, "b": [f"v{i % 300:03}" for i in range(900)]})
    codes = fit(X, np.arange(900) % 2, max_categories=300).codes
    rows = np.arange(900)
    assert_array_equal(codes, np.column_stack([0 * rows, rows % 300, rows % 2]))


def test_gaps_are_a_state_or_are_left_to_be_summed_out():
    X = pd.DataFrame({"a": ["x", None], "empty": [None, None], "nan": np.nan})
    assert fit(X).codes.tolist() == [[0, 0, 0], [1, 0, 0]]
    summed = fit(X, missing="marginalize")
    assert summed.codes.tolist() == [[0, 0, 0], [GAP, 0, 0]]
    assert [c.describe() for c in summed.domain][1:] == ["only gaps"] * 2


@pytest.mark.parametrize("as_text", [str, lambda number: number])
def test_numbers_among_a_few_words_are_binned(as_text):
    numbers = np.random.default_rng(0).normal(size=300).tolist()
    found = column([*map(as_text, numbers), "?", "n/a", "?"], n_bins=4)
    assert found.bins == column(numbers, n_bins=4).bins
    assert found.states[4:] == ("?", "n/a")
    assert found.ordered
    assert found.n_guessable == 4


def test_digit_codes_stay_text():
    assert column(["1", "2", "10"]).states == ("1", "10", "2")
    assert column([str(i % 50) for i in range(200)]).bins is None
    assert column([str(i) for i in range(10_000, 12_000)]).states == (OTHER,)
    postcodes = [f"{i * 2000:05}" for i in range(40)]
    assert column(postcodes * 2).states == tuple(postcodes)


def test_text_that_would_be_pooled_is_read_as_numbers_or_iso_dates():
    for values in (np.arange(300), np.arange(300).astype("M8[D]")):
        assert column(values.astype(str)).states == column(values).states


@pytest.mark.parametrize(
    "form",
    ["1/2/2{:03}", "1 Oct 2{:03}", "{},5", "${}", "1,{:03}.50", "{} %", "{}.4 kg"],
)
def test_pooling_formatted_numbers_warns(form):
    with pytest.warns(UserWarning, match="'a' is text.*looks like numbers"):
        column([form.format(i) for i in range(200)])


@pytest.mark.parametrize(
    "options",
    [
        {"n_bins": 1},
        {"n_bins": 2.5},
        {"max_categories": 10**6},
        {"max_categories": None},
        {"missing": "drop"},
        {"categorical_features": "a"},
        {"categorical_features": ["b"]},
        {"categorical_features": iter(["a"])},
        {"categorical_features": [1]},
        {"categorical_features": [True, False]},
    ],
)
def test_bad_settings_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        ColumnSettings(**options).categorical_mask(("a",))


def beside_a_flag(values, **settings):
    data = frame(values).assign(flag=np.arange(len(values)) % 2)
    return fit(data, **settings).domain[0]


@pytest.mark.parametrize("n_rows", [100, 3000, 100_000])
def test_serial_numbers_are_an_identifier_but_measurements_are_not(n_rows):
    rng = np.random.default_rng(0)
    serial = rng.permutation(n_rows * 4 // 3)[:n_rows] + 470_000
    for same in (serial, serial.astype(float), serial + 2**60):
        assert beside_a_flag(same).states == (OTHER,)
    assert beside_a_flag(serial, n_bins=5).n_bins == 5
    assert column(serial).n_bins >= 3
    for spread in (0.3, 1, 3, 30, 3000):
        measured = rng.normal(10**7, spread * n_rows, n_rows).round()
        assert beside_a_flag(measured).n_bins >= 3


@pytest.mark.parametrize("amounts", [[0.4], [0.3, 0.4, 0.9], [310, 420, 990]])
def test_a_new_amount_among_zeros_is_not_unseen(amounts):
    assert recode([0] * 1000 + amounts, [0, amounts[-1] * 2]) == [0, len(amounts)]


@pytest.mark.parametrize("codes", [[1, 2, 5], [98, 99], [0.5] * 3 + [1.5] * 2])
def test_a_few_codes_among_zeros_are_kept(codes):
    assert column([0] * 1000 + codes).labels == (0, *sorted(set(codes)))


def test_a_stray_repeat_or_word_leaves_row_numbers_an_identifier():
    for n_rows in (100, 30_000):
        assert beside_a_flag([*range(n_rows), 5]).states == (OTHER,)
        assert beside_a_flag([*map(str, range(n_rows)), "?"]).states == (OTHER,)


def test_years_are_no_serial_numbers():
    assert beside_a_flag(np.arange(1900, 2020)).n_bins == 14


def test_one_padded_cell_does_not_make_codes_of_decimals():
    found = column([*map(str, np.arange(1000) / 64), "007"])
    assert found.state_of("007") == found.state_of(7.0) < found.n_bins


@pytest.mark.filterwarnings("error")
def test_codes_that_end_in_letters_are_not_taken_for_amounts():
    assert column([f"{i} {chr(65 + i % 26)}X" for i in range(999)]).states == (OTHER,)


def test_periods_are_dates_and_times_of_day_lie_on_a_scale():
    months = pd.period_range("2000-01", periods=200, freq="M")
    assert column(months) == column(months.to_timestamp())
    assert recode(months, months[[0, -1]] + 1, n_bins=4) == [0, 3]
    times = [dt.time(hour, minute) for hour in range(24) for minute in (0, 30)]
    assert column(times, n_bins=2).states[1] == "[12:00:00, 23:30:00]"
    assert recode(times, [dt.time(3, 7), dt.time(15, 1)], n_bins=2) == [0, 1]
    assert column(times[:2]).states == tuple(times[:2])


@pytest.mark.parametrize("n_bins", ["auto", 6])
@pytest.mark.parametrize("supervised", [False, True])
@pytest.mark.parametrize("codes", [[999], [-99], [-9, 777, 999], [998, 999]])
def test_far_off_codes_get_bins_of_their_own(codes, supervised, n_bins):
    ages = np.append(np.arange(5000) % 72 + 18, codes * 30)
    found = column(ages, ages > 50 if supervised else None, n_bins=n_bins)
    assert set(codes) <= set(found.states)
    assert n_bins == "auto" or found.n_bins <= n_bins


@pytest.mark.parametrize("dtype", [int, float, "M8[D]", "m8[s]"])
def test_a_bins_label_is_read_as_that_bin(dtype):
    values = np.arange(300).astype(dtype)
    states = list(column(values).states)
    assert recode(values, states) == list(range(len(states)))


def test_stray_spaces_are_forgiven():
    for fitted in (["no", "yes"], [" no", " yes"], [7, "no", "yes"]):
        found = column(fitted)
        assert found.states[found.state_of("yes ")] == fitted[-1]
