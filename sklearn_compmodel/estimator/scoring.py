"""The estimator's score, and scorers for scikit-learn's model selection."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted

from ..columns import is_dask
from ..underfit.aggression import Aggression, check_aggression
from ..underfit.inputs import Floats
from ..underfit.significance import candidate_radii
from ..underfit.summary import Events, Losses
from ..underfit.worst_divergence import worst_divergence
from ..underfit.worst_loss import worst_loss
from .listed_score import listed_class_score, listed_density_score
from .prediction import log_density, map_blocks
from .scored_rows import (
    class_losses,
    foreign_class_losses,
    read_records,
    record_log_probabilities,
    weigh,
)
from .state import FittedState, fitted_state


def score_estimator(
    estimator: Any,
    X: Any,
    y: Any = None,
    sample_weight: Any = None,
    *,
    aggression: Any,
    test: str = "profile",
) -> float:
    """Return the underfit score of a fitted estimator. A density model ignores y."""
    profile = check_aggression(aggression)
    _check_test(test)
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
    if is_dask(X) and _is_ours(estimator):
        from .partitioned_scores import summarise_records, summarise_values

        if is_density:
            events = summarise_records(estimator, X, sample_weight)
            return density_score(events, estimator.n_features_in_, profile)
        losses = summarise_values(estimator, X, class_losses, y, sample_weight)
        return class_score(losses, profile)
    if is_density:
        state = fitted_state(estimator)
        records = read_records(estimator, X, sample_weight)
        events = Events.of(record_log_probabilities(state, records), records.counts)
        return density_score(events, state.n_features, profile)
    losses = Losses.of(*weigh(_class_losses(estimator, X, y), sample_weight))
    return class_score(losses, profile)


def class_score(losses: Losses, profile: Aggression) -> float:
    """Return a classifier's score, from the summary of its rows' losses."""
    radii = candidate_radii(profile.levels, losses.total)
    return profile.score(worst_loss(losses, radii))


def density_score(events: Events, n_columns: int, profile: Aggression) -> float:
    """Return a density model's score, from the summary of the distinct records."""
    radii = candidate_radii(profile.levels, events.losses.total)
    return profile.score(worst_divergence(events, radii) / n_columns)


class _Scorer(BaseEstimator):
    """A scorer that needs no y. Its base class brings metadata routing and a repr."""

    __metadata_request__score = {"estimator": UNUSED, "sample_weight": True}  # noqa: RUF012

    def score(
        self, estimator: Any, X: Any, y: Any = None, sample_weight: Any = None
    ) -> float:
        """Score a fitted estimator, or the last step of a pipeline or search."""
        if isinstance(estimator, Pipeline):
            for _, step in estimator.steps[:-1]:
                if hasattr(step, "transform"):
                    X = step.transform(X)
            return self.score(estimator[-1], X, y, sample_weight)
        if hasattr(estimator, "best_estimator_"):
            return self.score(estimator.best_estimator_, X, y, sample_weight)
        return self._measure(estimator, X, y, sample_weight)

    __call__ = score

    def _measure(self, estimator: Any, X: Any, y: Any, sample_weight: Any) -> float:
        raise NotImplementedError

    def _accept_sample_weight(self) -> bool:
        # A weighted search with several scorers calls this on each, with no fallback.
        return True


class UnderfitScorer(_Scorer):
    """The scorer that `make_underfit_scorer` returns."""

    def __init__(self, aggression: Any = "uniform", test: str = "profile") -> None:
        self.aggression = aggression
        self.test = test

    def _measure(self, estimator: Any, X: Any, y: Any, sample_weight: Any) -> float:
        return score_estimator(
            estimator, X, y, sample_weight, aggression=self.aggression, test=self.test
        )


class LogLikelihoodScorer(_Scorer):
    """Score by the mean log-probability of a row, in nats.

    That is log P(y | x) for any classifier with ``predict_proba``, and log P(x) for a
    density model. Use the instance ``log_likelihood_scorer`` as ``scoring``, or call
    it as ``log_likelihood_scorer(estimator, X, y=None, sample_weight=None)``.

    Examples
    --------
    >>> from sklearn.dummy import DummyClassifier
    >>> X, y = [[0], [0]], ["heads", "tails"]
    >>> round(log_likelihood_scorer(DummyClassifier().fit(X, y), X, y), 4)
    -0.6931
    """

    def _measure(self, estimator: Any, X: Any, y: Any, sample_weight: Any) -> float:
        is_density = _is_density(estimator, y)
        if is_dask(X) and _is_ours(estimator):
            from .partitioned_scores import mean_log_likelihood

            return mean_log_likelihood(
                estimator, X, None if is_density else y, sample_weight
            )
        if is_density:
            logs = map_blocks(estimator, X, log_density)
        else:
            logs = -_class_losses(estimator, X, y)
        logs, weights = weigh(logs, sample_weight)
        return float(np.average(logs, weights=weights))


log_likelihood_scorer = LogLikelihoodScorer()


def make_underfit_scorer(
    *, aggression: Any = "uniform", test: str = "profile"
) -> UnderfitScorer:
    """Make a scorer of the underfit score, for scikit-learn's ``scoring`` parameters.

    It scores a `CompositionalModelEstimator` in either mode and, given y, any
    classifier with ``predict_proba``.

    Parameters
    ----------
    aggression : "uniform", float, mapping or frozen distribution, default="uniform"
        The weight of each level of significance, as in `underfit.underfit_score`.
    test : {"profile", "g"}, default="profile"
        ``"profile"`` is for held-out rows. ``"g"`` also holds on the training rows. It
        needs a `CompositionalModelEstimator` whose joint table has at most 2**20
        cells, and rows with no cell to sum out.

    Returns
    -------
    scorer : callable
        ``scorer(estimator, X, y=None, sample_weight=None)``. Under metadata routing it
        requests ``sample_weight``, which its ``set_score_request`` can change.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, y = load_iris(return_X_y=True)
    >>> classifier = GaussianNB().fit(X[::2], y[::2])
    >>> cautious = make_underfit_scorer(aggression=0.05)
    >>> round(cautious(classifier, X[1::2], y[1::2]), 2)
    0.74
    """
    check_aggression(aggression)
    _check_test(test)
    return UnderfitScorer(aggression, test)


def _check_test(test: str) -> None:
    if not isinstance(test, str) or test not in ("profile", "g"):
        raise ValueError(
            f"test must be 'profile' or 'g' to score an estimator; got {test!r}."
        )


def _is_ours(estimator: Any) -> bool:
    return isinstance(getattr(estimator, "_state", None), FittedState)


def _is_density(estimator: Any, y: Any) -> bool:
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


def _class_losses(estimator: Any, X: Any, y: Any) -> Floats:
    if _is_ours(estimator):
        return map_blocks(estimator, X, class_losses, y)
    return foreign_class_losses(estimator, X, y)
