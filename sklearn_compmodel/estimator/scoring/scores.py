"""The underfit score and the mean log-likelihood of a fitted estimator."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from ...columns import is_dask, read_weights
from ...underfit.aggression import Aggression, check_aggression
from ...underfit.significance import candidate_radii
from ...underfit.summary import Events, Losses
from ...underfit.worst_divergence import worst_divergence
from ...underfit.worst_loss import worst_loss
from ..state import FittedState, fitted_state
from .events import summarise_events
from .listed import listed_class_score, listed_density_score
from .losses import (
    class_losses,
    foreign_class_losses,
    row_losses,
    summarise_rows,
    with_weight,
)


def score_estimator(
    estimator: BaseEstimator,
    X: Any,
    y: Any = None,
    sample_weight: Any = None,
    *,
    aggression: Any,
    test: str = "profile",
) -> float:
    """Return the underfit score of a fitted estimator. A density model ignores y."""
    profile = check_aggression(aggression)
    check_test(test)
    is_density = _is_density(estimator, y)
    if test == "g":
        if is_dask(X):
            raise ValueError("test='g' needs X in memory. Use test='profile' for Dask.")
        if not _is_ours(estimator):
            raise ValueError(
                "test='g' needs the joint table of a CompositionalModelEstimator, "
                f"which {type(estimator).__name__} lacks. Use test='profile'."
            )
        if is_density:
            return listed_density_score(estimator, X, sample_weight, profile)
        return listed_class_score(estimator, X, y, sample_weight, profile)
    if not is_density:
        return class_score(_losses(estimator, X, y, sample_weight), profile)
    events = summarise_events(estimator, X, sample_weight)
    return density_score(events, estimator.n_features_in_, profile)


def mean_log_likelihood(
    estimator: BaseEstimator, X: Any, y: Any, sample_weight: Any
) -> float:
    """Return the mean of log P(y | x), or for a density model of log P(x)."""
    y = None if _is_density(estimator, y) else y
    losses = _losses(estimator, X, y, sample_weight)
    return -float(np.average(losses.values, weights=losses.weights))


def class_score(losses: Losses, profile: Aggression) -> float:
    """Return a classifier's score, from the summary of its rows' losses."""
    radii = candidate_radii(profile.levels, losses.total)
    return profile.score(worst_loss(losses, radii))


def density_score(events: Events, n_columns: int, profile: Aggression) -> float:
    """Return a density model's score, from the summary of the distinct records."""
    radii = candidate_radii(profile.levels, events.losses.total)
    return profile.score(worst_divergence(events, radii) / n_columns)


def check_test(test: str) -> None:
    """Refuse a test that cannot score an estimator."""
    if not isinstance(test, str) or test not in ("profile", "g"):
        raise ValueError(
            f"test must be 'profile' or 'g' to score an estimator; got {test!r}."
        )


def _is_ours(estimator: BaseEstimator) -> bool:
    return isinstance(getattr(estimator, "_state", None), FittedState)


def _is_density(estimator: BaseEstimator, y: Any) -> bool:
    """Tell a density model from a classifier, and refuse what cannot be scored."""
    check_is_fitted(estimator)
    if _is_ours(estimator) and not fitted_state(estimator).supervised:
        return True
    if not hasattr(estimator, "predict_proba") or not hasattr(estimator, "classes_"):
        raise ValueError(
            f"Cannot score {type(estimator).__name__}: it is neither a classifier with "
            "predict_proba nor a CompositionalModelEstimator."
        )
    if y is None:
        raise ValueError("The estimator is a classifier, so scoring it needs y.")
    return False


def _losses(estimator: BaseEstimator, X: Any, y: Any, sample_weight: Any) -> Losses:
    """Summarise the rows' -log P(y | x), or without y their -log P(x)."""
    if not _is_ours(estimator):
        losses = foreign_class_losses(estimator, X, y)
        return Losses.of(*with_weight(losses, read_weights(sample_weight, len(losses))))
    function = row_losses if y is None else class_losses
    return summarise_rows(estimator, X, function, y, sample_weight)
