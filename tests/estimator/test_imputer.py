import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils import estimator_checks

from sklearn_compmodel.estimator.estimator import CompositionalModelEstimator
from sklearn_compmodel.estimator.imputer import CompositionalImputer

pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn_compmodel.exceptions.BudgetWarning"
)


@pytest.fixture(scope="module")
def whole():
    """A synthetic table whose columns all follow one hidden group."""
    rng = np.random.default_rng(0)
    group = rng.integers(3, size=600)
    frame = pd.DataFrame(
        {
            "text": np.array(["a", "b", "c"])[group],
            "level": pd.Categorical.from_codes(group, ["z", "y", "x"], ordered=True),
            "count": pd.array(group * 10, dtype="Int64"),
            "flag": pd.array(group == 1, dtype="boolean"),
            "size": group * 100 + rng.random(600),
        }
    )
    return frame.set_axis(np.arange(600)[::-1])


@pytest.fixture(scope="module")
def gapped(whole):
    hidden = np.random.default_rng(1).integers(5, size=(600, 1)) == np.arange(5)
    return whole.mask(hidden)


@estimator_checks.parametrize_with_checks([CompositionalImputer()])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_set_output_transform,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_set_output_transform_polars,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_dataframe_column_names_consistency,
    ],
)
def test_frame_checks(check):
    check("CompositionalImputer", CompositionalImputer())


@pytest.mark.parametrize("missing", ["marginalize", "state"])
def test_gaps_are_filled_and_nothing_else_changes(whole, gapped, missing):
    before = gapped.copy()
    imputer = CompositionalImputer(CompositionalModelEstimator(missing=missing))
    filled = imputer.fit_transform(gapped)
    pd.testing.assert_frame_equal(gapped, before)
    pd.testing.assert_frame_equal(filled.mask(gapped.isna()), gapped)
    pd.testing.assert_frame_equal(filled.iloc[:, :4], whole.iloc[:, :4])
    assert (abs(filled["size"] - whole["size"]) < 10).all()  # Groups are 100 apart.


@pytest.mark.parametrize("output", ["pandas", "polars"])
@pytest.mark.parametrize(
    "convert", [pd.DataFrame, pl.from_pandas, pd.DataFrame.to_numpy]
)
def test_set_output(whole, gapped, convert, output):
    imputer = CompositionalImputer().set_output(transform=output)
    filled = imputer.fit_transform(convert(gapped))
    assert type(filled).__module__.startswith(output)
    assert list(filled.columns) == list(imputer.get_feature_names_out())
    assert list(filled[filled.columns[0]]) == list(whole["text"])


def test_a_mostly_empty_column_is_not_filled_with_missing():
    X = np.array([["a", None]] * 90 + [["a", "yes"]] * 7 + [["b", "no"]] * 3)
    imputer = CompositionalImputer(CompositionalModelEstimator(missing="state"))
    assert_array_equal(imputer.fit_transform(X)[:90, 1], "yes")


def test_unseen_values_and_empty_columns_stay(whole):
    imputer = CompositionalImputer().fit(whole.assign(empty=np.nan))
    row = whole[whole["text"] == "b"][:1].assign(text="new", count=None, empty=np.nan)
    filled = imputer.transform(row).iloc[0]
    assert (filled["text"], filled["count"]) == ("new", 10)
    assert np.isnan(filled["empty"])


def test_in_a_pipeline(whole, gapped):
    pipeline = make_pipeline(
        CompositionalImputer(), OneHotEncoder(), LogisticRegression()
    )
    X = gapped[["text", "level", "count"]]
    assert pipeline.fit(X, whole["text"]).score(X, whole["text"]) == 1


def test_a_failed_fit_leaves_the_earlier_one(gapped):
    imputer = CompositionalImputer().fit(gapped)
    expected = imputer.transform(gapped)
    with pytest.raises(ValueError, match="x0"):
        imputer.fit([[np.inf], [1.0]])
    with pytest.raises(ValueError, match="estimator must be"):
        imputer.set_params(estimator=SimpleImputer()).fit(gapped.iloc[:, :2])
    pd.testing.assert_frame_equal(imputer.transform(gapped), expected)


def test_fills_are_real_values_and_central_numbers():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "town": ["Brno"] * 100 + [f"t{i}" for i in range(2900)],
            "height": rng.permutation(
                ["?"] * 900 + [str(150 + i % 41) for i in range(2100)]
            ),
            "noise": rng.normal(size=3000),
        }
    )
    blank = pd.DataFrame({"town": [None], "height": [None], "noise": [np.nan]})
    filled = CompositionalImputer().fit(X).transform(blank).iloc[0]
    assert filled["town"] == "Brno"
    assert float(filled["height"]) == pytest.approx(170, abs=4)
    assert filled["noise"] == pytest.approx(0, abs=0.2)


@pytest.mark.parametrize("missing", ["state", "marginalize"])
def test_tick_boxes_and_write_in_answers_warn(missing):
    notes = [f"note {i}" if i % 2 else None for i in range(100)]
    X = pd.DataFrame(
        {"corn": ["Corn", None] * 50, "note": notes, "same": 1, "pie": [*"ab"] * 50}
    )
    imputer = CompositionalImputer(CompositionalModelEstimator(missing=missing))
    with pytest.warns(UserWarning, match=r"\['corn', 'note'\].*fillna"):
        imputer.fit(X)


def test_a_boolean_column_of_gaps_is_filled_with_booleans():
    X = pd.DataFrame({"wet": [True, False] * 50, "sky": ["grey", "blue"] * 50})
    filled = CompositionalImputer().fit(X).transform(X.assign(wet=np.nan))
    pd.testing.assert_frame_equal(filled, X)


def test_a_number_gets_its_conditional_mean_and_a_code_its_mode():
    rng = np.random.default_rng(0)
    group = rng.integers(2, size=4000)
    pay = rng.lognormal(7 + group, 1).round()
    code = np.where(rng.random(4000) < 0.6, 1, rng.integers(2, 10, 4000))
    imputer = CompositionalImputer().fit(np.column_stack([group, pay, code]))
    filled = imputer.transform([[0, np.nan, np.nan], [1, np.nan, np.nan]])
    means = [pay[group == each].mean() for each in (0, 1)]
    assert filled[:, 1] == pytest.approx(means, rel=0.15)
    assert (filled[:, 1] % 1 == 0).all()
    assert (filled[:, 2] == 1).all()


def skipping_survey():
    rng = np.random.default_rng(0)
    survey = pd.DataFrame(rng.integers(4, size=(1500, 4)), columns=[*"abcd"])
    survey["age"] = rng.integers(10, 70, 1500)
    # Chance alone leaves 'd' with only a few answers.
    return survey.mask(rng.random(survey.shape) < [0.1, 0.1, 0.1, 0.97, 0.1])


@pytest.mark.parametrize("missing", ["marginalize", "state"])
def test_blanks_that_follow_from_another_answer_are_named(missing):
    survey = skipping_survey()
    survey["b"] = survey["b"].where(survey["a"] == 2)
    survey["c"] = survey["c"].mask(survey["age"] < 18)
    imputer = CompositionalImputer().set_params(estimator__missing=missing)
    with pytest.warns(
        UserWarning, match=r"2 col.*'b' \(from 'a'\), 'c' \(from 'age'\)"
    ):
        imputer.fit(survey)


@pytest.mark.filterwarnings("error")
def test_blanks_that_are_only_likelier_after_an_answer_are_not_named():
    survey = skipping_survey()
    survey["b"] = survey["b"].mask((survey["a"] == 2) & (survey.index % 3 > 0))
    CompositionalImputer().fit(survey)
