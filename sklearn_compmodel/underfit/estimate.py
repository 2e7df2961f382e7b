"""The probability vector with the best underfit score.

The search is an exchange method. It keeps a pool of sources that the data allow, fits
the model to the worst of the pool at each level, and adds that model's true worst
cases to the pool. Events with equal counts share one probability.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize
from scipy.special import xlogy

from .._typing import Floats
from .aggression import check_aggression
from .inputs import read_counts
from .significance import candidate_radii
from .summary import Events, Losses
from .worst_divergence import Curves, Integers

MAX_DISTINCT_COUNTS = 256

_MAX_ROUNDS = 60
# The search ends when the pool promises less than this share of -log(score).
_TOLERANCE = 1e-6


class _Pool(NamedTuple):
    """Sources: each one's level, its mass on each group of events, and an offset.

    A source diverges from a model by ``offset - masses @ log(the groups' masses)``.
    """

    level: Integers
    masses: Floats
    offset: Floats


def underfit_estimate(counts: ArrayLike, *, aggression: Any = "uniform") -> Floats:
    """Return the probability vector with the best underfit score under the G-test.

    Parameters
    ----------
    counts : array-like of shape (n_events,)
        How often each event was observed, with at most 256 different values.
    aggression : "uniform", float, mapping or frozen distribution, default="uniform"
        The weight of each level of significance, as in `underfit_score`.

    Returns
    -------
    ndarray of shape (n_events,)
        Events with equal counts get equal probabilities.

    Examples
    --------
    >>> underfit_estimate([7, 3, 0]).round(2)
    array([0.67, 0.3 , 0.02])
    """
    counts = read_counts(counts)
    profile = check_aggression(aggression)
    # Falling counts put the unobserved events last, where the curves have them.
    values, groups, sizes = np.unique(-counts, return_inverse=True, return_counts=True)
    if len(values) > MAX_DISTINCT_COUNTS:
        raise ValueError(
            f"counts has {len(values):,} different values; the search takes at most "
            f"{MAX_DISTINCT_COUNTS}."
        )
    radii = candidate_radii(profile.levels, counts.sum(), len(counts) - 1)
    if len(values) == 1 or not radii.any():
        return counts / counts.sum()
    log_masses = _best_masses(-values, sizes, radii, profile.weights)
    return (np.exp(log_masses) / sizes)[groups]


def _best_masses(
    counts: Floats, sizes: Integers, radii: Floats, weights: Floats
) -> Floats:
    """Return the log of the best model's mass on each group of events."""
    shares = counts * sizes / (counts @ sizes)
    pool = _Pool(
        np.arange(len(radii)),
        np.tile(shares, (len(radii), 1)),
        np.full(len(radii), xlogy(shares, shares).sum()),
    )
    best = trial = _normalised(np.log((counts + 0.5) * sizes))
    lowest = softness = np.inf
    for _ in range(_MAX_ROUNDS):
        found = _worst_sources(trial, counts, sizes, radii)
        pool = _Pool._make(map(np.concatenate, zip(pool, found, strict=True)))
        loss = _loss(_divergences(pool, trial)[1], weights)
        if loss < lowest:
            best, lowest = trial, loss
        softness = min(softness, lowest / 30)
        trial = _fit_to_pool(pool, weights, best, softness)
        promise = abs(lowest - _loss(_divergences(pool, trial)[1], weights))
        if max(promise, softness) < _TOLERANCE * lowest + 1e-13:
            break
        softness = np.clip(promise / 10, softness / 10, softness)
    return best


def _normalised(logs: Floats) -> Floats:
    return logs - np.logaddexp.reduce(logs)


def _worst_sources(
    log_masses: Floats, counts: Floats, sizes: Integers, radii: Floats
) -> _Pool:
    log_model, observed = log_masses - np.log(sizes), counts > 0
    losses = np.log(counts[observed]) - log_model[observed]
    totals = (counts * sizes)[observed]
    # Every group leads: a maximum that is local now may be global for the next model.
    events = Events(Losses(losses, totals), losses, counts[observed])
    curves = Curves(events, radii, None if observed.all() else log_model[-1])
    maxima = curves.maxima()
    masses = curves.sources(maxima, totals / totals.sum())[:, : len(counts)]
    return _Pool(maxima.radius, masses, maxima.divergence + masses @ log_masses)


def _divergences(pool: _Pool, log_masses: Floats) -> tuple[Floats, Floats]:
    """Return the divergence of each source, and the largest at each level."""
    divergences = pool.offset - pool.masses @ log_masses
    worst = np.full(pool.level.max() + 1, -np.inf)
    np.maximum.at(worst, pool.level, divergences)
    return divergences, worst


def _loss(worst: Floats, weights: Floats) -> float:
    """Return -log(score)."""
    least = worst.min()
    return least - np.log1p(weights @ np.expm1(least - worst))


def _fit_to_pool(
    pool: _Pool, weights: Floats, start: Floats, softness: float
) -> Floats:
    """Minimise the loss on the pool, with each level's maximum softened."""
    # In these units every group has about the same curvature.
    units = np.exp(-start / 2)

    @lru_cache(maxsize=1)
    def derivatives(step: tuple[float, ...]) -> tuple[float, Floats, Floats]:
        logs = start + units * step
        divergences, worst = _divergences(pool, logs)
        slack = (worst[pool.level] - divergences) / softness
        near = np.flatnonzero(slack < 36)
        level, masses, pulls = pool.level[near], pool.masses[near], np.exp(-slack[near])
        totals = np.bincount(level, pulls)
        pulls /= totals[level]
        soft = worst + softness * np.log(totals)
        loss = _loss(soft, weights)
        stakes = weights * np.exp(loss - soft)
        centres = np.zeros((len(weights), len(logs)))
        np.add.at(centres, level, pulls[:, None] * masses)
        centre = stakes @ centres
        within, between = masses - centres[level], centres - centre
        # The term sum(model) - 1 holds the model's total at 1 without a constraint.
        model = np.exp(np.minimum(logs, 50))
        hessian = (
            np.diag(model)
            + (within.T * (stakes[level] * pulls / softness)) @ within
            - (between.T * stakes) @ between
        )
        gradient = units * (model - centre)
        return loss + model.sum() - 1, gradient, units[:, None] * hessian * units

    result = minimize(
        lambda step: derivatives(tuple(step))[:2],
        np.zeros(len(start)),
        jac=True,
        hess=lambda step: derivatives(tuple(step))[2],
        method="trust-exact",
        options={"gtol": np.sqrt(softness) / 10, "initial_trust_radius": softness**0.5},
    )
    return _normalised(start + units * result.x)
