import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris
from sklearn.metrics import log_loss

from sklearn_compmodel import OTHER, CompositionalModelEstimator, UnacceptableModelError
from sklearn_compmodel.estimator import reservoir, streams
from tests.estimator.samples import survey

pytestmark = pytest.mark.filterwarnings("ignore::sklearn_compmodel.BudgetWarning")

COVER = [("age", "edu", "Q1"), ("Q1", "age", "V1"), ("V1", "T1"), ("sex", "Q2")]


def stream(estimator, X, y=None, weights=None, size=300):
    for start in range(0, len(X), size):
        X_part, y_part, weight_part = (
            part if part is None else part[start : start + size]
            for part in (X, y, weights)
        )
        estimator.partial_fit(X_part, y_part, sample_weight=weight_part)
    return estimator


@pytest.mark.parametrize("weights", [None, np.arange(900) % 3], ids=["rows", "counts"])
@pytest.mark.parametrize("supervised", [False, True])
def test_batches_equal_one_fit(supervised, weights):
    X, y = survey(900)
    # Later batches bring a first category, a gap and a first class.
    X.loc[400:450, "age"], X.loc[700:720, "V1"], y[800:] = "0-14", None, "always"
    y = y if supervised else None
    cover = COVER + [("V1", "Q2", "V2")] * supervised
    whole = CompositionalModelEstimator(cover=cover).fit(X, y, weights)
    batched = stream(CompositionalModelEstimator(cover=cover), X, y, weights)
    assert batched.stop_reason_ == "converged"
    assert batched.domain_ == whole.domain_
    assert batched.model_.to_bytes() == whole.model_.to_bytes()
    assert (batched.data_bits_, batched.n_samples_seen_) == (whole.data_bits_, 900)
    assert_array_equal(batched.score_samples(X, y), whole.score_samples(X, y))


def test_a_long_stream_with_a_cover_is_not_refitted_at_every_batch(monkeypatch):
    X, _ = survey(3000)
    monkeypatch.setattr(streams, "_EXACT_CELLS", X[:1000].size)
    estimator = CompositionalModelEstimator(cover=COVER).partial_fit(X[:900])
    first = estimator.model_
    assert estimator.partial_fit(X[:10]).model_ is not first
    second = estimator.partial_fit(X).model_
    assert estimator.partial_fit(X[:10]).model_ is second


def test_the_budget_grows_with_the_stream():
    X, _ = survey(3000)
    estimator = CompositionalModelEstimator(max_bits_ratio=0.03).partial_fit(X[:300])
    assert estimator.stop_reason_ == "budget"
    bits, fit = estimator.model_bits_, estimator.score_samples(X).mean()
    stream(estimator, X[300:], size=900)
    assert estimator.data_bits_ == CompositionalModelEstimator().fit(X).data_bits_
    assert bits < estimator.model_bits_ < 0.03 * estimator.data_bits_
    assert estimator.score_samples(X).mean() > fit
    assert estimator.stop_reason_ == "converged"


def test_rows_one_at_a_time():
    X, _ = survey(60)
    cover = [("sex", "Q1")]
    estimator = CompositionalModelEstimator(cover=cover, max_bits_ratio=np.inf)
    expected = estimator.fit(X).score_samples(X)
    batched = stream(CompositionalModelEstimator(**estimator.get_params()), X, size=1)
    assert_array_equal(batched.score_samples(X), expected)


def test_classes_are_admitted_before_their_rows():
    X, y = survey()
    estimator = CompositionalModelEstimator().partial_fit(X, y, classes=["always"])
    estimator.partial_fit(X, y, classes=["weekly"])
    assert list(estimator.classes_) == sorted([*set(y), "always", "weekly"])
    assert 0 < estimator.predict_proba(X)[:, [0, -1]].mean() < 0.01


