"""Ordinary tables are read as they were meant, or the cause is named. All synthetic."""

import datetime as dt
import io
import tracemalloc
import unicodedata
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sklearn.metrics import log_loss
from sklearn.naive_bayes import GaussianNB
from threadpoolctl import threadpool_limits

from sklearn_compmodel import (
    CompositionalImputer,
    CompositionalRegressor,
    log_likelihood_scorer,
    search,
    underfit,
)
from sklearn_compmodel import CompositionalModelEstimator as Estimator
from sklearn_compmodel.columns.frames.labels import parse_number
from sklearn_compmodel.domain import UNSEEN
from sklearn_compmodel.estimator.parameters import n_threads
from sklearn_compmodel.rows import blas
from tests.columns.helpers import column, fit, frame, recode

pytestmark = pytest.mark.filterwarnings("error")

DECOMPOSED = unicodedata.normalize("NFD", "café au lait")
Y = np.arange(400) % 2


class TestSpellings:
    @pytest.mark.parametrize(
        "text",
        ["CAFÉ AU LAIT", DECOMPOSED, "\ufeffcafé  au\xa0lait ", DECOMPOSED.title()],
    )
    def test_another_spelling_is_the_known_value(self, text):
        assert recode(["café au lait", "tea"], [text, "Tea", "cafe"]) == [0, 1, UNSEEN]

    def test_so_it_is_beside_a_pool_or_bins(self):
        assert recode([*"aabc"], ["A", "B"], max_categories=2) == [0, 1]
        cells = [*map(str, range(90)), "Refused"]
        assert recode(cells, ["refused "]) == recode(cells, ["Refused"])

    @pytest.mark.parametrize("kind", [list, pd.Categorical])
    def test_forms_and_spaces_merge_at_fit_under_the_commonest(self, kind):
        cells = ["tea ", "tea ", "tea", DECOMPOSED, "café au lait"]
        for order in (cells, cells[::-1]):
            assert column(kind(order)).states == ("café au lait", "tea ")
        assert recode(kind(cells), cells) == [1, 1, 1, 0, 0]

    @pytest.mark.parametrize("rare", [["NO", "yes", "yes"], ["YES"], ["no "]])
    def test_words_in_any_case_fit_as_the_clean_column_does(self, rare):
        typed = ["Yes", "No"] * 200 + rare
        clean = [text.strip().capitalize() for text in typed]
        assert column(typed) == column(clean)
        assert recode(typed, typed) == recode(clean, clean)

    @pytest.mark.parametrize(
        "cells",
        [["A", "a"], ["AA", "Aa", "aa"], ["MW", "mW"], pd.Categorical(["US", "us"])],
    )
    def test_codes_and_declared_levels_stay_apart_and_are_named(self, cells):
        with pytest.warns(UserWarning, match="'a'.*only in case"):
            assert recode(cells, cells) == list(range(len(cells)))

    def test_classes_stay_as_they_are(self):
        assert len(Estimator().fit(Y[:, None], np.take(["a", "a "], Y)).classes_) == 2


class TestStrangeRows:
    X = frame(np.where(np.arange(400) % 20, np.take(["f", "m"], Y), None)).assign(b=Y)

    @pytest.mark.parametrize("missing", ["state", "marginalize"])
    @pytest.mark.parametrize(
        ("cell", "message"),
        [("woman", "unseen.*'a' .45%.* 0%"), (None, "Blanks.*50%.* 5%")],
    )
    def test_a_column_that_changed_is_named(self, missing, cell, message, tmp_path):
        Estimator(missing=missing).fit(self.X, Y).save(tmp_path / "model")
        model = Estimator.load(tmp_path / "model")
        model.predict(self.X[:100])
        with pytest.warns(UserWarning, match=message):
            model.predict(self.X.replace({"f": cell}))

    def test_fresh_identifiers_and_gaps_to_fill_are_not_strange(self):
        ids = [f"r{i}" for i in range(800)]
        model = Estimator().fit(self.X.assign(id=ids[:400]), Y)
        assert_array_equal(model.predict(self.X.assign(id=ids[400:])), Y)
        imputer = CompositionalImputer().fit(self.X)
        assert imputer.transform(self.X.assign(a=None))["a"].notna().all()


