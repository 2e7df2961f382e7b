import pickle
import warnings
from itertools import combinations

import numpy as np
import pytest
from joblib import Parallel, delayed
from numpy.testing import assert_array_equal
from sklearn.exceptions import NotFittedError

from sklearn_compmodel import (
    BudgetWarning,
    CompositionalModelEstimator,
    UnacceptableModelError,
)
from sklearn_compmodel.estimator import fitting
from tests.estimator.samples import FEATURES, survey


def shared_pairs(estimator):
    return {frozenset(p) for names in estimator.cover_ for p in combinations(names, 2)}


def test_fitted_attributes():
    X, y = survey()
    estimator = CompositionalModelEstimator(base=100).fit(X, y)
    assert estimator.domain_.names == (*FEATURES, "V2")
    assert list(estimator.feature_names_in_) == FEATURES
    assert list(estimator.classes_) == ["never", "often", "sometimes"]
    assert (estimator.n_features_in_, estimator.n_samples_seen_) == (7, 600)
    assert estimator.bases_ == (100,) * len(estimator.cover_)
    assert estimator.stop_reason_ == "converged"
    assert {"V1", "V2"} in shared_pairs(estimator)


def test_a_refit_drops_the_attributes_that_no_longer_hold():
    X, y = survey()
    estimator = CompositionalModelEstimator().fit(X, y).fit(X.to_numpy()[:, :3])
    assert not hasattr(estimator, "classes_")
    assert not hasattr(estimator, "feature_names_in_")
    assert estimator.domain_.names == ("x0", "x1", "x2")
    with pytest.raises(NotFittedError, match="fitted without y"):
        estimator.predict(X.to_numpy()[:, :3])


@pytest.mark.parametrize(
    ("weight", "n_seen"), [(None, 600), (3, 1800), (0.25, 600), ([0, 2] * 300, 600)]
)
def test_rows_seen_follow_the_weights(weight, n_seen):
    estimator = CompositionalModelEstimator().fit(*survey(), sample_weight=weight)
    assert estimator.n_samples_seen_ == n_seen


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("base", 0),
        ("base", 2.5),
        ("base", True),
        ("base", "full"),
        ("base", None),
        ("max_bits_ratio", 0),
        ("max_bits_ratio", np.nan),
        ("max_bits_ratio", "1"),
        ("criterion", "bic"),
        ("criterion", ["predictive"]),
        ("structure", None),
        ("max_marginal_size", 0),
        ("n_jobs", 0),
        ("n_jobs", 1.5),
        ("aggression", 2),
        ("n_bins", 1),
        ("max_categories", 0),
        ("missing", "drop"),
        ("categorical_features", ["height"]),
        ("cover", "age"),
        ("cover", ["age", "sex"]),
        ("cover", [("age", "height")]),
        ("cover", [("age", 0)]),
        ("cover", [()]),
        ("cover", {("age", "sex"), ("sex", "edu")}),
        ("cover", [(0, 8)]),
        ("cover", [(True, False)]),
        ("required", ("age", "sex")),
        ("required", [("age", "sex", "edu")]),
        ("required", zip(["age"], ["sex"], strict=True)),
        ("forbidden", [("age", "age")]),
        ("forbidden", {"age": "sex"}),
    ],
)
def test_a_bad_parameter_is_named(method, name, value):
    estimator = CompositionalModelEstimator(**{name: value})
    with pytest.raises(ValueError, match=name):
        getattr(estimator, method)(*survey(50))
    assert vars(estimator).keys() == estimator.get_params().keys()


def test_numpy_scalars_are_parameters_too():
    estimator = CompositionalModelEstimator(
        base=np.int8(50), max_bits_ratio=np.float32(2), max_marginal_size=np.int64(2)
    ).fit(*survey())
    assert set(estimator.bases_) == {50}
    assert max(map(len, estimator.cover_)) == 2


def test_a_cover_by_name_or_position():
    X, y = survey()
    names = [("V2", "V1"), ("V1", "T1", "Q1"), ("age", "sex"), ("edu", "Q2")]
    positions = [np.array([7, 5]), [5, "T1", 3], {1, 0}, (2, 4)]
    for cover in (names, positions):
        assert CompositionalModelEstimator(cover=cover).fit(X, y).cover_ == tuple(names)


@pytest.mark.parametrize("supervised", [False, True])
def test_required_and_forbidden_pairs(supervised):
    X, y = survey()
    X, y = (X, y) if supervised else (X.join(y), None)
    wanted, unwanted = frozenset(["age", "sex"]), frozenset(["V1", "V2"])
    free = shared_pairs(CompositionalModelEstimator().fit(X, y))
    assert (wanted in free, unwanted in free) == (False, True)
    estimator = CompositionalModelEstimator(required=[(0, "sex")], forbidden=[(5, 7)])
    bound = shared_pairs(estimator.fit(X, y))
    assert (wanted in bound, unwanted in bound) == (True, False)


@pytest.mark.parametrize(
    ("parameters", "cell", "error"),
    [
        ({"base": -1}, 1.0, ValueError),
        ({}, np.inf, ValueError),
        ({"required": [("age", "sex")]}, 1.0, ValueError),
        ({"cover": [(0, 1)], "max_bits_ratio": 1e-4}, 1.0, UnacceptableModelError),
        ({"max_bits_ratio": 1e-4}, 1.0, BudgetWarning),
    ],
)
def test_a_failed_refit_leaves_the_earlier_fit_whole(parameters, cell, error):
    X, y = survey()
    estimator = CompositionalModelEstimator().fit(X, y)
    expected = estimator.predict_proba(X)
    before = dict(vars(estimator.set_params(**parameters)))
    other = X[["age", "sex"]].set_axis(["a", "b"], axis=1).assign(c=cell)
    with warnings.catch_warnings(action="error"), pytest.raises(error):
        estimator.fit(other)
    assert vars(estimator).keys() == before.keys()
    assert all(vars(estimator)[name] is value for name, value in before.items())
    assert_array_equal(estimator.predict_proba(X), expected)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_the_budget_warning_points_at_the_call(method):
    estimator = CompositionalModelEstimator(max_bits_ratio=0.001)
    with pytest.warns(BudgetWarning, match="max_bits_ratio") as caught:
        getattr(estimator, method)(*survey())
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize(("n_jobs", "n_threads"), [(None, 1), (3, 3)])
def test_n_jobs_reaches_the_rows(n_jobs, n_threads):
    estimator = CompositionalModelEstimator(n_jobs=n_jobs)
    assert fitting.read_training(estimator, *survey(), None).rows.n_jobs == n_threads


def test_threads_stay_within_a_workers_share(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    read = delayed(fitting.read_training)
    estimators = [CompositionalModelEstimator(n_jobs=n) for n in (1, 8)]
    jobs = [read(estimator, *survey(), None) for estimator in estimators]
    results = Parallel(2, prefer="threads")(jobs)
    assert [training.rows.n_jobs for training in results] == [1, 2]


def test_a_pickle_holds_no_rows():
    X, y = survey(3000)
    estimator = CompositionalModelEstimator(cover=[("V2", "V1")])
    small = len(pickle.dumps(estimator.fit(X[:300], y[:300])))
    assert len(pickle.dumps(estimator.fit(X, y))) < small + 100
