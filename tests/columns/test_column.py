import datetime as dt

import numpy as np
import pandas as pd
import pytest

from sklearn_compmodel.columns import MISSING, OTHER, encode, read_table
from sklearn_compmodel.columns.states.locating import locate
from sklearn_compmodel.domain import GAP, UNSEEN
from tests.columns.helpers import FRAMES, ROWS, arrow_table, column, fit, recode

DAYS = pd.date_range("2020-01-01", periods=90)


@pytest.mark.parametrize(
    ("fitted", "new", "codes"),
    [
        ([1, 2, 3], [3.0, np.nan, 1.0, 2.4], [2, GAP, 0, 1]),
        ([1, 2, 3], ["3", " 1", "2.0", "?"], [2, 0, 1, UNSEEN]),
        (["1", "02", "x"], [2.0, 1.0, 7.0], [0, 1, UNSEEN]),
        (["1", "2"], ["01"], [UNSEEN]),
        ([str(2**62 + 1), str(2**62 + 2)], [2**62 + 2], [1]),
        ([False, True], ["TRUE", "false"], [1, 0]),
        ([False, True], [1.0, np.nan], [1, GAP]),
        (["False", "True"], [True], [1]),
        (np.float32([0.1, 0.2] * 9), [0.2, 0.1], [1, 0]),
        (["a", "b"], [np.nan], [GAP]),
        (["2020-01-01", "2020-01-02"], DAYS[1:2], [1]),
        (range(90), ["5", "88.5", "n/a", None], [0, 2, UNSEEN, GAP]),
        (range(90), [-1e9, 29.4, 29.6, 1e9], [0, 0, 1, 2]),
        (DAYS, ["2020-02-15", dt.date(1999, 1, 1), None], [1, 0, GAP]),
        (DAYS, DAYS[[0, 89]].as_unit("s").tz_localize("UTC"), [0, 2]),
        (DAYS, [np.nan], [GAP]),
        (pd.Categorical([*"abc"]), pd.Categorical([*"ca"], [*"zca"]), [2, 0]),
    ],
)
def test_a_value_finds_its_state_in_any_type(fitted, new, codes):
    assert recode(fitted, new, n_bins=3) == codes


@pytest.mark.parametrize(
    ("fitted", "new"),
    [
        (["1", "01"], [1]),
        (["f", "m"], [0, 1]),
        ([0, 1], ["f", "m"]),
        ([0.5, 1.5] * 9, ["1,5"]),
        (range(90), ["1,500"]),
        (range(90), DAYS),
        (range(90), [np.inf]),
        (DAYS, [5]),
        (DAYS, ["01/02/2020"]),
    ],
)
def test_a_value_that_would_be_lost_names_its_column(fitted, new):
    with pytest.raises(ValueError, match="Column 'a'"):
        recode(fitted, new)


def test_new_values_join_the_pool():
    assert recode([*"aabc"], [*"abz"], max_categories=2) == [0, 1, 1]


def test_state_of_takes_labels_numbers_and_gaps():
    binned = column([*range(90), None], n_bins=3)
    assert binned.states == ("[0, 29]", "[30, 59]", "[60, 89]", MISSING)
    values = ["[30, 59]", 45.5, np.int8(70), None, pd.NA, MISSING, "<missing>"]
    assert [binned.state_of(value) for value in values] == [1, 1, 2, 3, 3, 3, 3]
    assert column(DAYS, n_bins=3).state_of(pd.Timestamp("2020-03-30")) == 2
    pooled = column([*"aabc"], max_categories=2)
    assert pooled.state_of(OTHER) == pooled.state_of("<other>") == 1
    for value in ("typo", None):
        with pytest.raises(ValueError, match="not a state of 'a'"):
            pooled.state_of(value)


def test_text_that_spells_a_special_state_stays_text():
    found = column(["<missing>", None])
    assert (found.state_of("<missing>"), found.state_of(None)) == (0, 1)


def test_describe_says_what_became_of_the_column():
    assert column(DAYS, n_bins=2).describe() == (
        "dates in 2 bins ([2020-01-01, 2020-02-14], [2020-02-15, 2020-03-30])"
    )
    assert column(DAYS - DAYS[0], n_bins=2).states == ("[0d, 44d]", "[45d, 89d]")
    assert "identifier" in column([f"id{i}" for i in range(99)]).describe()


@pytest.mark.parametrize(
    "edges",
    [
        np.array([0.5]),
        np.sort(np.random.default_rng(0).lognormal(0, 9, 60)),
        np.array([-1e308, 0, 5e-324, 1e308]),
        np.array([0, 5e-324]),
        2**62 + np.arange(0, 90, 3),
    ],
)
def test_many_points_are_located_as_by_a_binary_search(edges):
    rng = np.random.default_rng(0)
    if edges.dtype == float:
        near = [np.nextafter(edges, way) for way in (-np.inf, np.inf)]
        pool = np.r_[edges, *near, rng.normal(size=99), np.nan, -1.7e308, 1.7e308]
    else:
        pool = np.r_[edges, edges - 1, 0]
    points = rng.choice(pool, 40_000)
    assert (locate(edges, points) == edges.searchsorted(points, side="right")).all()


@pytest.mark.parametrize("missing", ["state", "marginalize"])
@pytest.mark.parametrize("kind", [*FRAMES, *ROWS])
def test_a_few_rows_get_the_codes_that_they_have_among_many(kind, missing):
    X = (FRAMES | ROWS)[kind](arrow_table(gaps=True))
    fitted = fit(X, missing=missing)
    for start in range(0, 200, 20):
        rows = slice(start, start + 20)
        assert (encode(read_table(X[rows]), fitted.domain) == fitted.codes[rows]).all()


@pytest.mark.parametrize("span", [(18, 29), pd.Interval(18, 29)])
@pytest.mark.parametrize("values", [list(range(18, 70)) * 3, [18, 29, 40]])
def test_a_range_in_another_notation_is_told_how_to_write_it(values, span):
    with pytest.raises(ValueError, match=r"give slice\(low, high\)"):
        column(values).state_of(span)
