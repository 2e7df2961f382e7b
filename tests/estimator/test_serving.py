"""A fitted estimator behind a service: dicts, open files and other serialisers."""

import gzip
import io
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import skops.io
from numpy.testing import assert_array_equal

from sklearn_compmodel import CompositionalImputer
from sklearn_compmodel import CompositionalModelEstimator as Estimator
from tests.estimator.saved_files import synthetic_table

X, y = synthetic_table(300)
X = X.drop(columns="mixed")


@pytest.fixture(scope="module")
def model():
    return Estimator().fit(X, y)


@pytest.mark.filterwarnings("error")
def test_dicts_are_rows_whatever_the_order_of_their_keys(model):
    expected, backwards = model.predict_proba(X[:30]), X.iloc[:30, ::-1]
    rows = backwards.to_dict("records")
    assert_array_equal(model.predict_proba(rows), expected)
    assert_array_equal(model.predict_proba(backwards.to_dict("list")), expected)
    np.testing.assert_allclose(model.predict_proba(rows[3]), expected[3:4])
    assert model.score(rows, y[:30]) == model.score(X[:30], y[:30])


def test_a_key_that_is_left_out_is_a_gap(model):
    row = X.iloc[1].to_dict()
    del row["město"]
    assert_array_equal(
        model.predict_proba(row), model.predict_proba(X[1:2].assign(město=None))
    )
    assert CompositionalImputer().fit(X).transform(row)[0, 0] in set(X["město"])


@pytest.mark.parametrize(
    ("rows", "error", "message"),
    [
        ({"Size": 1.5}, ValueError, "'Size'.*Did you mean 'size'"),
        ({"size": [1.5], "flag": True}, ValueError, "one row.*or columns"),
        ([{"size": 1.5}, [1.5]], TypeError, "each of its rows"),
    ],
)
def test_bad_dicts_are_named(model, rows, error, message):
    with pytest.raises(error, match=message):
        model.predict(rows)


def test_open_files_hold_what_paths_do(model, tmp_path):
    model.save(tmp_path / "plain")
    with gzip.open(tmp_path / "packed", "wb") as file:
        model.save(file)
    content = gzip.decompress((tmp_path / "packed").read_bytes())
    assert content == (tmp_path / "plain").read_bytes()
    with gzip.open(tmp_path / "packed") as file:
        assert_array_equal(
            Estimator.load(file).predict_proba(X), model.predict_proba(X)
        )
    with pytest.raises(ValueError, match="truncated"):
        Estimator.load(io.BytesIO(content[:-1]))
    for use in (model.save, Estimator.load):
        with pytest.raises(TypeError, match="binary mode"):
            use(io.StringIO())


@pytest.mark.parametrize("target", [y, None], ids=["classifier", "density"])
def test_skops_saves_an_estimator_that_has_been_used(target):
    table = synthetic_table(300)[0].assign(rare=pd.Timestamp("2020", tz="Asia/Tokyo"))
    model = Estimator().fit(table, target)
    expected = model.score_samples(table.mask(np.eye(*table.shape, dtype=bool)))
    drawn = repr(model.sample(5, random_state=0))
    content = skops.io.dumps(model)
    loaded = skops.io.loads(content, skops.io.get_untrusted_types(data=content))
    assert_array_equal(
        loaded.score_samples(table.mask(np.eye(*table.shape, dtype=bool))), expected
    )
    assert repr(loaded.sample(5, random_state=0)) == drawn


@pytest.mark.parametrize("output", ["pandas", "polars"])
@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_set_output_converts_any_frame(frame, output):
    columns = {"sky": ["dull", "clear", None] * 30, "n": [1, 2, 2] * 30}
    filled = (
        CompositionalImputer()
        .set_output(transform=output)
        .fit_transform(frame(columns))
    )
    assert type(filled).__module__.startswith(output)
    assert (list(filled["sky"])[:3], list(filled["n"])) == (
        ["dull", "clear", "clear"],
        columns["n"],
    )
    assert str(filled["n"].dtype).lower() == "int64"


def test_the_package_works_without_scikit_learns_callbacks():
    program = """
import sys, sklearn.callback, sklearn.model_selection, sklearn.pipeline
del sklearn.callback.with_callbacks
import sklearn_compmodel as package
model = package.CompositionalModelEstimator().fit([[0], [1]] * 50, [0, 1] * 50)
print(hasattr(model, "set_callbacks"), model.predict([[1]]), package.__version__[:2])
"""
    assert subprocess.check_output([sys.executable, "-c", program]).split() == [
        b"False",
        b"[1]",
        b"0.",
    ]
