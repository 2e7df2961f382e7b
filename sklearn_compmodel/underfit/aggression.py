"""Aggression profiles: probability measures on the levels of significance."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import stats

_N_NODES = 32


@dataclass(frozen=True, eq=False)
class Aggression:
    """A profile as weighted levels: its own, or the nodes of a quadrature rule.

    Attributes
    ----------
    levels, weights : ndarray
        The weights are positive and sum to 1.
    distribution : frozen scipy.stats distribution or None
        What the nodes stand for, if the profile is continuous.
    """

    levels: NDArray[np.float64]
    weights: NDArray[np.float64]
    distribution: Any = None

    def share_up_to(self, levels: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return the profile's exact mass at or below each level."""
        if self.distribution is not None:
            return self.distribution.cdf(levels)
        return (self.levels <= levels[:, None]) @ self.weights

    def score(self, divergences: NDArray[np.float64]) -> float:
        """Integrate the predictiveness, given the worst divergence at each level."""
        shares = self.weights * np.exp(-np.maximum(divergences, 0))
        return float(shares.sum() / self.weights.sum())


def check_aggression(aggression: Any) -> Aggression:
    """Validate an aggression profile, and return it as weighted levels.

    Parameters
    ----------
    aggression : "uniform", float, mapping or frozen scipy.stats distribution
        All levels alike; one level; relative weights by level; or a distribution.
        Levels lie between 0 and 1.

    Returns
    -------
    Aggression
        With the arrays ``levels`` and ``weights``.

    Raises
    ------
    ValueError
        For anything else.

    Examples
    --------
    >>> check_aggression({0.05: 3, 0.5: 1}).weights
    array([0.75, 0.25])
    """
    if isinstance(aggression, str) and aggression == "uniform":
        return _uniform()
    if _is_number(aggression):
        return _from_weights({aggression: 1})
    if isinstance(aggression, Mapping):
        return _from_weights(aggression)
    family = getattr(aggression, "dist", None)
    if isinstance(family, stats.rv_continuous | stats.rv_discrete):
        return _from_distribution(aggression)
    raise ValueError(
        "aggression must be 'uniform', a level between 0 and 1, a {level: weight} "
        f"mapping or a frozen scipy.stats distribution; got {aggression!r}."
    )


def is_level(value: Any) -> bool:
    """Tell whether a value is a level of significance."""
    return _is_number(value) and 0 <= value <= 1


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


@cache
def _uniform() -> Aggression:
    nodes, weights = np.polynomial.legendre.leggauss(_N_NODES)
    # The score is steep at both ends, so a change of variable crowds the nodes there.
    angles = (nodes + 1) * np.pi / 4
    levels, weights = np.sin(angles) ** 2, weights * np.sin(2 * angles)
    weights /= weights.sum()
    levels.flags.writeable = weights.flags.writeable = False
    return Aggression(levels, weights, stats.uniform())


def _from_weights(profile: Mapping[Any, Any]) -> Aggression:
    for level, weight in profile.items():
        if not is_level(level):
            raise ValueError(f"aggression needs levels from 0 to 1; got {level!r}.")
        if not (_is_number(weight) and 0 <= weight < np.inf):
            raise ValueError(
                f"aggression needs finite weights of 0 or more; got {weight!r}."
            )
    kept = [item for item in profile.items() if item[1] > 0]
    if not kept:
        raise ValueError("aggression needs a level with a positive weight.")
    levels, weights = np.array(kept, dtype=np.float64).T
    return Aggression(levels, weights / weights.sum())


def _from_distribution(distribution: Any) -> Aggression:
    low, high = distribution.support()
    if not (is_level(low) and is_level(high)):
        raise ValueError(
            "aggression must be one distribution on the unit interval; this one "
            f"runs from {low} to {high}."
        )
    if isinstance(distribution.dist, stats.rv_discrete):
        # rv_discrete(values=...) lists its points; the others live on integers.
        points = getattr(distribution.dist, "xk", np.arange(high - low + 1))
        levels = points + (low - points[0])
        return _from_weights(dict(zip(levels, distribution.pmf(levels), strict=True)))
    rule = _uniform()
    return Aggression(distribution.ppf(rule.levels), rule.weights, distribution)
