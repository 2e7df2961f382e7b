"""Fits on Dask's default scheduler, which needs no cluster."""

import dask.array as da
import dask.bag
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from sklearn_compmodel import CompositionalImputer
from sklearn_compmodel import CompositionalModelEstimator as Estimator
from tests.partitioned.samples import (
    assert_same_fit,
    cut,
    make_messy_table,
    make_table,
)

X, y = make_table()
WEIGHTS = np.random.default_rng(0).integers(4, size=len(X)) * (np.arange(len(X)) > 99)


@pytest.mark.parametrize(
    "bounds", [(), (1, 899), (0, 0, 450, 450, 900), range(0, 900, 90)]
)
def test_partitions_do_not_change_the_model(bounds):
    assert_same_fit(Estimator().fit(cut(X, *bounds)), Estimator().fit(X))


@pytest.mark.parametrize(
    "partition",
    [
        lambda values: values,
        lambda values: values.tolist(),
        lambda values: cut(values, 50, 50, 700),
        lambda values: cut(values, 0, 10, 10, 20, 800, 900),
        lambda values: da.from_array(values.to_numpy(), chunks=217),
        lambda values: cut(values, 333).values,
    ],
    ids=["series", "list", "alike", "otherwise", "array", "unknown chunks"],
)
def test_y_and_weights_line_up_by_position(partition):
    labels = pd.Series((y == "yes").to_numpy(int))
    ours = Estimator().fit(
        cut(X, 50, 50, 700), partition(labels), partition(pd.Series(WEIGHTS))
    )
    assert_same_fit(ours, Estimator().fit(X, labels, WEIGHTS))


@pytest.mark.parametrize("weights", [WEIGHTS / 7, WEIGHTS * 2**31, 3, np.array(0.5)])
def test_relative_huge_and_constant_weights(weights):
    ours = Estimator().fit(cut(X, 50, 400), sample_weight=weights)
    assert_same_fit(ours, Estimator().fit(X, sample_weight=weights))


@pytest.mark.parametrize("missing", ["state", "marginalize"])
@pytest.mark.parametrize("supervised", [False, True])
def test_numbers_dates_rare_labels_and_gaps(missing, supervised):
    X, y = make_messy_table()
    y = y if supervised else None
    ours = Estimator(missing=missing).fit(cut(X, 0, 300), y)
    assert_same_fit(ours, Estimator(missing=missing).fit(X, y))


def test_bin_edges_are_the_same_past_the_size_of_a_summary():
    numbers = np.sort(np.random.default_rng(0).lognormal(size=(40_000, 1)), axis=0)
    ours = Estimator().fit(da.from_array(numbers, chunks=9_000))
    assert ours.domain_.variables[0].n_bins > 2
    assert_same_fit(ours, Estimator().fit(numbers))


def test_declared_categories_keep_their_order_and_unused_levels():
    levels = pd.CategoricalDtype(list("dcbaz"), ordered=True)
    frame = X.astype({"q0": levels, "q2": levels})
    ours = Estimator().fit(cut(frame, 0, 300))
    assert_same_fit(ours, Estimator().fit(frame))
    assert ours.sample(5).dtypes["q0"].ordered


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_matrix])
def test_arrays_may_be_chunked_along_both_axes(kind):
    numbers = np.column_stack([pd.factorize(X[name])[0] for name in X])
    chunked = da.from_array(numbers, chunks=(400, 2)).map_blocks(kind)
    ours = Estimator().fit(chunked)
    assert_same_fit(ours, Estimator().fit(numbers))
    assert not hasattr(ours, "feature_names_in_")


def test_columns_of_one_parquet_set_stay_in_step_through_a_shuffle(tmp_path):
    cut(X.assign(answer=y), *range(100, 900, 100)).to_parquet(tmp_path)
    expected = Estimator().fit(X, y)
    frame = dd.read_parquet(tmp_path)
    for rows in (frame, frame.shuffle("q0")):
        ours = Estimator().fit(rows.drop(columns="answer"), rows["answer"])
        assert_same_fit(ours, expected)
        assert ours.feature_names_in_.tolist() == X.columns.tolist()


def test_an_imputer_learns_the_names_of_a_partitioned_frame():
    imputer = CompositionalImputer().fit(cut(X, 300))
    assert imputer.feature_names_in_.tolist() == X.columns.tolist()


def test_a_stream_goes_on_from_a_partitioned_fit():
    more, _ = make_table(seed=1)
    ours = Estimator().fit(cut(X, 300)).partial_fit(more)
    assert_same_fit(ours, Estimator().fit(X).partial_fit(more))


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((cut(X[:0], 0),), ValueError, "X has no rows"),
        ((cut(y, 5),), ValueError, "2D table"),
        ((dask.bag.from_sequence([[1]]),), TypeError, "X is a Bag"),
        ((cut(X, 5), y[:-1]), ValueError, "X and y .* 900 and 899"),
        ((cut(X, 5), cut(y, 6)), ValueError, "partition of X .* that of y"),
        ((cut(X, 5), y.where(y.index > 0)), ValueError, "y contains NaN"),
        ((cut(X, 5), None, -WEIGHTS), ValueError, "negative weight"),
        ((cut(X, 5), None, 0 * WEIGHTS), ValueError, "zero for all rows"),
        ((cut(X.assign(z=np.inf), 5),), ValueError, "'z'.*infinity"),
    ],
)
def test_bad_input_is_named_and_leaves_the_earlier_fit(arguments, error, message):
    estimator = Estimator().fit(X)
    model = estimator.model_
    with pytest.raises(error, match=message):
        estimator.fit(*arguments)
    assert estimator.model_ is model


@pytest.mark.parametrize(
    "change", [lambda i: X[i:], lambda i: X.assign(z=f"reading {i}")]
)
def test_rows_that_change_between_passes_are_refused(change):
    readings = iter(range(100))
    frame = dd.from_map(lambda _: change(next(readings)), [0], meta=change(0)[:0])
    with pytest.raises(ValueError, match="computed again"):
        Estimator().fit(frame)


@pytest.mark.parametrize(
    "use", [Estimator().partial_fit, CompositionalImputer().fit(X).transform]
)
def test_other_methods_do_not_pull_a_collection_into_memory(use):
    with pytest.raises(TypeError, match="Dask collection"):
        use(cut(X, 5))
