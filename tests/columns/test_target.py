import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from sklearn.exceptions import DataConversionWarning

from sklearn_compmodel.columns import MAX_STATES, classes, decode_target, encode_target
from sklearn_compmodel.domain import UNSEEN
from tests.columns.helpers import fit, frame

X = frame([1, 2, 3])


@pytest.mark.parametrize(
    "y",
    [
        ["b", "a", "b"],
        [True, False, True],
        np.float32([2, -1, 2]),
        np.uint8([9, 3, 9]),
        np.array([2**62 + 1, 2**62, 5]),
        np.array(["2021", "2020", "2021"], dtype="M8[D]"),
        pd.Series(["b", "a", "b"]),
        pd.Series([5, 1, 5], dtype="Int64"),
        pd.Series([True, False, True], dtype="boolean"),
        pd.Series(pd.Categorical([*"bab"], [*"bza"])),
        pd.Categorical([3, 1, 3]),
        pl.Series([2, 1, 2]),
        pa.chunked_array([[4, 2], [4]]),
        pa.array([4, 2, 4]),
    ],
)
def test_classes_are_those_of_numpy(y):
    fitted = fit(X, y)
    expected, codes = np.unique(np.asarray(y), return_inverse=True)
    assert_array_equal(classes(fitted.domain), expected, strict=True)
    assert_array_equal(fitted.codes[:, -1], codes)
    assert_array_equal(encode_target(y, fitted.domain), codes)
    assert_array_equal(decode_target(codes, fitted.domain), np.asarray(y))


def test_a_target_is_never_pooled_or_binned():
    y = np.arange(300)
    assert fit(frame(y), y, max_categories=5).domain[1].states == tuple(y)


def test_a_class_without_weight_does_not_exist():
    domain = fit(X, [*"abc"], [1, 0, 1]).domain
    assert encode_target([*"abc"], domain).tolist() == [0, UNSEEN, 1]


def test_the_target_takes_its_name_from_y():
    assert fit(X, pd.Series([0, 1, 0], name="won")).domain.names == ("a", "won")
    clash = X.rename(columns={"a": "target"})
    assert fit(clash, [0, 1, 0]).domain.names == ("target", "target_")


@pytest.mark.parametrize("wrap", [np.array, pd.DataFrame, list])
def test_a_column_vector_warns(wrap):
    with pytest.warns(DataConversionWarning):
        assert fit(X, wrap([[4], [2], [4]])).codes[:, -1].tolist() == [1, 0, 1]


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([0.5, 1, 2], "continuous"),
        (["a", 0.5, "b"], "continuous"),
        (["a", None, "b"], "gap"),
        ([0, np.inf, 1], "infinity"),
        ([0, 1], "inconsistent"),
        (np.eye(3), "1d array"),
        (X["a"], "name of y"),
    ],
)
def test_a_bad_target_names_the_cause(y, message):
    with pytest.raises(ValueError, match=message):
        fit(X, y)


def test_too_many_classes_are_refused():
    y = np.arange(MAX_STATES + 1)
    with pytest.raises(ValueError, match="past the limit"):
        fit(frame(y), y)
