import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

from sklearn_compmodel import CompositionalModelEstimator, CompositionalRegressor
from sklearn_compmodel.plots import EffectDisplay

RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {"n": RNG.integers(4, size=2000), "$x^$": RNG.choice(["$^$", "b"], 2000)}
)
Y = RNG.normal(X.n + 2 * (X["$x^$"] == "b"))


def draw(estimator, *arguments, **options):
    ax = Figure().subplots()
    display = EffectDisplay.from_estimator(estimator, *arguments, ax=ax, **options)
    display.figure_.draw_without_rendering()  # Names that are no mathematics must pass.
    return display


def test_lines_are_mean_predictions_with_the_feature_set():
    classifier = CompositionalModelEstimator().fit(X, np.digitize(Y, [1.5, 3.5]))
    rows = X[:100]
    display = draw(classifier, "n", rows)
    means = [classifier.predict_proba(rows.assign(n=n)).mean(axis=0) for n in range(4)]
    assert_allclose([line.get_ydata() for line in display.lines_], np.transpose(means))
    assert_allclose(draw(classifier, 0).effects, means, atol=0.1)
    assert_allclose(
        draw(classifier, 0, rows, label=2).effects.T, [np.array(means)[:, 2]]
    )


def test_a_pair_is_a_map_of_the_mean():
    display = draw(CompositionalRegressor().fit(X, Y), ["n", "$x^$"])
    assert display.states == {"n": list("0123"), "$x^$": ["$^$", "b"]}
    assert_allclose(display.image_.get_array(), np.arange(4) + np.c_[[0, 2]], atol=0.3)


def test_many_states_are_thinned():
    stores = np.arange(3000) % 150
    frame = pd.DataFrame({"store": stores.astype(str), "size": RNG.normal(size=3000)})
    classifier = CompositionalModelEstimator().fit(frame, stores % 2)
    assert draw(classifier, ["store", "size"]).effects.shape == (20, 20, 1)


@pytest.mark.parametrize("features", ["target", [], "absent"])
def test_only_features_can_be_drawn(features):
    with pytest.raises(ValueError, match=r"features must|absent"):
        draw(CompositionalModelEstimator().fit(X, Y > 2), features)
