"""The estimator inside scikit-learn's tools."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import clone, config_context
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import StackingClassifier
from sklearn.metrics import log_loss
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    cross_val_predict,
    cross_validate,
    learning_curve,
)
from sklearn.pipeline import make_pipeline

from sklearn_compmodel import CompositionalModelEstimator
from tests.estimator.samples import survey

X, y = survey(900)
WEIGHTS = np.arange(900) % 3
PRIOR_LOSS = log_loss(y, np.tile(y.value_counts(normalize=True).sort_index(), (900, 1)))

both_modes = pytest.mark.parametrize("target", [y, None], ids=["classes", "density"])


@both_modes
def test_pipeline_routes_weights_to_fit_and_score(target):
    kept = ["V1", "Q2", "T1"]
    direct = CompositionalModelEstimator().fit(X[kept], target, WEIGHTS)
    with config_context(enable_metadata_routing=True):
        last = CompositionalModelEstimator().set_fit_request(sample_weight=True)
        pipeline = make_pipeline(
            make_column_transformer(("passthrough", kept)),
            last.set_score_request(sample_weight=True),
        ).fit(X, target, sample_weight=WEIGHTS)
        score = pipeline.score(X, target, sample_weight=WEIGHTS)
    assert score == pytest.approx(direct.score(X[kept], target, WEIGHTS))
    assert_allclose(pipeline.score_samples(X), direct.score_samples(X[kept]))


@both_modes
def test_parallel_grid_search_rejects_a_coarse_base(target):
    grid = {"base": [4, 600]}
    search = GridSearchCV(CompositionalModelEstimator(), grid, cv=3, n_jobs=2)
    assert search.fit(X, target).best_params_ == {"base": 600}
    serial = clone(search).set_params(n_jobs=1).fit(X, target)
    assert_allclose(search.best_score_, serial.best_score_)


def test_cross_validate_routes_weights():
    with config_context(enable_metadata_routing=True):
        estimator = CompositionalModelEstimator().set_fit_request(sample_weight=True)
        results = cross_validate(
            estimator.set_score_request(sample_weight=False),
            X,
            y,
            cv=KFold(3),
            params={"sample_weight": 2 * WEIGHTS},
            return_estimator=True,
        )
    assert [fitted.n_samples_seen_ for fitted in results["estimator"]] == [1200] * 3


def test_cross_val_predict_beats_the_prior():
    estimator = CompositionalModelEstimator()
    probabilities = cross_val_predict(estimator, X, y, cv=3, method="predict_proba")
    assert log_loss(y, probabilities) < 0.95 * PRIOR_LOSS


@pytest.mark.parametrize(
    "wrapper",
    [
        CalibratedClassifierCV(CompositionalModelEstimator(), cv=3),
        StackingClassifier([("model", CompositionalModelEstimator())], cv=3),
    ],
    ids=["calibrated", "stacked"],
)
def test_wrappers_beat_the_prior(wrapper):
    probabilities = wrapper.fit(X[:600], y[:600]).predict_proba(X[600:])
    assert log_loss(y[600:], probabilities) < 0.95 * PRIOR_LOSS


@both_modes
@pytest.mark.parametrize("incremental", [False, True])
def test_learning_curve_rises(target, incremental):
    *_, scores = learning_curve(
        CompositionalModelEstimator(),
        X,
        target,
        train_sizes=[60, 600],
        cv=KFold(3),
        exploit_incremental_learning=incremental,
        error_score="raise",
    )
    few, many = scores.mean(axis=1)
    assert 0 < few < many <= 1


def test_clone_and_pickle():
    estimator = CompositionalModelEstimator(base=50, required=[("age", "sex")])
    expected = estimator.fit(X, y).predict_proba(X)
    assert not hasattr(clone(estimator), "model_")
    assert_array_equal(clone(estimator).fit(X, y).predict_proba(X), expected)
    assert_array_equal(pickle.loads(pickle.dumps(estimator)).predict_proba(X), expected)
