"""Worst cases by a general optimiser, which knows nothing of their structure."""

import numpy as np
from scipy.optimize import brentq, minimize
from scipy.special import rel_entr, softmax
from scipy.stats import chi2


def radius(alpha, n_rows, degrees=1):
    return chi2.isf(alpha, degrees) / (2 * n_rows)


def _last_candidate(shares, limit, towards):
    """Return the furthest point from the shares, on a segment, that is not rejected."""

    def excess(t):
        return min(rel_entr(shares, shares + t * (towards - shares)).sum() - limit, 1e3)

    t = 1 if excess(1) <= 0 else brentq(excess, 0, 1, xtol=1e-15)
    return shares + t * (towards - shares)


def supremum(objective, counts, limit):
    """Maximise over KL(e || p) <= limit, by a climb from near every corner."""
    shares = np.divide(counts, np.sum(counts))
    inside = {
        "type": "ineq",
        "fun": lambda z: 1 - rel_entr(shares, softmax(z)).sum() / limit,
    }
    corners = np.eye(len(shares))
    best = -np.inf
    for corner in [*corners, shares]:
        start = _last_candidate(shares, limit, corner)
        z = minimize(
            lambda z: -objective(softmax(z)),
            np.log(start + 1e-12),
            method="SLSQP",
            bounds=[(-60, 10)] * len(shares),
            constraints=inside,
            options={"ftol": 1e-12},
        ).x
        end = _last_candidate(shares, limit, softmax(z))
        best = max(best, objective(start), objective(end))
    return best


def worst_divergence(model, counts, limit):
    return supremum(lambda p: rel_entr(p, model).sum(), counts, limit)


def worst_loss(losses, counts, limit):
    return supremum(lambda p: p @ losses, counts, limit)


def random_case(rng):
    """Return a model and counts: often with zeros, often near the frequencies."""
    k = rng.integers(2, 6)
    total = rng.choice([1, 3, 10, 50, 1000])
    counts = rng.multinomial(total, rng.dirichlet(np.full(k, rng.choice([0.3, 3]))))
    kind = rng.integers(4)
    if kind == 0:
        model = rng.dirichlet(np.ones(k))
    elif kind == 1:
        model = counts + 10.0 ** -rng.integers(0, 12)
    elif kind == 2:
        model = (counts + 0.1) * np.exp(rng.normal(0, 10 ** rng.uniform(-3, 0), k))
    else:
        model = np.exp(rng.normal(0, 6, k))
    return model / model.sum(), counts
