"""Tables as people have them, through the estimator. All data is synthetic."""

import itertools
import os
import subprocess
import sys
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import logsumexp
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline

from sklearn_compmodel import BudgetWarning
from sklearn_compmodel import CompositionalModelEstimator as Estimator

MEGABYTE = 2**20


def survey(n_rows=600, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.choice(2, n_rows, p=[0.7, 0.3])
    children = rng.binomial(3, 0.25 + 0.4 * y)
    X = pd.DataFrame(
        {
            "colour": np.array(["blue", "green", "red"])[
                rng.binomial(2, 0.2 + 0.5 * y)
            ],
            "children": children,
            "garden": rng.random(n_rows) < 0.1 + 0.25 * children,
            "income": np.rint(rng.normal(500 + 100 * y, 100)).astype(int),
        }
    )
    return X, pd.Series(np.array(["no", "yes"])[y], name="answer")


def peak_memory(call):
    tracemalloc.start()
    try:
        return call(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.fixture(scope="module")
def fitted():
    return Estimator().fit(*survey())


@pytest.mark.parametrize("supervised", [True, False])
def test_a_category_or_class_that_occurs_once_survives_cross_validation(supervised):
    X, y = survey()
    X.loc[3, "colour"], y[500] = "mauve", "maybe"
    scores = cross_val_score(
        Estimator(), X, y if supervised else None, cv=KFold(5), error_score="raise"
    )
    assert scores.min() > 0.8 * scores.max()


def test_an_unseen_value_is_summed_out_and_costs_the_log_of_the_row_count(fitted):
    row = survey()[0][:1]
    unseen, gap = row.assign(colour="mauve"), row.assign(colour=None)
    assert_allclose(fitted.predict_proba(unseen), fitted.predict_proba(gap))
    assert_allclose(
        fitted.score_samples(unseen), fitted.score_samples(gap) - np.log(601)
    )


@pytest.mark.parametrize("missing", ["state", "marginalize"])
def test_every_kind_of_gap_gives_the_same_model(missing):
    X, y = survey()
    is_gap = np.random.default_rng(1).random(X.shape) < 0.1
    nullable = X.convert_dtypes().mask(is_gap)
    tables = [nullable, pl.from_pandas(nullable), pa.table(nullable)]
    for gap in (None, np.nan, pd.NA, pd.NaT):
        cells = np.where(is_gap, np.array(gap, dtype=object), X.to_numpy())
        tables.append(pd.DataFrame(cells, columns=X.columns, dtype=object))
    first, *others = (Estimator(missing=missing).fit(each, y) for each in tables)
    for other, table in zip(others, tables[1:], strict=True):
        assert other.model_.to_bytes() == first.model_.to_bytes()
        assert_array_equal(first.predict_proba(table), first.predict_proba(nullable))


def test_a_row_of_gaps_gets_the_class_prior(fitted):
    X, y = survey()
    blank = pd.DataFrame([[None] * 4], columns=X.columns)
    prior = y.value_counts(normalize=True).sort_index()
    assert_allclose(fitted.predict_proba(blank)[0], prior, atol=0.01)
    assert_allclose(fitted.score_samples(blank), 0, atol=1e-9)


@pytest.mark.parametrize("missing", ["state", "marginalize"])
def test_empty_and_constant_columns_stay_and_harm_nothing(fitted, missing):
    X, y = survey()
    wider = X.assign(empty=np.nan, same="x")
    model = Estimator(missing=missing).fit(wider, y)
    assert {"empty", "same"} < set(model.domain_.names)
    assert_allclose(model.predict_proba(wider), fitted.predict_proba(X), atol=0.02)
    assert_allclose(model.score_samples(wider), fitted.score_samples(X), atol=0.2)


def test_a_row_with_gaps_has_the_probability_of_all_its_completions(fitted):
    row = survey()[0][:1]
    completions = pd.concat(
        row.assign(colour=colour, children=children)
        for colour, children in itertools.product(["blue", "green", "red"], range(4))
    )
    assert_allclose(
        fitted.score_samples(row.assign(colour=None, children=np.nan)),
        logsumexp(fitted.score_samples(completions)),
    )


@pytest.mark.parametrize("dtype", [float, str, "Int64", "category", object])
def test_numbers_give_the_same_result_in_any_dtype(fitted, dtype):
    X, _ = survey(seed=1)
    changed = X.astype({"children": dtype, "income": dtype, "garden": dtype})
    assert_array_equal(fitted.predict_proba(changed), fitted.predict_proba(X))


def test_digits_fitted_as_text_match_numbers():
    X, y = survey()
    text = X.astype({"children": str, "income": str})
    model = Estimator().fit(text, y)
    assert_array_equal(
        model.predict_proba(X.astype({"children": float})), model.predict_proba(text)
    )


def test_a_column_in_another_coding_is_named(fitted):
    with pytest.raises(ValueError, match="'colour'"):
        fitted.predict(survey()[0].assign(colour=1))


@pytest.mark.parametrize("levels", [["red", "green", "blue"], ["red", "blue"]])
def test_levels_may_come_in_another_order_or_as_a_subset(levels):
    X, y = survey()
    X = X.astype({"colour": "category"})
    model, rows = Estimator().fit(X, y), X[X["colour"] != "green"]
    changed = rows.assign(colour=rows["colour"].cat.set_categories(levels))
    assert_array_equal(model.predict_proba(changed), model.predict_proba(rows))


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas])
def test_renamed_missing_or_reordered_columns_are_refused(fitted, convert):
    X, _ = survey()
    for other in (
        X.rename(columns={"colour": "color"}),
        X.iloc[:, 1:],
        X.iloc[:, ::-1],
    ):
        with pytest.raises(ValueError, match="feature names should match"):
            fitted.predict(convert(other))