def test_one_fractional_batch_makes_all_weights_relative_as_in_one_fit():
    estimator = CompositionalModelEstimator(max_bits_ratio=np.inf)
    estimator.partial_fit([["a"], ["b"]], sample_weight=[9, 1])
    estimator.partial_fit([["a"], ["b"]] * 500, sample_weight=[0.1, 0.3] * 500)
    assert estimator.n_samples_seen_ == 1002
    assert_allclose(np.exp(estimator.score_samples([["a"]])), 59 / 210, atol=2e-3)


@pytest.mark.parametrize("first_gap", [0, 600])
def test_gaps_are_summed_out_in_a_stream(first_gap):
    X, _ = survey(3000)
    gappy = X.copy()
    # Dropping the rows with gaps would thin out the young.
    gappy.loc[(X.index >= first_gap) & (X.age == "15-29") & (X.sex == "f"), "V1"] = None
    estimator = CompositionalModelEstimator(cover=COVER, missing="marginalize")
    stream(estimator, gappy, size=600)
    assert estimator.n_samples_seen_ == 3000
    shares = pd.crosstab(X.age, X.V1, normalize=True)
    assert_allclose(
        estimator.model_.query(["age", "V1"]).probabilities, shares, atol=0.01
    )


def test_samples_hold_labels_that_the_first_dtype_could_not():
    estimator = CompositionalModelEstimator(max_bits_ratio=np.inf)
    estimator.partial_fit(np.array([["a"]] * 50)).partial_fit(np.array([["long"]] * 50))
    assert set(estimator.sample(50, random_state=0).ravel()) == {"a", "long"}


def test_a_refused_batch_leaves_the_stream_as_it_was():
    X, y = survey(900)
    estimator = stream(CompositionalModelEstimator(cover=COVER), X[:600])
    with pytest.raises(ValueError, match="without y"):
        estimator.partial_fit(X, y)
    with pytest.raises(ValueError, match="feature names"):
        estimator.partial_fit(X.iloc[:, ::-1])
    with pytest.raises(UnacceptableModelError):
        estimator.set_params(max_bits_ratio=1e-4).partial_fit(X.assign(age="new"))
    estimator.set_params(max_bits_ratio=1).partial_fit(X[600:])
    whole = CompositionalModelEstimator(cover=COVER).fit(X)
    assert estimator.model_.to_bytes() == whole.model_.to_bytes()


def test_a_table_that_would_swell_is_refused():
    estimator = CompositionalModelEstimator(cover=[range(8)], max_bits_ratio=np.inf)
    estimator.partial_fit(np.full((20, 8), "a"))
    batch = np.tile(np.arange(500)[:, None] % 50, 8).astype(str)
    with pytest.raises(ValueError, match="past the limit"):
        estimator.partial_fit(batch)


def test_counts_never_overflow():
    X = [["a"], ["b"]]
    estimator = CompositionalModelEstimator().partial_fit(X, sample_weight=2**50)
    with pytest.raises(ValueError, match="past the limit of 2"):
        estimator.partial_fit(X, sample_weight=2**51)
    assert estimator.partial_fit(X, sample_weight=2**48).bases_ == (2**51 + 2**49,)


@pytest.mark.filterwarnings("ignore::sklearn_compmodel.exceptions.BudgetWarning")
@pytest.mark.parametrize("first", [1, 50])
def test_a_stream_that_starts_with_one_class_still_learns(first):
    X, y = load_iris(return_X_y=True)
    X = np.rint(X)
    stream = CompositionalModelEstimator().partial_fit(X[:first], y[:first])
    assert stream.model_bits_ == 0 or stream.model_bits_ < stream.data_bits_
    stream.partial_fit(X[first:], y[first:])
    assert stream.model_bits_ < stream.data_bits_
    assert np.mean(stream.predict(X) == y) > 0.9


