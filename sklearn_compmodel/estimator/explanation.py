"""Split a row's class log-odds, or its surprise, among the marginals."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..columns import is_dask, with_target
from .prediction import OfValues, log_posterior, map_blocks, novelty
from .state import FittedState, fitted_state


@dataclass(frozen=True)
class Explanation:
    """Each marginal's share of a figure of each row, in nats.

    For a classifier the figure is the log-odds of the predicted class against the
    runner-up. For a density model it is the surprise, ``-score_samples(X)``. For a
    Dask collection, all the arrays are lazy.

    Attributes
    ----------
    cover : tuple of tuple of str
        The marginals, one for each column of `shares`.
    shares : ndarray of shape (n_samples, n_marginals)
        What each marginal adds to the figure.
    rest : ndarray of shape (n_samples,)
        The part of the surprise that no marginal accounts for: values within their
        bins or unseen at fit, and variables that the budget left uniform. It is 0 for
        log-odds.
    classes : ndarray of shape (n_samples, 2), or None
        Each row's predicted class and runner-up. None for a density model.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn_compmodel import CompositionalModelEstimator
    >>> X, y = load_iris(return_X_y=True)
    >>> why = CompositionalModelEstimator().fit(X, y).explain(X[:1])
    >>> why.classes.tolist(), why.shares.shape == (1, len(why.cover))
    ([[0, 1]], True)
    """

    cover: tuple[tuple[str, ...], ...]
    shares: NDArray[np.float64]
    rest: NDArray[np.float64]
    classes: NDArray[Any] | None

    @property
    def total(self) -> NDArray[np.float64]:
        """The figure itself: each row's shares plus its rest."""
        return self.shares.sum(axis=1) + self.rest


def explain_rows(estimator: Any, X: Any) -> Explanation:
    """Return the explanation of each row of X."""
    state = fitted_state(estimator)
    function = _log_odds_shares if state.supervised else OfValues(_surprise_shares)
    result: Any = map_blocks(estimator, X, function)
    n_marginals = len(state.model.marginals)
    classes = None
    if state.supervised:
        labels, rivals = estimator.classes_, result[:, -2:].astype(np.intp)
        if is_dask(X):
            classes = rivals.map_blocks(
                labels.take, meta=np.empty((0, 2), labels.dtype)
            )
        else:
            classes = labels[rivals]
    return Explanation(
        state.model.cover, result[:, :n_marginals], result[:, n_marginals], classes
    )


def _shares_and_rest(state: FittedState, codes: NDArray[Any]) -> NDArray[np.float64]:
    terms = state.model.log_terms(codes)
    if terms.shape[1] == len(state.model.marginals):
        return np.column_stack([terms, np.zeros(len(codes))])
    return terms


def _surprise_shares(
    state: FittedState, codes: NDArray[Any], log_within: Any
) -> NDArray[np.float64]:
    shares = -_shares_and_rest(state, codes)
    shares[:, -1] += novelty(state, codes) - log_within
    return shares


def _log_odds_shares(state: FittedState, codes: NDArray[Any]) -> NDArray[np.float64]:
    """Return the shares, the rest, and the positions of the two classes compared."""
    if state.model.domain.sizes[-1] < 2:
        raise ValueError("There are no log-odds to explain: y had only one class.")
    ranking = np.argsort(-np.exp(log_posterior(state, codes)), axis=1, kind="stable")
    rivals = ranking[:, :2].astype(np.min_scalar_type(-ranking.shape[1]))
    best, second = (_shares_and_rest(state, with_target(codes, y)) for y in rivals.T)
    return np.column_stack([best - second, rivals])
