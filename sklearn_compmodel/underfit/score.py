"""Predictiveness, overfit and the underfit score of a probability vector."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import rel_entr

from .._typing import Floats
from .aggression import Aggression, check_aggression
from .inputs import read_counts, read_model, read_models
from .significance import candidate_radii, check_test, is_rejected, p_values
from .summary import Events
from .worst_divergence import worst_divergence


def predictiveness(model: ArrayLike, source: ArrayLike) -> float:
    """Return how well a model predicts data from a source: exp(-KL(source || model)).

    Parameters
    ----------
    model, source : array-like of shape (n_events,)
        Probability vectors.

    Returns
    -------
    float
        1 for equal vectors, and 0 if the model forbids an event of the source.

    Examples
    --------
    >>> predictiveness([0.5, 0.5], [1.0, 0.0])
    0.5
    >>> predictiveness([1.0, 0.0], [0.5, 0.5])
    0.0
    """
    model = read_model(model, "model")
    return float(_predictiveness(model, read_model(source, "source", len(model))))


def overfit(model: ArrayLike, counts: ArrayLike, source: ArrayLike) -> float:
    """Return how much better a model predicts the data than their source.

    Parameters
    ----------
    model : array-like of shape (n_events,)
        A probability vector.
    counts : array-like of shape (n_events,)
        How often each event was observed.
    source : array-like of shape (n_events,)
        The probability vector that generated the observations.

    Returns
    -------
    float
        Predictiveness on the observed frequencies, less that on the source.

    Examples
    --------
    >>> round(overfit([0.7, 0.3], [7, 3], [0.5, 0.5]), 4)
    0.0835
    """
    counts = read_counts(counts)
    checked = read_model(model, "model", len(counts))
    on_data = float(_predictiveness(checked, counts / counts.sum()))
    return on_data - predictiveness(model, source)


def predictiveness_profile(
    model: ArrayLike,
    counts: ArrayLike,
    models: ArrayLike,
    alpha: float,
    *,
    test: str = "g",
) -> Floats:
    """Return a model's predictiveness on each candidate that a test leaves standing.

    Parameters
    ----------
    model : array-like of shape (n_events,)
        The probability vector to judge.
    counts : array-like of shape (n_events,)
        How often each event was observed.
    models : array-like of shape (n_models, n_events)
        The possible sources.
    alpha : float
        The level of significance, from 0 to 1.
    test : {"g", "profile", "exact"}, default="g"
        See `p_value`.

    Returns
    -------
    ndarray of shape (n_candidates,)
        In the order of `models`, without the rejected ones.

    Examples
    --------
    >>> sources = [[0.1, 0.9], [0.5, 0.5], [0.9, 0.1]]
    >>> predictiveness_profile([0.5, 0.5], [7, 3], sources, 0.05).round(3)
    array([1.   , 0.692])
    """
    counts = read_counts(counts)
    model = read_model(model, "model", len(counts))
    models = read_models(models, len(counts))
    return _predictiveness(model, models[~is_rejected(counts, models, alpha, test)])


def underfit_score(
    model: ArrayLike,
    counts: ArrayLike,
    *,
    aggression: Any = "uniform",
    test: str = "g",
    models: ArrayLike | None = None,
) -> float:
    """Return a model's worst predictiveness on the sources that the data allow.

    The worst case is taken at each level of significance, over the sources that the
    test does not reject, and then averaged over the aggression profile.

    Parameters
    ----------
    model : array-like of shape (n_events,)
        The probability vector to judge.
    counts : array-like of shape (n_events,)
        How often each event was observed.
    aggression : "uniform", float, mapping or frozen distribution, default="uniform"
        The weight of each level: all alike, one level, a ``{level: weight}`` mapping,
        or a `scipy.stats` distribution on the unit interval.
    test : {"g", "profile", "exact"}, default="g"
        ``"g"`` holds for all models at once, so it suits the training data.
        ``"profile"`` is tighter, and is for held-out data. ``"exact"`` needs `models`.
    models : array-like of shape (n_models, n_events), optional
        The possible sources; by default every distribution. A level that rejects all
        of them scores 1, whatever the model.

    Returns
    -------
    float
        From 0 to 1; higher is better.

    Examples
    --------
    >>> round(underfit_score([0.7, 0.3], [7, 3]), 4)
    0.9516
    >>> round(underfit_score([0.7, 0.3], [7, 3], aggression=0.05), 4)
    0.8185
    """
    counts = read_counts(counts)
    model = read_model(model, "model", len(counts))
    profile = check_aggression(aggression)
    check_test(test)
    if models is not None:
        sources = read_models(models, len(counts))
        return _score_on_listed(model, counts, sources, profile, test)
    if test == "exact":
        raise ValueError("test='exact' needs a finite list of models.")

    observed = counts > 0
    if not model[observed].all():
        return 0.0
    with np.errstate(divide="ignore"):
        log_model = np.log(model)
    degrees, log_unobserved = 1, None
    if test == "g":
        degrees = len(counts) - 1
        log_unobserved = None if observed.all() else log_model[~observed].min()
    radii = candidate_radii(profile.levels, counts.sum(), degrees)
    events = Events.of(log_model[observed], counts[observed])
    return profile.score(worst_divergence(events, radii, log_unobserved))


def _predictiveness(model: Floats, sources: Floats) -> Floats:
    return np.exp(-np.maximum(rel_entr(sources, model).sum(axis=-1), 0))


def _score_on_listed(
    model: Floats, counts: Floats, sources: Floats, profile: Aggression, test: str
) -> float:
    # The worst case is a step function of the level, with steps at the p-values.
    values = p_values(counts, sources, test)
    order = np.argsort(-values)
    worst = np.minimum.accumulate(_predictiveness(model, sources[order]))
    shares = -np.diff(np.r_[1, profile.share_up_to(values[order]), 0])
    return float(np.clip(shares @ np.r_[1, worst], 0, 1))
