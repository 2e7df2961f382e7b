import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import roc_auc_score
from sklearn.utils import estimator_checks

from sklearn_compmodel import (
    CompositionalImputer,
    CompositionalModelEstimator,
    CompositionalOutlierDetector,
)
from sklearn_compmodel.estimator.saving import save_wrapper

pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn_compmodel.exceptions.BudgetWarning"
)


def people(n_rows, seed):
    """A synthetic table whose columns all follow one hidden number."""
    rng = np.random.default_rng(seed)
    hidden = rng.normal(size=(n_rows, 1))
    x = hidden + 0.4 * rng.normal(size=(n_rows, 4))
    return pd.DataFrame(
        {
            "height": (170 + 8 * x[:, 0]).round(),
            "pay": np.exp(7 + x[:, 1] / 2).round(2),
            "level": x[:, 2],
            "group": np.where(x[:, 3] > 0, "a", "b"),
        }
    )


@pytest.fixture(scope="module")
def detector():
    return CompositionalOutlierDetector().fit(people(2000, 0))


@estimator_checks.parametrize_with_checks([CompositionalOutlierDetector()])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_about_one_new_row_in_twenty_is_flagged():
    def flagged(contamination):
        detector, new = (
            CompositionalOutlierDetector(contamination=contamination),
            people(999, 9),
        )
        return np.mean(
            [detector.fit(people(200, s)).predict(new) < 0 for s in range(7)]
        )

    assert 0.03 < flagged("auto") < 0.08 < flagged(0.05)


def test_a_few_common_records_are_not_flagged():
    X = np.random.default_rng(0).integers(2, size=(4000, 1)).repeat(3, axis=1)
    found = (
        CompositionalOutlierDetector().fit(X).predict([[0, 0, 0], [1, 1, 1], [0, 1, 1]])
    )
    assert found.tolist() == [1, 1, -1]


def test_contamination_is_a_share_of_the_weighted_training_rows():
    X, weights = people(500, 0), np.random.default_rng(0).random(500)
    detector = CompositionalOutlierDetector(contamination=0.2)
    flagged = detector.fit(X, sample_weight=weights).predict(X) < 0
    assert 0.19 < np.average(flagged, weights=weights) <= 0.2


def test_absurd_numbers_and_odd_combinations_are_found(detector):
    new = people(500, 1)
    for odd in ({"height": 17}, {"pay": 1e7}, {"level": -30.0}):
        assert (detector.predict(new.assign(**odd)) < 0).all()
    mixed = new.apply(np.random.default_rng(0).permutation)
    scores = detector.score_samples(pd.concat([new, mixed]))
    assert roc_auc_score(np.arange(1000) < 500, scores) > 0.8


@pytest.mark.parametrize("hidden", [["level"], ["height", "pay"], ["group"]])
def test_gaps_make_a_row_neither_odd_nor_usual(detector, hidden):
    new = people(2000, 1)
    gapped = new.assign(**dict.fromkeys(hidden, np.nan))
    scores = detector.score_samples(gapped)
    both = np.append(detector.score_samples(new), scores)
    assert roc_auc_score(np.arange(4000) < 2000, both) == pytest.approx(0.5, abs=0.04)
    assert 0.06 < np.mean(scores < np.quantile(both[:2000], 0.1)) < 0.14
    assert_allclose(detector.score_samples(gapped[::-7]), scores[::-7])


def test_a_cluster_of_outliers_among_the_training_rows_is_still_found():
    X = np.random.default_rng(0).normal(size=(2000, 6))
    X[::20] = 2.5 + 0.5 * X[::20]
    detector = CompositionalOutlierDetector().fit(X[:1000])
    is_usual = np.arange(1000) % 20 > 0
    joint = roc_auc_score(is_usual, detector.estimator_.score_samples(X[1000:]))
    assert roc_auc_score(is_usual, detector.score_samples(X[1000:])) > max(joint, 0.9)


def test_the_order_of_the_rows_does_not_move_the_threshold(detector):
    other = CompositionalOutlierDetector().fit(people(2000, 0)[::-1])
    assert other.offset_ == pytest.approx(detector.offset_)


