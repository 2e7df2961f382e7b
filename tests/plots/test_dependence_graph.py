import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mutual_info_score

from sklearn_compmodel import CompositionalModelEstimator
from sklearn_compmodel.plots import DependenceGraphDisplay

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def bits(frame):
    return mutual_info_score(*frame.fillna("-").to_numpy().T) / np.log(2)


def texts(display):
    return [label.get_text() for label in display.labels_]


def skipped(n=6000):
    """b follows a, and c follows neither. Four in ten skipped all three."""
    rng = np.random.default_rng(0)
    a, c = rng.integers(2, size=(2, n))
    answers = {"a": a, "b": a ^ (rng.random(n) < 0.3), "c": c}
    X = pd.DataFrame({k: np.array(["no", "yes"])[v] for k, v in answers.items()})
    X[rng.random(n) < 0.4] = None
    return X


@pytest.mark.parametrize(
    "cover",
    [[("a", "b"), ("a", "c")], [("a",), ("b",), ("a", "b"), ("c",), ("a", "c")]],
    ids=["tables", "terms"],
)
def test_a_link_is_measured_among_those_who_answered(cover):
    X = skipped()
    shown = DependenceGraphDisplay.from_estimator(
        CompositionalModelEstimator(cover=cover).fit(X)
    )
    assert shown.links["a", "b"] == pytest.approx(bits(X[["a", "b"]].dropna()), rel=0.2)
    assert shown.links["a", "c"] < 0.005 < 0.9 < bits(X[["a", "c"]])
    assert len(shown.blank_lines_.get_segments()) == 2


def test_blanks_hold_the_rest_of_a_tables_link():
    X = skipped()
    estimator = CompositionalModelEstimator(cover=[("a", "b"), ("a", "c")]).fit(X)
    shown = DependenceGraphDisplay.from_estimator(estimator)
    assert shown.blank_links["a", "c"] == pytest.approx(bits(X[["a", "c"]]), abs=0.02)
    complete = DependenceGraphDisplay.from_estimator(estimator.fit(X.dropna()))
    assert not complete.blank_links
    assert complete.ax_.get_legend() is None


def test_a_dense_graph_is_thinned_by_default_by_threshold_and_by_focus():
    names = [f"q{j}" for j in range(40)]
    links = {
        (names[i], names[j]): 1 / (1 + i + j + i / 100)
        for j in range(40)
        for i in range(j)
    }
    shown = DependenceGraphDisplay(links, names).plot()
    assert shown.lines_.get_array().tolist() == sorted(links.values())[-60:]
    assert (len(texts(shown)), len(shown.links)) == (40, 780)
    assert shown.ax_.get_title("left") == "The 60 strongest of 780 links"
    assert len(shown.plot(threshold=0).lines_.get_segments()) == 780
    assert sorted(texts(shown.plot(threshold=0.3))) == ["q0", "q1", "q2"]
    shown.plot(focus="q5", threshold=0.12, labels={"q5": "Age", "q1": "$x_$"})
    assert texts(shown) == ["Age", "q0", "$x_$", "q2"]
    shown.figure_.canvas.draw()


def test_bad_options_are_named():
    display = DependenceGraphDisplay({("age", "pay"): 0.1}, ["age", "pay", "sex"])
    assert texts(display.plot(focus="sex")) == ["sex"]
    for options, message in [
        ({"focus": "Age"}, "Did you mean 'age'"),
        ({"labels": {"wage": "Pay"}}, "no variable 'wage'"),
        ({"threshold": -1}, "threshold"),
        ({"threshold": 0.5}, "strongest has 0.1 bits"),
    ]:
        with pytest.raises(ValueError, match=message):
            display.plot(**options)