@pytest.mark.parametrize(
    "weights", [(3.3, 0.4, 0.9), (50, 20.5, 7), (1, 0.25, 2), (1e-6, 3e-5, 2e-6)]
)
@pytest.mark.parametrize(("start", "error"), [("fit", 0.04), ("partial_fit", 0)])
def test_relative_weights_compare_across_batches(weights, start, error):
    rng = np.random.default_rng(0)
    X = np.c_[np.repeat(range(3), 300), rng.integers(3, size=(900, 2))]
    weights = np.repeat(weights, 300)
    cover = [(0, 1), (1, 2)]
    whole = CompositionalModelEstimator(cover=cover).fit(X, sample_weight=weights)
    stream = CompositionalModelEstimator(cover=cover)
    getattr(stream, start)(X[:300], sample_weight=weights[:300])
    for rows in (slice(300, 600), slice(600, 900)):
        stream.partial_fit(X[rows], sample_weight=weights[rows])
    assert stream.n_samples_seen_ == 900
    assert stream.model_bits_ < stream.data_bits_ <= whole.data_bits_
    np.testing.assert_allclose(
        *(np.exp(each.score_samples(X)) for each in (stream, whole)), atol=error
    )


def noisy_classes(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 3)).round(2), columns=list("abc"))
    X["group"] = rng.choice(list("uvw"), n_rows)
    return X, rng.logistic(size=n_rows) < 2 * X.a - X.b * (X.group == "u")


def test_a_stream_outgrows_a_small_first_batch_in_few_fits():
    X, y = noisy_classes(3000)
    estimator, models = CompositionalModelEstimator(), []
    for start in range(0, 3000, 25):
        estimator.partial_fit(X[start : start + 25], y[start : start + 25])
        models.append(estimator.model_)
    assert len(set(map(id, models))) < 40
    assert estimator.n_samples_seen_ == 3000
    new, truth = noisy_classes(3000, seed=1)
    streamed, whole = (
        log_loss(truth, model.predict_proba(new))
        for model in (estimator, CompositionalModelEstimator().fit(X, y))
    )
    assert streamed < 1.03 * whole


@pytest.mark.parametrize("weight", [None, 3, 0.5])
def test_a_long_stream_keeps_an_even_sample_of_bounded_size(monkeypatch, weight):
    monkeypatch.setattr(reservoir, "MAX_ROWS", 1000)
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"era": np.repeat(list("abcd"), 5000), "x": rng.random(20_000)})
    estimator, sizes = CompositionalModelEstimator(), []
    for start in range(0, len(X), 2500):
        estimator.partial_fit(X[start : start + 2500], sample_weight=weight)
        sizes.append(len(pickle.dumps(estimator)))
    assert max(sizes) < 1.5 * sizes[0]
    assert_allclose(estimator.model_.query("era").probabilities, 0.25, atol=0.05)
    whole = CompositionalModelEstimator().fit(X, sample_weight=weight)
    assert estimator.n_samples_seen_ == whole.n_samples_seen_
    assert estimator.model_bits_ < estimator.data_bits_ <= whole.data_bits_


def test_a_class_outlives_its_rows_in_the_sample(monkeypatch):
    monkeypatch.setattr(reservoir, "MAX_ROWS", 50)
    X, y = np.arange(4000)[:, None] % 3, np.array(["rare", *["a", "b"] * 2000])[:4000]
    estimator = stream(CompositionalModelEstimator(), X, y, size=2000)
    assert estimator.classes_.tolist() == ["a", "b", "rare"]


@pytest.mark.parametrize("change", ["class", "category", "gap", "base", None])
def test_news_in_a_small_batch_is_learned_at_once(change):
    X, y = survey(900)
    estimator = CompositionalModelEstimator().partial_fit(X, y)
    before, X, y = estimator.model_, X[:2], y[:2]
    if change == "class":
        y = ["always", "always"]
    elif change == "base":
        estimator.set_params(base=50)
    elif change:
        X = X.assign(sex=["x" if change == "category" else None, "f"])
    assert (estimator.partial_fit(X, y).model_ is before) == (change is None)


@pytest.mark.parametrize("missing", ["state", "marginalize"])
@pytest.mark.parametrize("label", [None, 0.5])
def test_a_small_batch_with_a_bad_label_is_refused(label, missing):
    X, y = noisy_classes(300)
    estimator = CompositionalModelEstimator(missing=missing).partial_fit(X, 1 * y)
    with pytest.raises(ValueError, match=r"gap|continuous"):
        estimator.partial_fit(X[:2], [1, label])
    assert estimator.partial_fit(X, 1 * y).n_samples_seen_ == 600


