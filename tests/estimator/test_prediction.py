import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp
from sklearn import config_context
from sklearn.exceptions import NotFittedError

from sklearn_compmodel import CompositionalModelEstimator
from tests.estimator.samples import survey


@pytest.fixture(scope="module")
def classifier():
    return CompositionalModelEstimator().fit(*survey())


@pytest.fixture(scope="module")
def density():
    return CompositionalModelEstimator().fit(survey()[0])


def test_posterior_and_density_follow_from_the_joint(classifier):
    X, _ = survey(40)
    joint = np.column_stack(
        [classifier.score_samples(X, [label] * 40) for label in classifier.classes_]
    )
    evidence = logsumexp(joint, axis=1)
    assert_allclose(classifier.score_samples(X), evidence)
    assert_allclose(classifier.predict_log_proba(X), joint - evidence[:, None])
    assert_array_equal(classifier.predict(X), classifier.classes_[joint.argmax(axis=1)])


def test_unseen_values_are_summed_out_and_then_charged(classifier, density):
    X, y = survey(10)
    unseen, gaps = X.assign(V1="new", age="old"), X.assign(V1=None, age=None)
    assert_array_equal(classifier.predict_proba(unseen), classifier.predict_proba(gaps))
    for estimator in (classifier, density):
        cost = estimator.score_samples(gaps) - estimator.score_samples(unseen)
        assert_allclose(cost, 2 * np.log(601))
    cost = classifier.score_samples(X) - classifier.score_samples(X, y + "!")
    assert_allclose(cost, np.log(601))


def test_y_must_match_the_rows_and_the_fit(classifier, density):
    X, y = survey(10)
    with pytest.raises(ValueError, match="10 rows, but y has 9"):
        classifier.score_samples(X, y[:9])
    with pytest.raises(NotFittedError, match="without y"):
        density.score_samples(X, y)


@pytest.mark.parametrize("method", ["predict_proba", "score_samples"])
@pytest.mark.parametrize("working_memory", [1e-9, 0.004])
def test_blocks_do_not_change_the_result(classifier, method, working_memory):
    X, y = survey(30)
    X.loc[::4, "V1"] = None
    arguments = (X, y) if method == "score_samples" else (X,)
    whole = getattr(classifier, method)(*arguments)
    with config_context(working_memory=working_memory):
        assert_allclose(getattr(classifier, method)(*arguments), whole, rtol=1e-12)


def test_memory_beyond_the_result_honours_working_memory():
    X = np.random.default_rng(0).integers(3, size=(100_000, 40), dtype=np.int8)
    estimator = CompositionalModelEstimator().fit(X[:500])
    with config_context(working_memory=1):
        tracemalloc.start()
        result = estimator.score_samples(X)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak - result.nbytes < 2**20 < X.nbytes


@pytest.mark.parametrize("method", ["sample", "summary"])
def test_an_unfitted_estimator_says_so(method):
    with pytest.raises(NotFittedError):
        getattr(CompositionalModelEstimator(), method)()


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, np.asarray])
def test_samples_are_the_kind_of_table_that_was_fitted(convert):
    X, y = survey()
    table = convert(X)
    estimator = CompositionalModelEstimator().fit(table, y)
    rows, labels = estimator.sample(20, random_state=0)
    assert (type(rows), rows.shape, len(labels)) == (type(table), (20, 7), 20)
    assert set(labels) <= set(y)
    assert (estimator.score_samples(rows, labels) > -20).all()


def test_samples_can_be_given_features_and_the_class(classifier):
    given = {"sex": "f", "V2": "often"}
    X, y = classifier.sample(4000, given=given, random_state=0)
    assert (set(X["sex"]), set(y)) == ({"f"}, {"often"})
    expected = classifier.model_.query(["V1"], given=given).probabilities
    shares = X["V1"].value_counts(normalize=True).sort_index()
    assert_allclose(shares, expected, atol=0.03)


@pytest.mark.parametrize("seeded", [int, np.random.RandomState, np.random.default_rng])
def test_samples_follow_random_state(density, seeded):
    first = density.sample(20, random_state=seeded(0))
    assert first.equals(density.sample(20, random_state=seeded(0)))
    assert not first.equals(density.sample(20, random_state=seeded(1)))


def test_unseeded_samples_differ(density):
    assert not density.sample(50).equals(density.sample(50))


@pytest.mark.parametrize(("n", "error"), [(0, ValueError), (2.5, TypeError)])
def test_a_bad_sample_size_is_named(density, n, error):
    with pytest.raises(error, match="n_samples"):
        density.sample(n)
