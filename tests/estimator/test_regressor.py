import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm

from sklearn_compmodel import CompositionalModelEstimator, CompositionalRegressor

pytestmark = pytest.mark.filterwarnings("ignore::sklearn_compmodel.BudgetWarning")


def prices(n_rows, seed=0):
    """Return X and y, and the true mean and deviation of each y."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {"size": rng.uniform(0, 4, n_rows), "town": rng.choice(["a", "b"], n_rows)}
    )
    mean, deviation = 10 + X["size"], np.where(X.town == "a", 0.5, 1.5)
    return X, pd.Series(rng.normal(mean, deviation), name="price"), mean, deviation


@pytest.fixture(scope="module")
def regressor():
    return CompositionalRegressor().fit(*prices(5000)[:2])


def test_means_and_quantiles_are_near_the_true_ones(regressor):
    X, y, mean, deviation = prices(3000, seed=1)
    assert np.abs(regressor.predict(X) - mean).mean() < 0.15
    levels = [0.05, 0.5, 0.95]
    found = regressor.predict_quantiles(X, levels)
    assert np.abs(found.T - norm.ppf(np.c_[levels], mean, deviation)).mean() < 0.25
    assert_allclose((np.c_[y] <= found).mean(axis=0), levels, atol=0.025)


def test_means_quantiles_and_samples_read_one_distribution(regressor):
    row = {"size": 1.0, "town": "b"}
    _, drawn = regressor.sample(40_000, given=row, random_state=0)
    assert regressor.predict(row)[0] == pytest.approx(drawn.mean(), abs=0.03)
    levels = np.linspace(0.01, 0.99, 50)
    (found,) = regressor.predict_quantiles(row, levels)
    assert (np.diff(found) > 0).all()
    assert_allclose((drawn[:, None] <= found).mean(axis=0), levels, atol=0.01)


@pytest.mark.parametrize("kind", [int, bool, object, "category"])
def test_a_short_scale_gives_its_own_values(kind):
    X = np.repeat([["a"], ["b"]], 400, axis=0)
    y = pd.Series([1, 0, 0, 0] * 100 + [1, 1, 1, 0] * 100).astype(kind)
    fitted = CompositionalRegressor().fit(X, y)
    assert_allclose(fitted.predict(X[[0, -1]]), [0.25, 0.75], atol=0.03)
    found = fitted.predict_quantiles(X[[0, -1]], [0, 0.5, 1])
    assert_array_equal(found, [[0, 0, 1], [0, 1, 1]])


def test_a_constant_is_predicted():
    fitted = CompositionalRegressor().fit(prices(50)[0], np.full(50, 2.5))
    assert_array_equal(fitted.predict_quantiles(prices(2)[0], 0.9), [[2.5], [2.5]])


def test_a_file_opens_only_as_its_own_kind(regressor, tmp_path):
    X, y, *_ = prices(100, seed=1)
    regressor.save(path := tmp_path / "model")
    loaded = CompositionalRegressor.load(path)
    assert_array_equal(loaded.predict(X), regressor.predict(X))
    assert_array_equal(*(r.predict_quantiles(X, [0.1]) for r in (loaded, regressor)))
    assert loaded.summary().startswith("Regressor of price")
    with pytest.raises(ValueError, match=r"CompositionalRegressor\.load"):
        CompositionalModelEstimator.load(path)
    CompositionalModelEstimator().fit(X, y > 12).save(path)
    with pytest.raises(ValueError, match=r"CompositionalModelEstimator\.load"):
        CompositionalRegressor.load(path)


def test_dask_and_a_stream_give_the_same_model():
    X, y, *_ = prices(600)
    whole = CompositionalRegressor().fit(X, y)
    batched = CompositionalRegressor().partial_fit(X[:300], y[:300])
    assert_array_equal(
        batched.partial_fit(X[300:], y[300:]).predict(X), whole.predict(X)
    )
    lazy = dd.from_pandas(X, 3)
    on_dask = CompositionalRegressor().fit(lazy, dd.from_pandas(y, 3))
    assert_allclose(
        on_dask.predict_quantiles(lazy, [0.1, 0.9]).compute(),
        whole.predict_quantiles(X, [0.1, 0.9]),
    )


@pytest.mark.parametrize("y", [["a", "b"], pd.date_range("2020", periods=2), [1, None]])
def test_a_target_that_is_no_number_is_refused(y):
    with pytest.raises(ValueError, match=r"y must hold numbers|y contains NaN"):
        CompositionalRegressor().fit([[1], [2]], y)


@pytest.mark.parametrize("quantiles", [[5, 95], [[0.5]], "median", [np.nan], None])
def test_bad_levels_are_refused(regressor, quantiles):
    with pytest.raises(ValueError, match="quantiles must be"):
        regressor.predict_quantiles(prices(2)[0], quantiles)


def test_a_classifier_of_prices_points_to_the_regressor():
    X, y, *_ = prices(150)
    with pytest.raises(ValueError, match="CompositionalRegressor"):
        CompositionalModelEstimator().fit(X, y)
    with pytest.warns(UserWarning, match="CompositionalRegressor"):
        CompositionalModelEstimator().fit(X, (1000 * y).round())


def test_asking_for_a_mean_within_a_range_changes_no_later_answer():
    X, y, *_ = prices(300)
    fitted = CompositionalRegressor().fit(X, y)
    predicted, mean = fitted.predict(X), fitted.model_.expectation("price")
    assert 11 <= fitted.model_.expectation("price", {"price": slice(11, 11.1)}) <= 11.1
    assert_array_equal(fitted.predict(X), predicted)
    assert fitted.model_.expectation("price") == mean


@pytest.mark.parametrize("key", ["price", 2])
def test_the_target_takes_the_users_own_edges(key):
    X, y, *_ = prices(300)
    fitted = CompositionalRegressor(bins={key: [11, 13]}).fit(X, y)
    assert fitted.domain_["price"].states == ("< 11", "[11, 13)", ">= 13")
    assert fitted.predict(X).mean() == pytest.approx(y.mean(), abs=0.1)


@pytest.mark.parametrize("structure", ["general", "tables"])
def test_explain_recovers_the_parts_of_an_additive_truth(structure):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(3, size=(4000, 3)), columns=["a", "b", "noise"])
    parts = (X - 1).to_numpy() * [2, -1, 0]
    y = 50 + parts.sum(axis=1) + rng.normal(size=4000)
    model = CompositionalRegressor(structure=structure).fit(X, y)
    why = model.explain(X[:200])
    assert (why.names, why.classes) == (["a", "b", "noise"], None)
    assert_allclose(why.total, model.predict(X[:200]))
    assert_allclose(why.rest, y.mean(), atol=0.1)
    assert np.ptp(why.rest) < 1e-5
    # A table is shared evenly by its features, so only terms tell them apart.
    if structure == "general":
        assert np.abs(why.shares - parts[:200]).mean() < 0.15
    lazy = model.explain(dd.from_pandas(X[:200], npartitions=2))
    assert_allclose(lazy.shares.compute(), why.shares, atol=1e-9)
