import io

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.metrics import mutual_info_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sklearn_compmodel import CompositionalModelEstimator
from sklearn_compmodel.plots import (
    BitBudgetDisplay,
    BudgetPathDisplay,
    DependenceGraphDisplay,
    PersegramDisplay,
    UnderfitDisplay,
)
from sklearn_compmodel.plots.canvas import short_names
from tests.estimator.samples import survey

pytestmark = pytest.mark.filterwarnings(
    "error", "ignore::sklearn_compmodel.BudgetWarning"
)

each_model_display = pytest.mark.parametrize(
    "display", [PersegramDisplay, DependenceGraphDisplay, BitBudgetDisplay]
)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def as_svg(display):
    buffer = io.StringIO()
    with plt.rc_context({"svg.fonttype": "none"}):
        display.figure_.savefig(buffer, format="svg")
    return buffer.getvalue()


def test_persegram_marks_first_entries():
    shown = PersegramDisplay([("c", "a"), ("a", "b"), ("c", "b", "e")], "abcde").plot()
    assert [label.get_text() for label in shown.ax_.get_yticklabels()] == list("cabed")
    assert_array_equal(shown.entries_.get_offsets(), [[1, 0], [1, 1], [2, 2], [3, 3]])
    assert_array_equal(shown.reuses_.get_offsets(), [[2, 1], [3, 0], [3, 2]])


def test_persegram_puts_terms_in_the_column_of_their_table():
    cover = [("a",), ("b",), ("c",), ("a", "c"), ("a", "b", "c"), ("d",)]
    shown = PersegramDisplay(cover, "abcd", [0, 0, 0, 1, 1, 0]).plot()
    assert_array_equal(shown.entries_.get_offsets(), [[1, 0], [2, 1], [3, 2], [4, 3]])
    assert_array_equal(shown.terms_.get_offsets(), [[3, 0], [3, 1], [3, 2]])


def test_a_term_links_by_the_information_that_it_adds():
    rng = np.random.default_rng(0)
    a = rng.random(20_000) < 0.85
    X = pd.DataFrame({"a": a, "b": rng.logistic(size=len(a)) < a - 0.5})
    estimator = CompositionalModelEstimator(cover=[("a",), ("b",), ("a", "b")]).fit(X)
    assert estimator.model_.entries[-1].is_term
    links = DependenceGraphDisplay.from_estimator(estimator).links
    bits = mutual_info_score(X.a, X.b) / np.log(2)
    assert links == {("a", "b"): pytest.approx(bits, rel=0.2)}


def test_link_strength_shows_an_exclusive_or():
    X = np.tile([[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 0]], (500, 1))
    estimator = CompositionalModelEstimator(cover=[(0,), (1,), (0, 1, 2)]).fit(X)
    shown = DependenceGraphDisplay.from_estimator(estimator)
    assert shown.links.keys() == {("x0", "x2"), ("x1", "x2")}
    assert_allclose(shown.lines_.get_array(), 1, atol=0.05)


def test_links_join_their_labels_and_strong_ones_are_neighbours():
    links = {("a", "d"): 0.9, ("b", "e"): 0.5, ("a", "b"): 0.1}
    shown = DependenceGraphDisplay(links, "abcdef").plot()
    places = {text.get_text(): text.get_position() for text in shown.labels_}
    curves = shown.lines_.get_segments()
    for link, curve in zip(sorted(links, key=links.get), curves, strict=True):
        assert_allclose(curve[[0, -1]], [places[name] for name in link], atol=0.05)
    assert np.linalg.norm(curves[1][0] - curves[1][-1]) == pytest.approx(1)


def test_bars_end_at_the_models_bits():
    estimator = CompositionalModelEstimator(max_bits_ratio=0.1).fit(*survey())
    shown = BitBudgetDisplay.from_estimator(estimator)
    assert len(shown.bars_) == len(estimator.model_.marginals) + 1
    assert shown.bars_[-1].get_bbox().x1 == estimator.model_bits_
    marks = [line.get_xdata()[0] for line in shown.ax_.lines]
    assert marks == [estimator.data_bits_, 0.1 * estimator.data_bits_]


