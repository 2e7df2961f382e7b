"""The distribution within states, against listed grids and the columns' own values."""

import datetime as dt
import json
from uuid import UUID, uuid5

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from sklearn_compmodel import CompositionalModelEstimator
from sklearn_compmodel.columns import (
    OTHER,
    decode,
    domain_from_json,
    domain_to_json,
    encode,
    log_within,
    read_table,
)
from tests.columns.helpers import column, fit, frame

RNG = np.random.default_rng


def redrawn(values, copies=1, given=None, **settings):
    fitted = fit(frame(values), **settings)
    codes = np.tile(fitted.codes, (copies, 1))
    return decode(codes, fitted.domain, fitted.layout, RNG(0), given)["a"]


def log_probabilities(values, new, **settings):
    fitted, table = fit(frame(values), **settings), read_table(frame(new))
    shares = np.bincount(fitted.codes[:, 0]) / len(values)
    logs = np.log(shares[encode(table, fitted.domain)[:, 0]])
    return logs + log_within(table, fitted.domain, np.log(len(values) + 1))


def heaped(n_rows):
    amounts = RNG(0).gamma(2, 150, n_rows).round()
    return np.where(RNG(1).random(n_rows) < 0.3, amounts.round(-2), amounts)


@pytest.mark.parametrize("options", [{}, {"n_bins": 3}, {"bins": {"a": [90, 200.5]}}])
@pytest.mark.parametrize("n_rows", [40, 3000])
def test_probabilities_over_the_whole_grid_add_up_to_one(n_rows, options):
    logs = log_probabilities(heaped(n_rows), np.arange(-(10**5), 10**5), **options)
    assert np.exp(logs).sum() == pytest.approx(1, abs=1e-4)


def test_probabilities_follow_the_source_whatever_the_bins():
    x, new = RNG(0).gamma(2, 150, (2, 5000)).round()
    truth = stats.gamma(2, scale=150).logpdf(new.clip(0.25)).mean()
    for options in ({}, {"n_bins": 2}, {"bins": {0: [1000]}}):
        assert log_probabilities(x, new, **options).mean() == pytest.approx(
            truth, abs=0.02
        )


@pytest.mark.parametrize("values", [heaped(900), RNG(0).pareto(1, 900), [1, 2, 3] * 9])
def test_probability_falls_with_distance_and_never_ends(values):
    span = np.ptp(values)
    for end, sign in ((max(values), 1), (min(values), -1)):
        far = end + sign * span * np.array([0, 1, 10, 1e9, 1e100])
        logs = log_probabilities(values, far)
        assert np.isfinite(logs).all()
        assert (np.diff(logs) < 0).all()


@pytest.mark.parametrize("unit", [1000, 0.001, 2.54, 1 / 3, 1e-30])
@pytest.mark.parametrize("values", [heaped(900), RNG(0).normal(size=900).clip(0)])
def test_a_unit_changes_no_probability(values, unit):
    expected = log_probabilities(values[:600], values, n_bins=9)
    found = log_probabilities(values[:600] * unit, values * unit, n_bins=9)
    # A value halfway between two pieces may be rounded to either.
    assert np.isclose(found, expected, atol=1e-6).mean() > 0.97


@pytest.mark.parametrize("values", [heaped(3000), RNG(0).lognormal(size=3000)])
def test_means_quantiles_and_ranges_read_one_distribution(values):
    found = column([*values, None], n_bins=4)
    states = np.array([found.state_of(value) for value in values])
    drawn = found.quantiles(np.arange(4)[:, None], (np.arange(10**5) + 0.5) / 10**5)
    assert_allclose(found.means[:4], pd.Series(values).groupby(states).mean())
    assert_allclose(drawn.mean(axis=1), found.means[:4], rtol=1e-3)
    assert np.isnan(found.means[4])
    for low, high in [(1, 200), (None, 100), (100, 100), (0.5, None), (3, 2)]:
        inside = (drawn >= (low or -np.inf)) & (drawn <= (high or np.inf))
        shares = found.share_within(low, high)
        assert_allclose(shares, [*inside.mean(axis=1), 0], atol=1e-4)


