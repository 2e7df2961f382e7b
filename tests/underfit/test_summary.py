import numpy as np
import pytest
from scipy.optimize import minimize_scalar

from sklearn_compmodel.underfit.summary import Events, Losses
from sklearn_compmodel.underfit.worst_divergence import worst_divergence
from sklearn_compmodel.underfit.worst_loss import worst_loss
from tests.underfit import oracle

pytestmark = pytest.mark.filterwarnings("error")

RADII = np.array([0, 1e-7, 1e-4, 0.01, 1, np.inf])


@pytest.mark.parametrize("limit", [1e-3, 0.2, 3])
@pytest.mark.parametrize("unobserved", [0.5, 2.1, 9])
def test_the_worst_loss_matches_a_general_optimiser(limit, unobserved):
    losses, counts = np.array([0.1, 2.0, 0.7]), np.array([6.0, 1, 3])
    expected = oracle.worst_loss(np.r_[losses, unobserved], np.r_[counts, 0], limit)
    [value] = worst_loss(Losses.of(losses, counts), np.array([limit]), unobserved)
    assert value == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("n_parts", [1, 7])
@pytest.mark.parametrize("decimals", [1, 15])
def test_condensed_losses_keep_the_worst_loss_of_all_rows(n_parts, decimals):
    losses = np.random.default_rng(0).exponential(size=5000).round(decimals)
    parts = [Losses.of(p, np.ones(len(p))) for p in np.array_split(losses, n_parts)]
    summary = Losses.merge(parts)
    assert len(summary.values) < 300

    def dual(log_margin, limit):
        v = losses.max() + np.exp(log_margin)
        return v - np.exp(np.log(v - losses).mean() - limit)

    search = {"bounds": (-25, 10), "method": "bounded"}
    inner = [minimize_scalar(dual, args=(r,), **search).fun for r in RADII[1:-1]]
    expected = [losses.mean(), *inner, losses.max()]
    assert worst_loss(summary, RADII) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("noise", [0, 0.01, 2])
def test_merged_events_keep_the_worst_divergence_of_all_events(noise):
    rng = np.random.default_rng(0)
    counts = rng.integers(1, 40, 400).astype(float)
    model = (counts + 1) * np.exp(rng.normal(0, noise, 400))
    logs = np.log(model / model.sum())
    merged = Events.merge([Events.of(logs[i::2], counts[i::2]) for i in range(2)])
    losses = np.log(counts) - logs
    everything = Events(Losses(losses, counts), losses, counts)
    expected = worst_divergence(everything, RADII)
    assert worst_divergence(merged, RADII) == pytest.approx(expected, abs=1e-6)
