import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

from sklearn_compmodel import CompositionalModelEstimator, CompositionalRegressor
from sklearn_compmodel.datasets import make_video_survey


def staff(n=4000, seed=0):
    rng = np.random.default_rng(seed)
    sex = rng.choice(["f", "m"], n)
    return pd.DataFrame(
        {
            "team": rng.choice(list("abcdefghijklmnopqrst"), n),
            "sex": sex,
            "site": rng.choice(["north", "south", "west"], n),
            "pay": np.round(rng.normal(3000, 400, n) + 200 * (sex == "m"), 2),
        }
    )


@pytest.fixture(scope="module")
def unlinked():
    return CompositionalModelEstimator(max_marginal_size=1).fit(staff())


@pytest.fixture(scope="module")
def joint():
    X = make_video_survey(as_frame=True, random_state=0)
    return CompositionalModelEstimator().fit(X)


def test_a_lost_link_comes_first_and_alone(unlinked):
    check = unlinked.check_fit(staff())
    assert (check[0].names, check.n_flagged, len(check)) == (("sex", "pay"), 1, 6)
    assert check[0].observed.shape == (2, 5)
    assert check[0].cell_z[1, -1] > 3 > -3 > check[0].cell_z[0, -1]
    assert "1 of 6 two-way" in str(check)
    assert "sex by pay" in str(check)
    assert "*" in str(check[0]).splitlines()[-1]
    assert check.table("team", "sex").labels[0][11:] == ("<rest>",)
    assert CompositionalModelEstimator().fit(staff()).check_fit(staff()).n_flagged == 0


@pytest.mark.filterwarnings("ignore:Blanks are far commoner")
def test_shares_are_those_of_a_weighted_cross_tab_and_of_a_query(joint):
    X = make_video_survey(3000, as_frame=True, random_state=1)
    weights = np.random.default_rng(0).lognormal(size=len(X)) * (1 + (X.sex == "f"))
    X.loc[::7, "T1"] = None
    table = joint.check_fit(X, sample_weight=weights).table("T1", "sex")
    expected = pd.crosstab(X.T1, X.sex, weights, aggfunc="sum", normalize=True)
    assert_allclose(table.observed, expected, atol=1e-4)
    assert_allclose(
        table.modelled, joint.model_.query(["T1", "sex"]).probabilities, atol=0.01
    )
    assert table.to_frame().observed["much", "m"] == table.observed[3, 1]


@pytest.mark.parametrize("spread", [0, 0.8])
def test_a_true_model_has_normal_errors_and_few_alarms(joint, spread):
    cells, n_alarms = [], 0
    for seed in range(10):
        X = joint.sample(600, random_state=seed)
        # With the seed of the rows, the weights would depend on them.
        weights = np.random.default_rng(seed + 1000).lognormal(0, spread, len(X))
        check = joint.check_fit(X, sample_weight=weights)
        n_alarms += check.n_flagged > 0
        cells += [table.cell_z.ravel() for table in check]
    assert n_alarms <= 2
    assert np.mean(np.abs(np.concatenate(cells)) > norm.isf(0.025)) == pytest.approx(
        0.05, abs=0.02
    )


def test_whole_weights_are_repeats_and_others_have_no_scale(unlinked):
    X = staff(500)
    counts = np.arange(len(X)) % 4
    repeated = unlinked.check_fit(X.loc[X.index.repeat(counts)])
    assert unlinked.check_fit(X, None, counts)[0].z == pytest.approx(repeated[0].z)
    small, large = (unlinked.check_fit(X, None, counts * c) for c in (0.01, 100.3))
    assert small[0].z == pytest.approx(large[0].z)
    assert small.table("sex", "pay").z < repeated.table("sex", "pay").z


def test_every_kind_of_table_gives_the_same(unlinked):
    X = staff(900)
    expected = unlinked.check_fit(X)[0].cell_z
    for other in pl.DataFrame(X.to_dict("list")), dd.from_pandas(X, npartitions=3):
        assert_allclose(unlinked.check_fit(other)[0].cell_z, expected)


def test_ranges_are_named_by_their_ends():
    X = pd.DataFrame({"age": np.arange(2000) % 50 + 20, "odd": np.arange(2000) % 2})
    for bins, labels in [
        (None, ("20 to 29", "30 to 39", "40 to 49", "50 to 59", "60 to 69")),
        (
            {"age": range(25, 70, 5)},
            ("< 30", "[30, 40)", "[40, 50)", "[50, 60)", ">= 60"),
        ),
    ]:
        fitted = CompositionalModelEstimator(bins=bins).fit(X)
        assert fitted.check_fit(X)[0].labels[0] == labels


@pytest.mark.parametrize(
    ("estimator", "target"),
    [(CompositionalModelEstimator, "sex"), (CompositionalRegressor, "pay")],
)
def test_a_target_is_checked_if_it_is_given(estimator, target):
    X = staff(2000)
    y = X.pop(target)
    fitted = estimator(max_marginal_size=1).fit(X, y)
    assert set(fitted.check_fit(X, y)[0].names) == {"sex", "pay"}
    assert target not in fitted.check_fit(X).names
    with pytest.raises(ValueError, match="needs y"):
        fitted.check_fit(X, variables=["site", target])


def test_a_wide_or_long_table_is_checked_in_part(unlinked, monkeypatch):
    limits = "sklearn_compmodel.estimator.checking.comparing"
    monkeypatch.setattr(f"{limits}._MOST_ROWS", 5000)
    X = staff(40_000, seed=1)
    table = unlinked.check_fit(X).table("sex", "site")
    errors = table.observed - pd.crosstab(X.sex, X.site, normalize=True).to_numpy()
    assert 1e-4 < np.abs(errors).max() < 0.02
    assert table.z < 3
    monkeypatch.setattr(f"{limits}._MOST_GROUPS", 20)
    assert "picked at random" in str(unlinked.check_fit(X))
    assert unlinked.check_fit(X, variables=["pay", "sex"])[0].names == ("pay", "sex")
    with pytest.raises(ValueError, match="Name fewer"):
        unlinked.check_fit(X, variables=["pay", "team"])
    with pytest.raises(ValueError, match="two variables"):
        unlinked.check_fit(X, variables="pay")