@pytest.mark.parametrize(
    "junk",
    [
        lambda rng, n: [f"id-{i}" for i in rng.permutation(n)],
        lambda rng, n: rng.permutation(n),
        lambda rng, n: [f"said {a} and {b}" for a, b in rng.zipf(1.3, (n, 2))],
        lambda rng, n: pd.Categorical([f"P{i}" for i in rng.integers(5000, size=n)]),
    ],
    ids=["identifier", "numeric identifier", "free text", "postcode"],
)
def test_a_column_of_rare_values_costs_little(junk):
    X, y = survey(12_000)
    wider = X.assign(junk=junk(np.random.default_rng(1), len(X)))
    plain = Estimator().fit(X[:8000], y[:8000])
    model, peak = peak_memory(lambda: Estimator().fit(wider[:8000], y[:8000]))
    assert peak < 30 * MEGABYTE
    assert model.score(wider[8000:], y[8000:]) > 0.98 * plain.score(X[8000:], y[8000:])


def test_many_states_and_classes_allocate_no_large_table():
    rng = np.random.default_rng(0)
    y = rng.integers(20, size=5000)
    X = (y[:, None] + rng.integers(8, size=(5000, 8))) % 20
    model, peak = peak_memory(lambda: Estimator(categorical_features="all").fit(X, y))
    assert model.domain_.sizes == (20,) * 9
    assert peak < 100 * MEGABYTE
    assert np.mean(model.predict(X) == y) > 0.5


def test_far_more_columns_than_rows_do_not_underflow():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=300)
    X = rng.random((300, 1500)) < 0.2 + 0.6 * y[:, None]
    model = Estimator().fit(X[:200], y[:200])
    assert np.isfinite(model.predict_log_proba(X[200:])).all()
    assert_allclose(model.predict_proba(X[200:]).sum(axis=1), 1)
    assert model.score(X[200:], y[200:]) > 0.5


FIT_SHUFFLED_ROWS = """
import json, random, sys
from sklearn_compmodel import CompositionalModelEstimator
rows = json.loads(sys.argv[1])
random.Random(sys.argv[2]).shuffle(rows)
X, y = [row[:-1] + row[:-1] for row in rows], [row[-1] for row in rows]
for target in (y, None):
    model = CompositionalModelEstimator().fit(X, target)
    print(model.cover_, model.model_.to_bytes(), model.domain_)
"""


def test_duplicate_columns_give_one_model_for_any_hash_seed_and_row_order():
    X, y = survey(200)
    rows = X.assign(y=y).to_json(orient="values")

    def fit(seed):
        command = [sys.executable, "-c", FIT_SHUFFLED_ROWS, rows, str(seed)]
        environment = os.environ | {"PYTHONHASHSEED": str(seed)}
        return subprocess.check_output(command, env=environment, text=True)

    with ThreadPoolExecutor(2) as pool:
        (output,) = set(pool.map(fit, range(10)))
    assert output.count("'x7'") >= 4


@pytest.mark.parametrize("as_floats", [False, True])
def test_the_exclusive_or_of_two_columns_is_learned(as_floats):
    X = np.random.default_rng(0).normal(size=(3000, 12))
    y = (X[:, 3] > 0) ^ (X[:, 8] > 0)
    X = X if as_floats else X > 0
    model = Estimator().fit(X[:2000], y[:2000])
    assert np.mean(model.predict(X[2000:]) == y[2000:]) > (0.9 if as_floats else 0.999)