def test_ranges_take_short_scales_and_dates_and_name_what_they_refuse():
    assert column([1, 2, 5, None]).share_within(2, 7).tolist() == [0, 1, 1, 0]
    assert column(np.float32([0.1, 0.2])).share_within(None, 0.1).tolist() == [1, 0]
    days = column(pd.date_range("2020-01-01", periods=60), n_bins=2)
    assert_allclose(days.share_within("2020-01-16", dt.date(2021, 1, 1)), [0.5, 1])
    for refusing, bound in ((days, 5), (column(["x", "y"]), "x")):
        with pytest.raises(ValueError, match="'a'"):
            refusing.share_within(bound, None)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.sampled_from(
        [
            st.floats(allow_nan=False, allow_infinity=False),
            st.floats(-9, 9, width=32),
            st.integers(-(2**63), 2**63 - 1),
            st.integers(2**62, 2**62 + 99),
            st.dates(),
            st.datetimes(),
        ]
    ).flatmap(lambda cells: st.lists(cells, min_size=1, max_size=40))
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_any_values_are_drawn_in_their_bins_scored_and_saved(values):
    X = np.array(values, object)[:, None]
    fitted = fit(X, n_bins=3)
    drawn = read_table(decode(fitted.codes, fitted.domain, fitted.layout, RNG(0)))
    assert_array_equal(encode(drawn, fitted.domain), fitted.codes)
    logs = log_within(drawn, fitted.domain, 1)
    assert np.isfinite(logs).all()
    assert (logs <= 0).all()
    text = json.dumps(domain_to_json(fitted.domain, fitted.layout))
    assert domain_from_json(json.loads(text))[0] == fitted.domain