def test_the_budget_is_that_of_the_fit(tmp_path):
    estimator = CompositionalModelEstimator(max_bits_ratio=0.1).fit(*survey())
    estimator.set_params(max_bits_ratio=0.5).save(tmp_path / "model")
    for each in estimator, CompositionalModelEstimator.load(tmp_path / "model"):
        assert BitBudgetDisplay.from_estimator(each).max_bits_ratio == 0.1


def test_budget_path_draws_each_base_in_order_of_budget():
    shown = BudgetPathDisplay.from_estimator(
        CompositionalModelEstimator(), survey()[0], ratios=[1, 0.05], bases=[20, "auto"]
    )
    path = shown.path
    assert_array_equal(shown.test_lines_[1].get_xdata(), path.model_bits[1, ::-1])
    for lines, fit in [
        (shown.test_lines_, path.test_log_likelihood),
        (shown.train_lines_, path.train_log_likelihood),
    ]:
        assert_array_equal([line.get_ydata() for line in lines], fit[:, ::-1])
    assert shown.ax_.lines[-1].get_xdata()[0] == path.data_bits


@pytest.mark.parametrize("supervised", [False, True])
def test_underfit_curve_is_the_score_at_each_level(supervised):
    X, y = survey()
    y = y if supervised else None
    estimator = CompositionalModelEstimator(aggression=0.05).fit(X, y)
    shown = UnderfitDisplay.from_estimator(estimator, X, y, name=r"$\oops$")
    scores = shown.line_.get_ydata()
    assert (np.diff(scores) > 0).all()
    assert scores[shown.alphas.index(0.05)] == estimator.score(X, y)
    assert r"$\oops$" in as_svg(shown)


def test_a_density_pipeline_is_drawn():
    X, _ = survey()
    select = FunctionTransformer(lambda table: table[["V1", "T1"]])
    pipeline = make_pipeline(select, CompositionalModelEstimator(aggression=0.05)).fit(
        X
    )
    shown = UnderfitDisplay.from_estimator(pipeline, X, alphas=[0.05])
    assert shown.scores == [pipeline.score(X)]
    assert BudgetPathDisplay.from_estimator(pipeline, X, ratios=[1]).path.data_bits > 0


@pytest.mark.parametrize("display", [PersegramDisplay, BitBudgetDisplay])
def test_two_hundred_variables_are_all_legible(display):
    X = np.random.default_rng(0).integers(2, size=(300, 200))
    estimator = CompositionalModelEstimator(cover=[(j,) for j in range(200)]).fit(X)
    shown = display.from_estimator(estimator)
    labels = shown.ax_.get_yticklabels()
    assert len(labels) >= 200
    assert labels[0].get_fontsize() >= 8
    assert shown.figure_.get_figwidth() <= 12


@each_model_display
def test_names_stay_text_on_the_given_axes(display):
    X, _ = survey()
    X = X[["V1", "T1"]].set_axis([r"$5 \oops $10", "<b>_x"], axis=1)
    _, ax = plt.subplots()
    shown = display.from_estimator(CompositionalModelEstimator().fit(X), ax=ax)
    assert shown.ax_ is ax
    assert len(plt.get_fignums()) == 1
    svg = as_svg(shown)
    assert r"$5 \oops $10" in svg
    assert "&lt;b&gt;_x" in svg


@each_model_display
@pytest.mark.parametrize("ratio", [1e-6, np.inf])
def test_one_variable_and_the_empty_model_are_drawn(display, ratio):
    X = pd.DataFrame({"only": [0, 1, 1] * 20})
    estimator = CompositionalModelEstimator(max_bits_ratio=ratio).fit(X)
    svg = as_svg(display.from_estimator(estimator))
    is_empty_budget = display is BitBudgetDisplay and not estimator.cover_
    assert ("model: 0" if is_empty_budget else "only") in svg


@each_model_display
def test_an_unfitted_estimator_is_refused(display):
    with pytest.raises(NotFittedError):
        display.from_estimator(CompositionalModelEstimator())


def test_long_names_keep_their_ends_and_stay_distinct():
    start, end = "Which of these dishes do you\nserve", "at the dinner, if any at all?"
    short = short_names([f"{start} {middle} {end}" for middle in "ab"] + [start * 2])
    assert len(set(short)) == 3
    assert max(map(len, short)) <= 45
    assert short[2] == "Which of these dishe… dishes do you serve"
