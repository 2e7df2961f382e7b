"""Predictions and scores on Dask's default scheduler."""

import dask
import dask.array as da
import numpy as np
import pytest
from sklearn.exceptions import NotFittedError

from sklearn_compmodel import CompositionalModelEstimator as Estimator
from sklearn_compmodel import log_likelihood_scorer, make_underfit_scorer
from tests.partitioned.samples import cut, make_messy_table

METHODS = ["predict", "predict_proba", "predict_log_proba", "score_samples"]
TRAIN = make_messy_table(600)
X, y = make_messy_table(seed=1)
X.loc[::40, "q0"] = [f"novel {i % 5}" for i in range(23)]
X.loc[::30, "q2"] = None
# Records that repeat in several partitions.
X.iloc[500:800], y.iloc[500:800] = X.iloc[:300], y.iloc[:300]
WEIGHTS = np.random.default_rng(0).integers(4, size=len(X)) * (np.arange(len(X)) > 99)
BOUNDS = (0, 50, 400, 400, 650)


@pytest.fixture(scope="module")
def classifier():
    return Estimator().fit(*TRAIN)


@pytest.fixture(scope="module")
def density():
    return Estimator(max_categories=8).fit(TRAIN[0])


def refuse(*args, **kwargs):
    raise AssertionError("Something was computed.")


@pytest.mark.parametrize("method", METHODS)
def test_predictions_are_lazy_and_equal(classifier, method):
    with dask.config.set(scheduler=refuse):
        lazy = getattr(classifier, method)(cut(X, *BOUNDS))
    expected = getattr(classifier, method)(X)
    assert isinstance(lazy, da.Array)
    assert (lazy.dtype, lazy.shape[1:]) == (expected.dtype, expected.shape[1:])
    np.testing.assert_array_equal(lazy.compute(), expected)


def test_predictions_can_become_a_column(classifier):
    frame = cut(X, *BOUNDS)
    frame["guess"] = classifier.predict(frame)
    assert frame.compute()["guess"].tolist() == classifier.predict(X).tolist()


def test_an_array_keeps_its_chunks():
    numbers = np.random.default_rng(0).integers(3, size=(100, 4))
    labels = numbers[:, 0] > 0
    estimator = Estimator().fit(numbers, labels)
    chunked = da.from_array(numbers, chunks=(60, 3))
    assert estimator.predict_proba(chunked).chunks == ((60, 40), (2,))
    joint = estimator.score_samples(chunked, da.from_array(labels, chunks=7))
    np.testing.assert_array_equal(
        joint[55:], estimator.score_samples(numbers, labels)[55:]
    )


def test_wrong_use_is_refused_at_once(classifier, density):
    with pytest.raises(ValueError, match="feature names"):
        classifier.predict(cut(X.iloc[:, ::-1], 5))
    with pytest.raises(NotFittedError, match="without y"):
        density.predict_proba(cut(X, 5))
    with pytest.raises(ValueError, match="in memory"):
        make_underfit_scorer(test="g")(density, cut(X, 5))


@pytest.mark.parametrize("weights", [None, WEIGHTS, WEIGHTS / 7])
@pytest.mark.parametrize("mode", ["classifier", "density"])
@pytest.mark.parametrize("scorer", [Estimator.score, log_likelihood_scorer])
def test_scores_are_those_in_memory(request, mode, weights, scorer):
    estimator = request.getfixturevalue(mode)
    ours = scorer(estimator, cut(X, *BOUNDS), cut(y, *BOUNDS), weights)
    assert ours == pytest.approx(scorer(estimator, X, y, weights), rel=1e-6)


def test_many_novel_values_share_a_probability_of_one():
    estimator = Estimator(max_bits_ratio=np.inf).fit(X[["region"]][:10])
    novel = X[["shop"]].set_axis(["region"], axis=1)
    assert estimator.score(cut(novel, *BOUNDS)) == pytest.approx(estimator.score(novel))


@pytest.mark.parametrize("mode", ["classifier", "density"])
def test_no_rows_have_no_score(request, mode):
    with pytest.raises(ValueError, match="X has no rows"):
        request.getfixturevalue(mode).score(cut(X[:0], 0), y[:0])


def test_explanations_are_those_in_memory(classifier):
    ours, expected = classifier.explain(cut(X, *BOUNDS)), classifier.explain(X)
    np.testing.assert_allclose(np.asarray(ours.total), expected.total)
    np.testing.assert_array_equal(ours.classes, expected.classes)
