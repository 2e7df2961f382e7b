"""Drawn fills and indicators, on synthetic tables."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.impute import SimpleImputer
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_compmodel import CompositionalImputer, CompositionalModelEstimator

pytestmark = pytest.mark.filterwarnings("ignore::sklearn_compmodel.BudgetWarning")


def drawing(seed=0, **params):
    return CompositionalImputer(sample_posterior=True, random_state=seed, **params)


@pytest.fixture(scope="module")
def gapped():
    rng = np.random.default_rng(0)
    x = rng.normal(size=600)
    X = pd.DataFrame(
        {
            "x": x.round(2),
            "kind": rng.choice(["a", "b"], 600),
            "y": (x + rng.normal(size=600)).round(2),
        },
        index=np.arange(600)[::-1],
    )
    return X.mask(rng.random(X.shape) < [0.3, 0, 0.3])


@parametrize_with_checks([drawing(add_indicator=True)])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_one_seed_gives_one_imputation_and_keeps_known_cells(gapped):
    imputer = drawing().fit(gapped)
    filled = imputer.transform(gapped)
    assert filled.notna().all(axis=None)
    assert filled.mask(gapped.isna()).equals(gapped)
    assert filled.equals(drawing().fit(gapped[::-1]).transform(gapped))
    assert not filled.equals(drawing(1).fit_transform(gapped))
    with config_context(working_memory=0.1):
        assert filled.equals(imputer.transform(gapped))


@pytest.mark.parametrize("missing", ["marginalize", "state"])
def test_the_gaps_of_a_row_are_drawn_together_with_their_spread(gapped, missing):
    imputer = drawing(estimator=CompositionalModelEstimator(missing=missing))
    blank = pd.DataFrame({"x": np.nan, "kind": ["a"] * 2000, "y": np.nan})
    filled = imputer.fit(gapped).transform(blank)
    assert filled.y.std() == pytest.approx(2**0.5, abs=0.2)
    assert filled.x.corr(filled.y) > (0.55 if missing == "marginalize" else 0.25)
    assert filled.y.nunique() > 300
    assert filled.y.equals(filled.y.round(2))


def test_imputations_differ_by_the_doubt_about_the_model():
    known = np.repeat([[0.0], [1.0]], 50, axis=0)
    blank = np.full((5000, 1), np.nan)
    shares = [drawing(seed).fit(known).transform(blank).mean() for seed in range(40)]
    # A share of 100 rows has this standard error. The draws alone give 0.007.
    assert np.std(shares) == pytest.approx(0.05, rel=0.3)


def test_a_link_too_weak_for_the_search_still_shapes_the_draws():
    rng, slopes = np.random.default_rng(0), []
    for seed in range(12):
        X = rng.normal(size=(400, 2))
        X[:, 1] += 0.2 * X[:, 0]
        filled = drawing(seed).fit(X).transform(np.tile(X, (5, 1)) * [1, np.nan])
        slopes.append(np.polyfit(*filled.T, 1)[0])
    assert np.mean(slopes) > 0.1


def test_a_question_that_was_never_asked_is_still_filled():
    X = pd.DataFrame({"asked": ["no", "yes", "yes"] * 300, "q": [None, "a", "b"] * 300})
    with pytest.warns(UserWarning, match="follow from another answer"):
        filled = drawing(estimator=CompositionalModelEstimator()).fit_transform(X)
    assert set(filled.q) == {"a", "b"}


@pytest.mark.parametrize("sample_posterior", [False, True])
def test_indicators_are_those_of_scikit_learn(sample_posterior):
    X = np.random.default_rng(0).integers(3, size=(90, 4)).astype(np.float32)
    X[:9, 1] = X[4, 3] = np.nan
    new = np.where(np.eye(4), np.nan, X[20:24])
    peer = SimpleImputer(add_indicator=True).fit(X)
    for seed in range(4):  # Some halves lack the lone gap.
        ours = drawing(seed, add_indicator=True)
        ours.set_params(sample_posterior=sample_posterior).fit(X)
        assert_array_equal(ours.get_feature_names_out(), peer.get_feature_names_out())
        assert_array_equal(ours.transform(new)[:, 4:], peer.transform(new)[:, 4:])
    assert ours.transform(new).dtype == np.float32
    assert_array_equal(
        ours.transform(sparse.csr_array(new)).toarray(), ours.transform(new)
    )
    frame = ours.set_output(transform="pandas").transform(new)
    assert list(frame) == list(peer.get_feature_names_out())


@pytest.mark.parametrize("output", ["default", "pandas", "polars"])
@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, pa.table])
def test_frames_get_named_indicators(gapped, kind, output):
    X = gapped if kind is pd.DataFrame else kind(gapped.reset_index(drop=True))
    imputer = drawing(add_indicator=True).set_output(transform=output)
    filled = imputer.fit_transform(X)
    kinds = {"default": type(X), "pandas": pd.DataFrame, "polars": pl.DataFrame}
    assert type(filled) is kinds[output]
    filled = filled if isinstance(filled, pd.DataFrame) else filled.to_pandas()
    assert list(filled) == [*gapped, "missingindicator_x", "missingindicator_y"]
    assert_array_equal(filled.iloc[:, 3:], gapped[["x", "y"]].isna())


def test_bad_input_is_named(gapped):
    with pytest.raises(ValueError, match="add_indicator must be True or False"):
        CompositionalImputer(add_indicator="no").fit(gapped)
    with pytest.raises(ValueError, match="indicator's name"):
        drawing(add_indicator=True).fit_transform(gapped.assign(missingindicator_x=1))
