import numpy as np
import pytest

from sklearn_compmodel.domain import UNSEEN
from tests.columns.helpers import column, fit, frame, recode


def test_a_given_number_of_bins_hold_even_shares():
    x = np.random.default_rng(0).lognormal(size=1000)
    assert np.bincount(fit(frame(x), n_bins=5).codes[:, 0]).tolist() == [200] * 5


def test_a_mostly_zero_column_keeps_bins_for_the_rest():
    x = np.append(np.zeros(900), np.arange(1, 101))
    shares = np.bincount(fit(frame(x), n_bins=5).codes[:, 0])
    assert shares.tolist() == [900, 25, 25, 25, 25]


@pytest.mark.parametrize(
    ("n_rows", "n_bins"), [(15, 3), (50, 8), (500, 24), (5000, 40), (200_000, 64)]
)
def test_bins_grow_with_the_rows_and_are_finest_at_the_ends(n_rows, n_bins):
    rows = np.bincount(
        fit(frame(np.random.default_rng(0).normal(size=n_rows))).codes[:, 0]
    )
    assert n_bins <= len(rows) <= 1.1 * n_bins
    assert 3 <= rows[0] <= 5 + n_rows / 500 >= rows[-1] >= 3
    assert rows.max() < 1.7 * n_rows / n_bins


def test_a_flat_column_has_no_coarse_middle():
    bins = column(np.random.default_rng(0).random(5000)).bins
    assert len(bins) <= 64
    assert np.subtract(bins.highs, bins.lows).max() < 1.2 / 40


def test_bins_do_not_depend_on_the_class():
    x = np.random.default_rng(0).normal(size=500)
    assert column(x, x > 0.3) == column(x)


def test_a_small_group_far_out_gets_bins_of_its_own():
    x = np.random.default_rng(0).normal(size=50_000)
    x[:100] += 4
    codes = fit(frame(x)).codes[:, 0]
    assert np.mean(np.flatnonzero(codes == codes.max()) < 100) > 0.9


def test_a_value_that_outweighs_a_bin_stands_alone():
    x = np.random.default_rng(0).normal(size=5000)
    x[:200] = 0
    found = column(np.minimum(x, 1.5))
    assert {0, 1.5} <= set(found.states)
    assert 36 <= found.n_bins <= 40


def test_no_bin_spans_the_void_between_two_clusters():
    bins = column(np.arange(700) % 3 * 100 + np.random.default_rng(0).random(700)).bins
    assert np.subtract(bins.highs, bins.lows).max() < 1


def test_well_filled_whole_numbers_keep_their_own_ordered_states():
    stores = np.arange(20_000) % 500 * 7
    found = column(stores)
    assert found.states == found.points == tuple(range(0, 3500, 7))
    assert found.n_ordered == 500
    assert column(stores[:2000]).n_bins <= 64
    assert column(stores + 0.5).n_bins <= 64


def test_an_unseen_number_on_a_scale_goes_to_its_nearest_state():
    assert recode([1, 2, 5, 9] * 9, [0, 3, 4, 8.5, 70]) == [0, 1, 2, 3, 3]
    assert recode([1, 2, 5, 9] * 9, ["70", "n/a"]) == [3, UNSEEN]
    assert recode([0, 1] * 9, [2]) == [UNSEEN]
    assert recode([1, 2, 5] * 9, [9], categorical_features="all") == [UNSEEN]
    with pytest.raises(ValueError, match="7 is not a state"):
        column([1, 2, 5]).state_of(7)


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
