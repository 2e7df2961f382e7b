import numpy as np
import pytest
from scipy.optimize import minimize_scalar

from sklearn_compmodel.underfit import underfit_estimate, underfit_score

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.mark.parametrize("counts", [[7, 3], [0, 10]])
@pytest.mark.parametrize("aggression", ["uniform", 0.05])
def test_two_events_match_a_line_search(counts, aggression):
    best = minimize_scalar(
        lambda p: -underfit_score([p, 1 - p], counts, aggression=aggression),
        bounds=(0, 1),
        method="bounded",
    )
    estimate = underfit_estimate(counts, aggression=aggression)
    assert estimate == pytest.approx([best.x, 1 - best.x], abs=2e-4)


@pytest.mark.parametrize("counts", [[3, 0, 9, 3, 0, 20], [1, 0, 0], [400, 300, 2]])
@pytest.mark.parametrize("aggression", ["uniform", 0.2])
def test_no_model_near_or_far_scores_better(counts, aggression):
    estimate = underfit_estimate(counts, aggression=aggression)
    score = underfit_score(estimate, counts, aggression=aggression)
    rng = np.random.default_rng(0)
    for spread in np.geomspace(1e-3, 1, 12):
        rival = estimate * np.exp(rng.normal(0, spread, len(counts)))
        rival /= rival.sum()
        assert underfit_score(rival, counts, aggression=aggression) < score + 1e-7


def test_the_ends_of_aggression_are_uniform_and_empirical():
    cautious = underfit_estimate([6, 2, 0], aggression=0)
    assert cautious == pytest.approx([1 / 3] * 3, abs=1e-5)
    assert underfit_estimate([6, 2, 0], aggression=1).tolist() == [0.75, 0.25, 0]
    assert underfit_estimate([4, 4]).tolist() == [0.5, 0.5]


def test_too_many_different_counts_are_refused():
    with pytest.raises(ValueError, match="at most 256"):
        underfit_estimate(np.arange(257))
