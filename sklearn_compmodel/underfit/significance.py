"""Tests of a model against counts, and the models that they reject."""

from math import lgamma, log

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import chdtrc, chdtri, gammaln, rel_entr

from .._typing import Floats
from .aggression import is_level
from .inputs import read_counts, read_model, read_models

TESTS = ("g", "profile", "exact")
MAX_OUTCOMES = 5_000_000


def p_value(counts: ArrayLike, model: ArrayLike, *, test: str = "g") -> float:
    """Return the p-value of a model on observed counts.

    Parameters
    ----------
    counts : array-like of shape (n_events,)
        How often each event was observed.
    model : array-like of shape (n_events,)
        A probability vector.
    test : {"g", "profile", "exact"}, default="g"
        ``"g"`` refers the G statistic to a chi-square with ``n_events - 1`` degrees
        of freedom. ``"profile"`` uses one degree of freedom, and rejects any model
        with mass outside the observed events. ``"exact"`` adds up the probabilities
        of all outcomes that are no likelier than the observed one; it takes
        whole-number counts and at most 5,000,000 possible outcomes.

    Returns
    -------
    float

    Examples
    --------
    >>> round(p_value([7, 3], [0.5, 0.5]), 4)
    0.1996
    >>> round(p_value([7, 3], [0.5, 0.5], test="exact"), 5)
    0.34375
    """
    counts = read_counts(counts)
    model = read_model(model, "model", len(counts))
    return max(0.0, float(p_values(counts, model[None], test)[0]))


def information(
    counts: ArrayLike, models: ArrayLike, alpha: float, *, test: str = "g"
) -> Floats:
    """Return the information in the data: the models that a test rejects.

    Parameters
    ----------
    counts : array-like of shape (n_events,)
        How often each event was observed.
    models : array-like of shape (n_models, n_events)
        The probability vectors under consideration.
    alpha : float
        The level of significance, from 0 to 1.
    test : {"g", "profile", "exact"}, default="g"
        See `p_value`.

    Returns
    -------
    ndarray of shape (n_rejected, n_events)
        The models whose p-value is below `alpha`, in their given order.

    Examples
    --------
    >>> information([7, 3], [[0.1, 0.9], [0.5, 0.5], [0.9, 0.1]], 0.05)
    array([[0.1, 0.9]])
    """
    counts = read_counts(counts)
    rejected = is_rejected(counts, read_models(models, len(counts)), alpha, test)
    return np.asarray(models, dtype=np.float64)[rejected]


def is_rejected(
    counts: Floats, models: Floats, alpha: float, test: str
) -> NDArray[np.bool_]:
    """Tell for each model whether the test rejects it at one level."""
    if not is_level(alpha):
        raise ValueError(f"alpha must be a number from 0 to 1; got {alpha!r}.")
    return p_values(counts, models, test) < alpha


def check_test(test: str) -> None:
    """Refuse an unknown test."""
    if not isinstance(test, str) or test not in TESTS:
        raise ValueError(f"test must be one of {TESTS}; got {test!r}.")


def p_values(counts: Floats, models: Floats, test: str) -> Floats:
    """Return the p-value of each row of `models`.

    It is -1 for a model that the test rejects at every level, 0 included.
    """
    check_test(test)
    if len(counts) == 1:
        return np.ones(len(models))
    if test == "exact":
        return _exact_p_values(counts, models)
    total = counts.sum()
    statistics = 2 * total * rel_entr(counts / total, models).sum(axis=1).clip(0)
    if test == "g":
        return chdtrc(len(counts) - 1, statistics)
    return np.where(models[:, counts == 0].any(axis=1), -1, chdtrc(1, statistics))


def candidate_radii(levels: Floats, n_rows: float, degrees: float = 1) -> Floats:
    """Return the largest ``KL(e || p)`` that is not rejected, at each level."""
    if degrees == 0:
        return np.zeros(len(levels))
    return chdtri(degrees, levels) / (2 * n_rows)


def _exact_p_values(counts: Floats, models: Floats) -> Floats:
    if (counts % 1).any():
        raise ValueError("The exact test needs whole-number counts.")
    total, n_events = int(counts.sum()), len(counts)
    log_outcomes = lgamma(total + n_events) - lgamma(total + 1) - lgamma(n_events)
    if total >= MAX_OUTCOMES or log_outcomes > log(MAX_OUTCOMES):
        raise ValueError(
            f"The exact test lists every way to spread {total:,} observations over "
            f"{n_events:,} events, and there are over {MAX_OUTCOMES:,}. Use test='g'."
        )
    log_factorials = gammaln(np.arange(total + 1) + 1.0)
    values = np.zeros(len(models))
    for i in np.flatnonzero(~(models[:, counts > 0] == 0).any(axis=1)):
        possible = models[i] > 0
        log_model = np.log(models[i, possible])
        seen = counts[possible].astype(np.intp)
        observed = seen @ log_model - log_factorials[seen].sum()
        outcomes = _log_outcomes(log_model, log_factorials)
        # The margin keeps outcomes that tie with the observed one but for rounding.
        extreme = outcomes <= observed + 1e-9 + 1e-14 * abs(observed)
        masses = np.exp(outcomes + log_factorials[total])
        values[i] = 1 if extreme.all() else masses[extreme].sum() / masses.sum()
    return values


def _log_outcomes(log_model: Floats, log_factorials: Floats) -> Floats:
    """Return the log-probability of every outcome, less log(N!)."""
    left, partial = np.array([len(log_factorials) - 1]), np.zeros(1)
    finished = []
    for log_probability in log_model[:-1]:
        parent = np.repeat(np.arange(len(left)), left + 1)
        taken = np.arange(len(parent)) - (np.cumsum(left + 1) - left - 1)[parent]
        partial = partial[parent] + taken * log_probability - log_factorials[taken]
        left = left[parent] - taken
        finished.append(partial[left == 0])
        left, partial = left[left > 0], partial[left > 0]
    finished.append(partial + left * log_model[-1] - log_factorials[left])
    return np.concatenate(finished)