@pytest.mark.filterwarnings("ignore::sklearn_compmodel.BudgetWarning")
@pytest.mark.parametrize(("n_rows", "n_columns"), [(1, 1), (1, 4), (4, 4), (600, 1)])
def test_tiny_tables_work(n_rows, n_columns):
    X, y = survey()
    X, y = X.iloc[:n_rows, :n_columns], y[:n_rows]
    model = Estimator().fit(X, y)
    assert model.predict_proba(X).shape == (n_rows, y.nunique())
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    assert 0 < model.score(X, y) <= 1
    assert 0 < Estimator().fit(X).score(X) <= 1


def test_one_class_is_always_predicted():
    X, _ = survey()
    model = Estimator().fit(X, ["yes"] * len(X))
    assert_array_equal(model.predict_proba(X), 1)
    assert set(model.predict(X)) == {"yes"}


def test_a_budget_without_room_for_dependence_says_what_to_change():
    with pytest.warns(BudgetWarning, match="max_bits_ratio") as caught:
        model = Estimator(max_bits_ratio=0.01).fit(*survey())
    assert f"{model.data_bits_:,}" in str(caught[0].message)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda X, y: (X.assign(income=np.inf), y), "'income'.*infinity"),
        (lambda X, y: (X.assign(colour=[[]] * len(X)), y), "'colour'.*hashable"),
        (lambda X, y: (X, y, -np.ones(len(X))), "sample_weight.*negative"),
        (lambda X, y: (X, y, np.zeros(len(X))), "sample_weight.*zero"),
        (lambda X, y: (X, np.linspace(0, 1, len(X))), "continuous"),
        (lambda X, y: (X.assign(answer=1), y), "'answer'.*name of y"),
        (lambda X, y: (X.set_axis([*"aabc"], axis=1), y), "'a'"),
        (lambda X, y: (X[:0], y[:0]), "no rows"),
    ],
)
def test_a_failed_refit_names_the_cause_and_keeps_the_earlier_fit(spoil, message):
    X, y = survey()
    model = Estimator().fit(X.iloc[:, :3], y)
    before = model.predict_proba(X.iloc[:, :3])
    with pytest.raises((ValueError, TypeError), match=message):
        model.fit(*spoil(X, y))
    assert_array_equal(model.predict_proba(X.iloc[:, :3]), before)


def test_infinity_is_refused_at_predict(fitted):
    with pytest.raises(ValueError, match=r"'income'.*infinity"):
        fitted.predict(survey()[0].assign(income=-np.inf))


def test_numbers_among_question_marks_still_predict():
    X, y = survey(3000)
    clean = X[["income"]]
    text = clean.astype(str)
    text.iloc[::97], text.iloc[5] = "?", "n/a"
    losses = [
        log_loss(y[2000:], Estimator().fit(T[:2000], y[:2000]).predict_proba(T[2000:]))
        for T in (text, clean)
    ]
    assert losses[0] < 1.02 * losses[1]
    model = Estimator().fit(text, y)
    assert model.domain_["income"].labels == ("?", "n/a")
    assert model.domain_["income"].describe() in str(model.summary())


def test_a_sparse_bag_of_words_gives_the_model_of_its_dense_copy():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=400)
    X = rng.poisson(np.where(np.arange(40) % 2 == y[:, None], 0.3, 0.03))
    words = sparse.csr_array(X)
    model = Estimator().fit(words, y)
    assert_array_equal(
        model.predict_proba(words), Estimator().fit(X, y).predict_proba(X)
    )
    assert np.mean(model.predict(words) == y) > 0.9


def test_row_numbers_of_a_file_sorted_by_class_do_not_mislead():
    X, y = survey(1200)
    order = np.argsort(y[:600], kind="stable")
    numbered = X.iloc[order].assign(id=range(600))
    model = Estimator().fit(numbered, y[order])
    plain = Estimator().fit(X[:600], y[:600]).score(X[600:], y[600:])
    for new_ids in (range(600), range(600, 1200)):
        assert model.score(X[600:].assign(id=new_ids), y[600:]) > 0.98 * plain


@pytest.mark.parametrize("sign", [1, -1])
def test_samples_do_not_spread_outliers_over_their_bin(sign):
    rng = np.random.default_rng(0)
    incomes = sign * rng.lognormal(10, 1, (5000, 1))
    drawn = Estimator().fit(incomes).sample(50_000, random_state=0)
    assert drawn.mean() == pytest.approx(incomes.mean(), rel=0.35)
    levels = [0.03, 0.25, 0.5, 0.75, 0.97]
    assert_allclose(np.quantile(drawn, levels), np.quantile(incomes, levels), rtol=0.3)