class TestFormats:
    @pytest.mark.parametrize("top", [1003, 1200, 1500, 9000])
    @pytest.mark.parametrize("step", [1, 20])
    def test_amounts_with_separators_are_named_whatever_their_share(self, top, step):
        with pytest.warns(UserWarning, match="'a'.*numbers.*'1,000'"):
            column([f"{n:,}" for n in range(0, top, step)])

    def test_a_few_dates_in_another_format_are_named(self):
        days = pd.date_range("2024", periods=200).strftime("%Y-%m-%d").tolist()
        with pytest.warns(UserWarning, match="'a'.*'01/02/2024'"):
            column([*days, "01/02/2024"])

    def test_compact_dates_that_are_pooled_are_named(self):
        with pytest.warns(UserWarning, match="'a'.*dates, such as 20240101"):
            column(pd.date_range("2024", periods=300).strftime("%Y%m%d"))

    def test_words_among_numbers_and_other_codes_are_not(self):
        assert column([*map(str, range(90)), "n/a", "-", "90+"]).bins
        assert column([str(20_241_301 + i) for i in range(300)]).other_state == 0

    def test_the_digits_and_signs_of_other_keyboards(self):
        plain = [str(n) for n in range(-200, 200, 3)]
        wide = [
            text.translate({48 + i: 0xFF10 + i for i in range(10)}) for text in plain
        ]
        typeset = [text.replace("-", "\u2212") + "\xa0" for text in plain]
        assert column(plain) == column(wide) == column(typeset)
        assert parse_number("10²") is None

    def test_long_runs_of_digits(self):
        # A pattern that backtracks would take hours over the first.
        assert parse_number("1" * 10**6 + "x") is None
        assert parse_number("0" * 5000 + str(2**60 + 1)) == 2**60 + 1


class TestSpreadsheets:
    X = pd.DataFrame({"shop": [*"ab"] * 200, "sold": np.arange(400) % 37 * 1.25})

    @pytest.mark.parametrize("read", [pd.read_csv, pl.read_csv])
    def test_a_title_above_the_header_is_named(self, read):
        text = "Sales of 2024,,\n" + self.X.assign(b=Y).to_csv(index=False)
        with pytest.warns(UserWarning, match="'Sales of 2024'.*title"):
            Estimator().fit(read(io.StringIO(text)))

    @pytest.mark.parametrize("n_rows", [30, 400, 50_000])
    def test_a_row_of_totals_is_named_and_a_large_value_is_not(self, n_rows):
        sold = np.random.default_rng(0).lognormal(3, 1, n_rows).round(2)
        with pytest.warns(UserWarning, match=r"sum of all.*\['a'\].*totals"):
            column([*sold, round(sold.sum(), 2)])
        column([*sold, 0.9 * sold.sum()])

    def test_so_is_a_total_in_y(self):
        y = np.append(self.X.sold[1:], self.X.sold[1:].sum())
        with pytest.warns(UserWarning, match="sum of all.*target"):
            CompositionalRegressor().fit(self.X[["shop"]], y)


class TestCounters:
    @pytest.mark.parametrize("name", ["day", "t", "WeekNumber", "days_open", "rank"])
    def test_a_count_of_days_keeps_its_trend(self, name):
        X = pd.DataFrame({name: np.arange(400), "sale": Y})
        y = np.arange(400) / 10 + np.random.default_rng(0).normal(size=400)
        assert CompositionalRegressor().fit(X, y).score(X, y) > 0.95

    def test_other_counters_are_named_unless_they_are_called_identifiers(self):
        for name in ("id", "RespId", "order_no", "Unnamed: 0"):
            found = fit(pd.DataFrame({name: np.arange(400), "sale": Y})).domain[0]
            assert found.other_state == 0
        with pytest.warns(UserWarning, match="'x0'.*serial numbers"):
            fit(np.column_stack([np.arange(400), Y]))


@pytest.mark.parametrize("start", [pd.Timestamp("2024"), pd.Timedelta(1000, "D")])
def test_a_pool_of_times_does_not_give_away_the_latest(start):
    def stand_in(n_days):
        times = start + pd.to_timedelta(np.arange(n_days), "D")
        found = column(times, categorical_features="all").stand_in
        assert found > times.max()
        return found

    assert stand_in(210) == stand_in(290)