@pytest.mark.parametrize("n_rows", [3000, 60_000])
@pytest.mark.parametrize("value", [0, 99.99, 1234.56])
@pytest.mark.parametrize("share", [0.01, 0.2])
def test_a_recurring_value_keeps_its_share(n_rows, value, share):
    amounts = RNG(0).normal(300, 400, n_rows).round(2)
    amounts[: int(share * n_rows)] = value
    drawn = redrawn(amounts, copies=200_000 // n_rows)
    assert np.mean(drawn == value) == pytest.approx(share, rel=0.1)


@pytest.mark.parametrize(
    "grid",
    [
        np.arange(5000) / 100,
        np.float32(np.arange(5000) / 100),
        np.arange(-2000, 3000) * 5 + 2,
        np.arange(5000) / 4,
        pd.date_range("1800", periods=5000, freq="MS"),
        pd.date_range("1800", periods=1000, freq="QE"),
        pd.date_range("1800", periods=5000, freq="MS") + pd.Timedelta(days=14),
        pd.date_range("2000", periods=5000, freq="W"),
        pd.date_range("2000", periods=5000, freq="W-TUE"),
        pd.bdate_range("1960", periods=5000),
        pd.date_range("2000", periods=5000, freq="15min"),
    ],
)
def test_draws_stay_on_the_grid_and_are_mostly_new(grid):
    seen = RNG(0).choice(grid, 200)
    drawn = redrawn(seen)
    assert drawn.isin(grid).all()
    assert drawn.isin(seen).mean() < 0.4


@pytest.mark.parametrize(
    "form",
    ["%Y/%m/%d", "%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M", "%Y-%m-%d %H:%M:%S.000+05:30"],
)
def test_dates_that_came_as_text_keep_their_form(form):
    texts = pd.date_range("2020", periods=3000, freq="D").strftime(form)
    assert redrawn([*texts[::7], *texts[1::11], "?"]).isin([*texts, "?"]).all()


def test_amounts_that_came_as_text_keep_their_decimals():
    texts = [f"{amount:.2f}" for amount in RNG(0).normal(0, 50, 300)]
    assert redrawn(texts).str.fullmatch(r"-?\d+\.\d\d").all()
    assert not redrawn([*texts, "0.125"]).str.endswith("00").any()


def test_some_numbers_count_with_their_own_share_of_a_bin():
    found = column([*range(40), "?"], n_bins=2)
    shares = found.shares_of([3, 4, 4, 30, "?"])
    assert_allclose(shares, [2 / 21, 1 / 21, 1])
    assert found.shares_of([3, "[0, 19]"]).tolist() == [1, 0, 0]


def test_draws_keep_to_what_is_given():
    fitted = fit(frame(RNG(0).gamma(2, 150, 900)), n_bins=2)

    def drawn(condition):
        codes = np.ones((500, 1), np.int8)
        return decode(codes, fitted.domain, fitted.layout, RNG(0), {"a": condition}).a

    assert set(drawn(400.25)) == {400.25}
    assert set(drawn({3, 400, 450})) == {400, 450}
    assert set(drawn(range(400, 402))) == {400, 401}
    assert drawn(slice(400, 450)).between(400, 450).all()
    assert drawn(slice(400, 450)).is_unique
    assert drawn(fitted.domain[0].states[1]).is_unique


def test_the_users_edges_give_two_tables_the_same_states():
    edges = {"bins": {"a": [30, 45, 60.5]}}
    wide, narrow = column(np.arange(18, 90), **edges), column([40, 45.0, 45], **edges)
    assert wide.states == narrow.states == ("< 30", "[30, 45)", "[45, 60.5)", ">= 60.5")
    for found in (wide, narrow):
        assert list(map(found.state_of, [-5, 29.99, 30, 45, 60, 61])) == [
            0,
            0,
            1,
            2,
            2,
            3,
        ]
        assert [found.state_of(x) for x in found.quantiles(range(4), 0.5)] == [
            0,
            1,
            2,
            3,
        ]
    assert fit(np.eye(3, dtype=int), bins={1: [1]}).domain[1].states == ("< 1", ">= 1")
    days = pd.date_range("2020", periods=9)
    assert column(days, bins={"a": ["2020-01-05"]}).states[1] == ">= 2020-01-05"


@pytest.mark.parametrize(
    "bins",
    [
        [1],
        {"a": 3},
        {"a": []},
        {"b": [1]},
        {"a": [2, 1]},
        {"a": ["x"]},
        {"a": ["1e999"]},
    ],
)
def test_bad_edges_are_named(bins):
    with pytest.raises(ValueError, match="bins"):
        column(range(50), bins=bins)


def test_edges_for_categories_are_refused():
    with pytest.raises(ValueError, match=r"'a'.*categories"):
        column(["x", "y"], bins={"a": [1]})


@pytest.mark.parametrize(
    "keys",
    [
        [f"U{i}" for i in range(300)],
        [uuid5(UUID(int=0), str(i)) for i in range(300)],
        np.arange(300) * 97,
    ],
)
def test_identifiers_come_back_distinct_and_fresh(keys):
    drawn = redrawn(keys, copies=3, categorical_features="all")
    assert drawn.is_unique
    assert not drawn.isin(keys).any()
    assert type(drawn[0]) is type(keys[0])


@pytest.mark.parametrize("wrap", [list, pd.Categorical])
@pytest.mark.parametrize("n_gaps", [0, 500])
def test_what_one_person_wrote_is_pooled(wrap, n_gaps):
    answers = [*"abcdefgh"] * 4 + ["my aunt Jo's pie", "flan"] + [None] * n_gaps
    fitted = fit(frame(wrap(answers)))
    assert fitted.domain[0].states[:9] == (*"abcdefgh", OTHER)
    assert "aunt" not in json.dumps(domain_to_json(fitted.domain, fitted.layout))


def test_a_few_short_write_ins_are_pooled_but_a_rare_answer_is_not():
    assert column(["flan", "tart", *[None] * 99]).other_state == 0
    assert column([*"abcdefgh"] * 9 + ["y", "z"]).states[-2:] == ("y", "z")
    assert column(["no"] * 99 + ["yes"]).states == ("no", "yes")


@pytest.mark.parametrize("never", ["1677-09-21 00:12:44", "9999-12-31 23:59:59"])
def test_a_date_for_never_leaves_the_others_whole_days(never):
    days = np.datetime64("2024", "D") + np.random.default_rng(0).integers(300, size=600)
    times = np.where(np.arange(600) % 4, days, np.datetime64(never, "us"))
    model = CompositionalModelEstimator().fit(pd.DataFrame({"until": times}))
    drawn = model.sample(2000, random_state=0)["until"]
    assert (drawn == never).mean() == pytest.approx(0.25, abs=0.04)
    assert (drawn[drawn != never].dt.hour == 0).all()