@pytest.mark.parametrize("dtype", ["Sparse[int]", "Sparse[bool]", "Sparse[float]"])
def test_sparse_pandas_columns_come_back_as_such(dtype):
    X = pd.DataFrame({"a": [0, 0, 1] * 99, "b": [1, 0, 0] * 99}).astype(dtype)
    assert Estimator().fit(X).sample(9, random_state=0).dtypes.equals(X.dtypes)


@pytest.mark.parametrize(
    ("name", "recode"),
    [
        ("colour", lambda cells: cells + "dish"),
        ("children", lambda cells: cells + 100),
    ],
)
def test_a_column_of_only_unseen_values_is_named(name, recode):
    X, y = survey()
    model = Estimator().fit(X, y)
    with pytest.warns(UserWarning, match=f"'{name}' (holds no value|.100% of rows)"):
        found = model.predict_proba(X.assign(**{name: recode(X[name])}))
    read_as = X.children.max() if name == "children" else None
    assert_allclose(found, model.predict_proba(X.assign(**{name: read_as})))


def test_samples_keep_headers_of_several_levels():
    X = survey()[0].iloc[:, :2]
    X.columns = pd.MultiIndex.from_product([["person"], X.columns])
    assert Estimator().fit(X).sample(2)["person"].shape == (2, 2)


def test_hundreds_of_well_filled_levels_are_learned():
    stores = np.arange(18_000) % 600
    X, y = pd.DataFrame({"store": [f"s{i}" for i in stores]}), stores % 7 < 3
    assert_array_equal(Estimator().fit(X, y).predict(X), y)
    stream = Estimator(cover=[("store", "target")])
    for rows in (stores < 50, stores >= 50):
        stream.partial_fit(X[rows], y[rows])
    assert stream.domain_.sizes == (600, 2)
    assert_array_equal(stream.predict(X), y)


@pytest.mark.parametrize(
    ("X", "cause"),
    [
        (pd.DataFrame({"a;b": [f"{i};x" for i in range(200)]}), "pooled.*sep=';'"),
        ([[1, "a"]], "only one row"),
        ([[1, "a"]] * 50, "every column is constant"),
    ],
)
def test_a_table_that_says_nothing_warns_of_the_cause(X, cause):
    with pytest.warns(UserWarning, match=f"nothing to learn.*{cause}"):
        Estimator().fit(X)


@pytest.mark.parametrize("n_questions", [2, 7, 12])
def test_population_weights_warn_but_frequencies_do_not(n_questions):
    rng = np.random.default_rng(0)
    X = rng.integers(4, size=(300, n_questions))
    weights = rng.lognormal(7, 0.5, 300).round()
    with pytest.warns(UserWarning, match="divide them by their mean"):
        Estimator().fit(X, sample_weight=weights)
    with warnings.catch_warnings(action="error"):
        warnings.simplefilter("ignore", BudgetWarning)
        Estimator().fit(X, sample_weight=weights / weights.mean())
        for width in (3, 12):
            drawn = rng.binomial(3, 0.03 if width > 3 else 0.5, (50_000, width))
            records, counts = np.unique(drawn, axis=0, return_counts=True)
            Estimator().fit(records, sample_weight=counts)


def test_warnings_point_at_the_users_line():
    X = pd.DataFrame({"price": [f"${i}" for i in range(200)]})
    with pytest.warns(UserWarning, match="is text|nothing to learn") as caught:
        make_pipeline(Estimator()).fit(X)
    assert [warning.filename for warning in caught] == [__file__] * 2


def test_the_most_probable_record_can_be_scored():
    estimator = Estimator().fit(survey()[0])
    best = pd.DataFrame([estimator.model_.most_probable()])
    assert estimator.score_samples(best) >= estimator.score_samples(survey()[0]).max()


@pytest.mark.parametrize(
    ("name", "hint"),
    [("Incme", "mean 'income'"), ("garden", "mean 'Do you"), ("zzz", "names are")],
)
def test_an_unknown_name_gets_a_short_hint(name, hint):
    X = survey()[0].rename(columns={"garden": "Do you have a garden?" + " Say." * 60})
    with pytest.raises(ValueError, match=hint) as caught:
        Estimator().fit(X).model_.query(name)
    assert len(str(caught.value)) < 200
