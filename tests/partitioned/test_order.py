"""Rows pair rightly after steps that reorder them, or the user is told to persist."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from sklearn_compmodel import CompositionalModelEstimator as Estimator

rng = np.random.default_rng(0)
LABELS = rng.integers(2, size=600)
TABLE = pd.DataFrame(
    {
        "id": rng.permutation(600),
        "z": rng.integers(5, size=600),
        "a": LABELS,
        "y": LABELS,
    }
)
CODES = pd.DataFrame({"z": [3, 1, 0, 2, 4], "w": 1})
STEPS = {
    "merge": lambda f: f[["id", "a"]].merge(f[["id", "y"]], on="id"),
    "broadcast": lambda f: f[["id", "a"]].merge(
        f[["id", "y"]].repartition(npartitions=2), on="id", broadcast=True
    ),
    "right look-up": lambda f: f.merge(CODES, on="z", how="right"),
    "sort": lambda f: f.sort_values("z"),
    "index": lambda f: f.set_index("z"),
    "distinct": lambda f: f.drop_duplicates(),
}


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rows")
    dd.from_pandas(TABLE, npartitions=4).to_parquet(folder)
    return dd.read_parquet(folder)


def assert_paired(frame):
    for y in (frame["y"].values, frame["y"].compute()):
        model = Estimator().fit(frame[["a"]], y)
        assert_array_equal(model.predict(frame[["a"]]).compute(), frame["y"].compute())


@pytest.mark.parametrize("step", STEPS)
def test_reordered_rows_pair_only_within_their_frame_until_persisted(stored, step):
    frame = STEPS[step](stored)
    X, y = frame[["a"]], frame["y"]
    model = Estimator().fit(X, y)
    assert model.score(X, y) == pytest.approx(model.score(TABLE[["a"]], LABELS))
    assert_array_equal(model.predict(TABLE[["a"]]), LABELS)
    for use in (
        lambda: Estimator().fit(X, y.values),
        lambda: Estimator().fit(X, sample_weight=LABELS + 1),
        lambda: Estimator().fit(stored[["a"]], y),
        lambda: model.score(X, LABELS),
        lambda: model.predict(X),
    ):
        with pytest.raises(ValueError, match="persist"):
            use()
    assert_paired(frame.persist())


@pytest.mark.parametrize("step", ["merge", "broadcast", "sort"])
def test_so_do_the_arrays_of_such_a_frame(stored, step):
    frame = STEPS[step](stored)
    with pytest.raises(ValueError, match="persist"):
        Estimator().fit(frame[["a"]].values, frame["y"].values)


def test_filters_and_look_ups_keep_their_order(stored):
    assert_paired(stored[stored["id"] > 99].merge(CODES, on="z", how="left"))


def test_a_cluster_merges_in_its_own_way(stored, client):
    frame = STEPS["merge"](stored)
    for X in (frame[["a"]], frame[["a"]].values):
        with pytest.raises(ValueError, match="persist"):
            Estimator().fit(X, frame["y"].values)
    assert_paired(frame.persist())
    assert_paired(STEPS["sort"](stored).persist())
    assert_paired(stored.shuffle("z").persist())
