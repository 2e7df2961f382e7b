"""Fits and predictions on two worker processes."""

import os
import pickle

import dask.array as da
import joblib
import numpy as np
import psutil
import pytest
from distributed import get_task_stream
from sklearn.model_selection import GridSearchCV

from sklearn_compmodel import CompositionalModelEstimator as Estimator
from sklearn_compmodel.partitioned import PartitionedRows, Parts
from tests.partitioned.samples import (
    assert_same_fit,
    cut,
    make_messy_table,
    make_table,
)

pytestmark = pytest.mark.usefixtures("client")

X, y = make_table()
BOUNDS = (0, 300, 300, 880)


def test_empty_partitions_and_unknown_categories_give_the_same_model():
    frame = cut(X, *BOUNDS).astype("category")
    assert not frame["region"].cat.known
    ours = Estimator().fit(frame)
    assert "isle" in ours.domain_["region"].states
    assert_same_fit(ours, Estimator().fit(X.astype("category")))


def test_a_weighted_classifier_fits_predicts_and_scores():
    X, y = make_messy_table()
    weights = np.random.default_rng(0).random(len(X))
    frame = cut(X.assign(answer=y, weight=weights), *BOUNDS).persist()
    arguments = frame[X.columns.tolist()], frame["answer"], frame["weight"]
    ours, expected = Estimator().fit(*arguments), Estimator().fit(X, y, weights)
    assert_same_fit(ours, expected)
    for method in ("predict", "predict_proba", "score_samples"):
        lazy = getattr(ours, method)(arguments[0])
        assert isinstance(lazy, da.Array)
        np.testing.assert_array_equal(lazy.compute(), getattr(expected, method)(X))
    assert ours.score(*arguments) == pytest.approx(expected.score(X, y, weights))


def test_an_array_with_gaps_to_sum_out_fits_and_scores():
    numbers = np.column_stack([X[name].factorize()[0] for name in X]).astype(float)
    numbers[np.random.default_rng(0).random(numbers.shape) < 0.05] = np.nan
    chunked = da.from_array(numbers, chunks=(450, 3))
    ours, expected = (
        Estimator(missing="marginalize").fit(A) for A in (chunked, numbers)
    )
    assert_same_fit(ours, expected)
    assert ours.score(chunked) == pytest.approx(expected.score(numbers))


def test_what_reaches_the_client_does_not_grow_with_the_rows(monkeypatch):
    compute, sizes = Parts.compute, []

    def measured(parts):
        values = compute(parts)
        sizes.append(len(pickle.dumps(values)))
        return values

    monkeypatch.setattr(Parts, "compute", measured)
    # Nearly all records differ, and even as bits they would take 500 kB.
    bits = da.random.default_rng(0).integers(2, size=(100_000, 40), chunks=(25_000, 40))
    cover = [(j, j + 1) for j in range(39)]
    ours = Estimator(cover=cover).fit(bits)
    assert 0 < sum(sizes) < 50_000
    assert_same_fit(ours, Estimator(cover=cover).fit(bits.compute()))


def test_a_fit_leaves_nothing_on_the_workers(client):
    estimator = Estimator(max_marginal_size=1).fit(cut(X, 450))
    # The client's releases reach the scheduler before its next task does.
    marker = client.submit(int)
    marker.result()
    assert [key for keys in client.has_what().values() for key in keys] == [marker.key]
    assert pickle.loads(pickle.dumps(estimator)).cover_ == estimator.cover_


def test_a_grid_search_runs_through_joblibs_dask_back_end(client):
    grid = {"max_marginal_size": [1, 3]}
    expected = GridSearchCV(Estimator(), grid, cv=2).fit(X, y)
    with joblib.parallel_config(backend="dask"), get_task_stream(client) as stream:
        ours = GridSearchCV(Estimator(), grid, cv=2, n_jobs=2).fit(X, y)
    assert any("fit_and_score" in str(task["key"]) for task in stream.data)
    np.testing.assert_array_equal(
        ours.cv_results_["mean_test_score"], expected.cv_results_["mean_test_score"]
    )
    assert_same_fit(ours.best_estimator_, expected.best_estimator_)


def test_losing_a_worker_in_mid_fit_gives_the_same_model(client, monkeypatch):
    total, rounds, lost = PartitionedRows.total, [], []

    def total_with_a_loss(rows, task, *args):
        rounds.append(task)
        if len(rounds) == 2:
            shard = rows.shards.graph[rows.shards.keys[0]]
            client.replicate([shard], n=1)
            (victim,) = client.who_has([shard])[shard.key]
            lost.append(victim)
            # The process is killed without warning, and its nanny starts another.
            psutil.Process(client.run(os.getpid, workers=[victim])[victim]).kill()
        return total(rows, task, *args)

    monkeypatch.setattr(PartitionedRows, "total", total_with_a_loss)
    ours = Estimator().fit(cut(X, 200, 400, 600))
    assert len(rounds) > 2
    assert lost[0] not in client.nthreads()
    assert_same_fit(ours, Estimator().fit(X))