def test_bins_follow_a_drift():
    X = np.random.default_rng(0).normal(np.repeat([0, 100], 500))[:, None]
    batched = stream(CompositionalModelEstimator(), X, size=500)
    assert batched.domain_ == CompositionalModelEstimator().fit(X).domain_


def test_a_reused_buffer_does_not_change_earlier_rows():
    X = np.random.default_rng(0).normal(size=(400, 2))
    estimator, buffer = CompositionalModelEstimator(), np.empty((200, 2))
    for half in np.split(X, 2):
        buffer[:] = half
        estimator.partial_fit(buffer)
    assert estimator.domain_ == CompositionalModelEstimator().fit(X).domain_


def test_batches_may_differ_in_library_and_dtype():
    levels = pd.CategoricalDtype(["low", "mid", "high"], ordered=True)
    X = pd.DataFrame(
        {
            "count": [1, 2] * 30 + [3, None] * 30,
            "level": pd.Series(["high", "low", "mid"] * 40, dtype=levels),
            "day": pd.date_range("2020", periods=120),
            "late": [None] * 60 + ["a", "b"] * 30,
        }
    )
    first = X[:60].astype({"count": int})
    later = pl.from_pandas(X[60:]).cast({"level": pl.Enum(list(levels.categories))})
    batched = CompositionalModelEstimator().partial_fit(first).partial_fit(later)
    whole = CompositionalModelEstimator().fit(X)
    assert [c.states for c in batched.domain_] == [c.states for c in whole.domain_]
    assert batched.model_.to_bytes() == whole.model_.to_bytes()


def test_a_pickle_resumes_a_stream_exactly():
    X, _ = survey(900)
    begun = CompositionalModelEstimator().partial_fit(X[:600])
    resumed = pickle.loads(pickle.dumps(begun)).partial_fit(X[600:])
    whole = CompositionalModelEstimator().fit(X)
    assert resumed.model_.to_bytes() == whole.model_.to_bytes()


def test_fit_keeps_no_rows():
    X = np.random.default_rng(0).integers(3, size=(100_000, 3))
    assert len(pickle.dumps(CompositionalModelEstimator().fit(X))) < 10_000


@pytest.mark.parametrize("through_a_file", [False, True])
def test_partial_fit_goes_on_from_fit(through_a_file, tmp_path):
    X, y = survey(2000)
    X.loc[0, "sex"] = "rare"
    begun = CompositionalModelEstimator().fit(X[:1500], y[:1500])
    if through_a_file:
        begun.save(tmp_path / "model")
        begun = CompositionalModelEstimator.load(tmp_path / "model")
    begun.partial_fit(X[1500:], y[1500:])
    whole = CompositionalModelEstimator().fit(X, y)
    assert [c.states for c in begun.domain_] == [c.states for c in whole.domain_]
    assert begun.n_samples_seen_ == 2000
    assert begun.model_bits_ < begun.data_bits_ <= whole.data_bits_
    new, truth = (part[2000:] for part in survey(4000))
    streamed, once = (log_loss(truth, m.predict_proba(new)) for m in (begun, whole))
    assert streamed < 1.05 * once


@pytest.mark.parametrize("dtype", [object, "category"])
def test_a_pool_stays_a_pool_in_a_stream_that_follows_a_fit(dtype):
    jobs = ["cook", "nurse"] * 100 + [f"a job of its own {i}" for i in range(100)]
    X = pd.DataFrame({"job": jobs, "is_rare": np.arange(300) >= 200})
    X = X.astype({"job": dtype})
    fitted = CompositionalModelEstimator().fit(X)
    states = fitted.domain_["job"].states
    fitted.partial_fit(pd.DataFrame({"job": jobs[:100], "is_rare": False}))
    assert fitted.domain_["job"].states == states
    assert fitted.model_.query("is_rare", {"job": OTHER}).probabilities[1] > 0.9