@pytest.mark.parametrize("contamination", [0, 0.6, "some", None])
def test_a_bad_contamination_is_named(contamination):
    with pytest.raises(ValueError, match="contamination"):
        CompositionalOutlierDetector(contamination=contamination).fit([[1], [2]])


@pytest.mark.parametrize("kind", [CompositionalImputer, CompositionalOutlierDetector])
def test_parameters_of_the_default_estimator_can_be_set(kind):
    fitted = kind().set_params(estimator__n_bins=3).fit(people(200, 0)).estimator_
    assert_array_equal(fitted.domain_.sizes, [3, 3, 3, 2])
    assert fitted.missing == "marginalize"
    assert kind().estimator is None


def customers(n_rows, seed):
    """Twenty answers, whose chance drowns the cost of one cell."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.geometric(0.5, (n_rows, 20)).clip(max=6)).add_prefix("q")
    return X.assign(
        age=rng.integers(18, 80, n_rows),
        debt=(rng.lognormal(8, 1, n_rows) * rng.integers(2, size=n_rows)).round(),
        profit=rng.normal(1, 1, n_rows),
        born=pd.Timestamp("1971")
        + pd.to_timedelta(rng.integers(9000, size=n_rows), "D"),
    )


@pytest.mark.parametrize(
    ("name", "slip"),
    [("age", -1), ("age", 200), ("debt", -5), ("q0", -1), ("born", "2199-01-01")],
)
def test_an_impossible_number_is_flagged_in_new_rows_and_at_fit(name, slip):
    X, new = customers(600, 0), customers(100, 1)
    new.loc[:, name] = X.loc[:2, name] = slip
    detector = CompositionalOutlierDetector(contamination=0.01).fit(X)
    assert (detector.predict(X[:3]) < 0).all()
    assert (detector.predict(new) < 0).all()


def test_a_sign_or_a_tail_that_the_column_has_is_no_slip():
    detector = CompositionalOutlierDetector().fit(customers(600, 0))
    new = customers(100, 1)
    for usual in ({"profit": -0.5}, {"born": pd.Timestamp("1969-12")}, {"debt": 5e4}):
        assert np.mean(detector.predict(new.assign(**usual)) < 0) < 0.8


@pytest.mark.parametrize(
    ("unfitted", "method"),
    [
        (CompositionalOutlierDetector(), "decision_function"),
        (CompositionalImputer().set_params(estimator__n_bins=5), "transform"),
        (
            CompositionalImputer(
                sample_posterior=True, add_indicator=True, random_state=0
            ),
            "transform",
        ),
    ],
)
def test_a_saved_detector_or_imputer_answers_as_before(unfitted, method, tmp_path):
    X, path = people(300, 0), tmp_path / "model"
    X.loc[::5, "pay"], X.loc[1, "height"] = np.nan, -170
    with pytest.raises(NotFittedError):
        unfitted.save(path)
    fitted = clone(unfitted).fit(X)
    fitted.save(path)
    loaded = type(fitted).load(path)
    assert repr(loaded) == repr(fitted)
    assert_array_equal(loaded.feature_names_in_, X.columns)
    assert_array_equal(getattr(loaded, method)(X), getattr(fitted, method)(X))
    joint = CompositionalModelEstimator.load(path)
    assert joint.model_.to_bytes() == fitted.estimator_.model_.to_bytes()
    joint.save(path)
    with pytest.raises(ValueError, match=r"holds no (imputer|detector)"):
        type(fitted).load(path)


@pytest.mark.parametrize("key", ["offset", "log_shares", "fences", "slip_cost"])
@pytest.mark.parametrize("value", [None, "x", [[3, 0, 1]], [[9, 0, 1]]])
def test_a_damaged_detector_is_refused(detector, key, value, tmp_path):
    save_wrapper(detector, detector._learned() | {key: value}, tmp_path / "model")
    with pytest.raises(ValueError, match="Cannot load"):
        CompositionalOutlierDetector.load(tmp_path / "model")
