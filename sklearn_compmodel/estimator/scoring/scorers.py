"""Scorers for scikit-learn's model selection."""

from typing import Any

from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import UNUSED

from ...underfit.aggression import check_aggression
from .scores import check_test, mean_log_likelihood, score_estimator


class Scorer(BaseEstimator):
    """A scorer that needs no y. Its base class brings metadata routing and a repr."""

    __metadata_request__score = {"estimator": UNUSED, "sample_weight": True}  # noqa: RUF012

    def score(
        self, estimator: BaseEstimator, X: Any, y: Any = None, sample_weight: Any = None
    ) -> Any:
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

    def _measure(
        self, estimator: BaseEstimator, X: Any, y: Any, sample_weight: Any
    ) -> Any:
        raise NotImplementedError

    def _accept_sample_weight(self) -> bool:
        # A weighted search with several scorers calls this on each, with no fallback.
        return True


class UnderfitScorer(Scorer):
    """The scorer that `make_underfit_scorer` returns."""

    def __init__(self, aggression: Any = "uniform", test: str = "profile") -> None:
        self.aggression = aggression
        self.test = test

    def _measure(
        self, estimator: BaseEstimator, X: Any, y: Any, sample_weight: Any
    ) -> float:
        return score_estimator(
            estimator, X, y, sample_weight, aggression=self.aggression, test=self.test
        )


class LogLikelihoodScorer(Scorer):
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

    def _measure(
        self, estimator: BaseEstimator, X: Any, y: Any, sample_weight: Any
    ) -> float:
        return mean_log_likelihood(estimator, X, y, sample_weight)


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
    check_test(test)
    return UnderfitScorer(aggression, test)