class TestZones:
    naive = pd.date_range("2024", periods=400, freq="h")
    zoned = naive.tz_localize("Asia/Tokyo")

    @pytest.mark.parametrize(
        "kind", [pd.Series, pd.Categorical, lambda t: pd.Series(t, dtype=object)]
    )
    def test_times_without_the_fitted_zone_are_refused(self, kind):
        model = Estimator().fit(frame(kind(self.zoned[Y * 9])))
        expected = model.score_samples(frame(self.zoned[:1]))
        for rows in (frame(self.zoned[:1].tz_convert("UTC")), {"a": self.zoned[0]}):
            assert model.score_samples(rows) == expected
        for rows in (
            frame(self.naive),
            pl.DataFrame({"a": self.naive}),
            {"a": "2024-01-01"},
            {"a": dt.datetime(2024, 1, 1)},
        ):
            with pytest.raises(ValueError, match=r"'a'.*Asia/Tokyo.*without a zone"):
                model.score_samples(rows)

    def test_and_the_reverse_unless_the_zone_is_utc(self):
        model = Estimator().fit(frame(self.naive))
        assert_array_equal(
            model.score_samples(frame(self.naive.tz_localize("UTC"))),
            model.score_samples(frame(self.naive)),
        )
        for rows in (frame(self.zoned), {"a": "2024-01-01T09:00+09:00"}):
            with pytest.raises(ValueError, match=r"'a'.*without a zone at fit"):
                model.score_samples(rows)


@pytest.mark.parametrize("headers", [[0, 1], [7, 3], [("a", 1), ("a", 2)]])
def test_numbered_columns_must_keep_their_order(headers):
    X = pd.DataFrame(np.column_stack([Y, 1 - Y]), columns=headers)
    model = Estimator().fit(X, Y)
    for rows in (
        X,
        X.to_numpy(),
        pd.DataFrame(X.to_numpy()),
        X.iloc[:, ::-1].to_dict("records"),
    ):
        assert_array_equal(model.predict(rows), Y)
    for use in (model.predict, CompositionalImputer().fit(X).transform):
        with pytest.raises(ValueError, match="same order"):
            use(X.iloc[:, ::-1])


def test_a_masked_weight_is_a_gap():
    with pytest.raises(ValueError, match="sample_weight holds a gap"):
        Estimator().fit(Y[:, None], sample_weight=np.ma.masked_array(Y + 1, Y))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_foreign_probabilities_are_clipped_as_by_log_loss(dtype):
    X = (Y[:, None] + np.linspace(0, 0.01, 400)[:, None]).astype(dtype)
    model = GaussianNB().fit(X, Y)
    probabilities = model.predict_proba(X).astype(dtype)
    model.predict_proba = lambda _: probabilities
    expected = -log_loss(1 - Y, probabilities)
    assert log_likelihood_scorer(model, X, 1 - Y) == pytest.approx(expected)


def test_the_profile_test_keeps_to_the_observed_events_at_level_zero():
    arguments = {"aggression": 0, "test": "profile"}
    for models in (None, np.eye(3)):
        score = underfit.underfit_score(
            [0.6, 0.3, 0.1], [7, 3, 0], models=models, **arguments
        )
        assert score == pytest.approx(0.3)
    assert underfit.p_value([7, 3, 0], [0.6, 0.3, 0.1], test="profile") == 0


def test_one_long_cell_or_label_does_not_pad_the_others():
    labels = ["a", "b"] * 5000 + ["x" * 5000]
    rows = [[label, "c"] for label in labels]
    tracemalloc.start()
    model = Estimator(max_marginal_size=2).fit(rows, labels)
    model.predict(rows), model.score(rows, labels), model.sample(10_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30e6  # Padded, the labels alone take 200 MB.


@pytest.mark.parametrize(
    ("setting", "share"), [("2,1", 2), ("", 1), ("0", 1), (" 3", 3)]
)
def test_a_workers_share_of_the_cores(monkeypatch, setting, share):
    monkeypatch.setenv("OMP_NUM_THREADS", setting)
    job = joblib.delayed(n_threads)(Estimator(n_jobs=4))
    assert joblib.Parallel(2, backend="threading")([job]) == [share]


def test_blas_gets_its_threads_back_when_two_fits_overlap(monkeypatch):
    library = SimpleNamespace(threads=4)

    @contextmanager
    def limit(limits, user_api):
        found, library.threads = library.threads, limits
        yield
        library.threads = found

    monkeypatch.setattr(blas, "_libraries", lambda: SimpleNamespace(limit=limit))
    first, second = ExitStack(), ExitStack()
    for stack in (first, second):
        stack.enter_context(blas.one_blas_thread())
    assert library.threads == 1
    for stack in (first, second):
        stack.close()
    assert library.threads == 4


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_a_fit_holds_blas_to_one_thread(monkeypatch, n_jobs):
    learn, seen = search.learn, set()

    def watched(*args):
        pools = blas._libraries().select(user_api="blas").info()
        seen.update(pool["num_threads"] for pool in pools)
        return learn(*args)

    monkeypatch.setattr(search, "learn", watched)
    with threadpool_limits(2, "blas"):
        Estimator(n_jobs=n_jobs).fit([[0, 1], [1, 0], [0, 0]] * 500)
    assert seen == {1}
