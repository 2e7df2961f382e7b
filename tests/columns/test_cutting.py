import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from sklearn_compmodel.columns.states.cutting import class_starts
from tests.columns.helpers import column, fit, frame


def test_bins_without_a_class_hold_even_shares():
    x = np.random.default_rng(0).lognormal(size=1000)
    assert np.bincount(fit(frame(x), n_bins=5).codes[:, 0]).tolist() == [200] * 5


def test_a_mostly_zero_column_keeps_bins_for_the_rest():
    x = np.append(np.zeros(900), np.arange(1, 101))
    shares = np.bincount(fit(frame(x), n_bins=5).codes[:, 0])
    assert shares.tolist() == [900, 25, 25, 25, 25]


def test_the_first_cut_is_that_of_a_decision_stump():
    rng = np.random.default_rng(0)
    x = rng.integers(200, size=3000)
    y = (x + rng.normal(0, 30, 3000)) // 90
    stump = DecisionTreeClassifier(max_depth=1, criterion="entropy").fit(x[:, None], y)
    assert column(x, y, n_bins=2).bins.edges.tolist() == [stump.tree_.threshold[0]]


def test_a_narrow_band_of_one_class_gets_its_own_bin():
    x = np.arange(2000) % 200
    assert "[71, 74]" in column(x, (x > 70) & (x < 75)).states


def test_a_column_that_says_nothing_alone_keeps_some_bins():
    rng = np.random.default_rng(0)
    assert 3 <= column(rng.normal(size=500), rng.integers(2, size=500)).n_bins <= 6


def test_a_short_scale_is_cut_only_where_the_class_sees_an_order():
    x = np.arange(2000) % 20
    assert column(x, np.arange(2000) // 1000).states == tuple(range(20))
    assert column(x, x // 4).states[:2] == ("[0, 3]", "[4, 7]")
    assert column(x % 12, x % 12 > 5).states == tuple(range(12))


@pytest.mark.parametrize(
    "x",
    [
        1 + np.arange(40) * np.finfo(float).eps,
        np.linspace(-1, 1, 40) * np.finfo(float).max,
        np.arange(40) * 5e-324,
        2**63 - 1 - np.arange(40)[::-1],
        np.arange(40).astype("m8[ns]"),
        np.arange("1500", "9500", 200, dtype="M8[Y]").astype("M8[s]"),
    ],
)
def test_extreme_values_are_cut_like_any_others(x):
    fitted = fit(frame(x), n_bins=4)
    assert fitted.codes[:, 0].tolist() == np.repeat(range(4), 10).tolist()
    assert len(set(fitted.domain[0].states)) == 4


def test_slices_without_rows_are_halved_too():
    counts = np.array([[50, 0], [0, 0], [0, 0], [0, 50]])
    assert class_starts(counts, 4).tolist() == [0, 1, 2, 3]
