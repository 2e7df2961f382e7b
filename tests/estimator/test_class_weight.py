import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import recall_score, roc_auc_score

from sklearn_compmodel import CompositionalModelEstimator as Estimator


def rare_class(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 5)), columns=list("abcde"))
    is_rare = rng.logistic(size=n_rows) < X.a + 0.7 * X.b - 3.3
    return X, is_rare.map({True: "rare", False: "usual"})


@pytest.mark.parametrize("class_weight", ["balanced", {"rare": 15}])
def test_weights_shift_the_decision_and_keep_the_ranking(class_weight):
    X, y = rare_class(4000)
    new, truth = rare_class(10_000, seed=1)
    plain, weighted = (
        Estimator(class_weight=w).fit(X, y) for w in (None, class_weight)
    )
    before, after = (m.predict_proba(new)[:, 0] for m in (plain, weighted))
    is_rare = truth == "rare"
    assert roc_auc_score(is_rare, after) > roc_auc_score(is_rare, before) - 0.02
    assert recall_score(is_rare, before > 0.5) < 0.2
    assert recall_score(is_rare, after > 0.5) > 0.6
    assert (weighted.n_samples_seen_, weighted.data_bits_) == (4000, plain.data_bits_)


@pytest.mark.parametrize(
    ("class_weight", "expected"),
    [
        ("balanced", [0.2, 0.8]),
        ({1: 0.5}, [3 / 43, 3 / 7]),
        ({0: 2, 1: 2}, [3 / 23, 0.6]),
    ],
)
def test_the_odds_of_a_frequency_table_are_multiplied(class_weight, expected):
    X, y, counts = [["a"], ["a"], ["b"], ["b"]], [0, 1, 0, 1], [8e3, 12e2, 2e3, 3e3]
    if class_weight == "balanced":
        counts = [8e3, 4e2, 2e3, 16e2]
    estimator = Estimator(class_weight=class_weight).fit(X, y, counts)
    assert_allclose(estimator.predict_proba([["a"], ["b"]])[:, 1], expected, atol=0.02)


def test_dask_a_stream_and_a_file_agree(tmp_path):
    X, y = rare_class(600)
    parameters = {"class_weight": {"rare": 5, "usual": 1}}
    whole = Estimator(**parameters).fit(X, y)
    whole.save(tmp_path / "model")
    loaded = Estimator.load(tmp_path / "model")
    assert loaded.class_weight == parameters["class_weight"]
    on_dask = Estimator(**parameters).fit(*(dd.from_pandas(d, 3) for d in (X, y)))
    batched = Estimator(**parameters).partial_fit(X[:300], y[:300])
    for other in loaded, on_dask, batched.partial_fit(X[300:], y[300:]):
        assert other.model_.to_bytes() == whole.model_.to_bytes()


@pytest.mark.parametrize(
    "class_weight",
    [
        "auto",
        [1, 2],
        {"rare": -1},
        {"rare": np.nan},
        {"Rare": 2},
        {"rare": 0, "usual": 0},
    ],
)
def test_a_bad_class_weight_is_named(class_weight):
    with pytest.raises(ValueError, match="class_weight"):
        Estimator(class_weight=class_weight).fit(*rare_class(200))
