"""Split a row's class log-odds, or its surprise, among entries or features."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator

from .._typing import Floats
from ..columns import is_dask
from ..columns.settings import is_word
from ..domain import abridged
from .prediction import BlockFunction, OfValues, log_posterior, map_blocks, novelty
from .state import FittedState, fitted_state


@dataclass(frozen=True)
class Explanation:
    """The shares of the cover's entries, or of the features, in a figure of each row.

    For a classifier the figure is the log-odds of one class against its strongest
    rival. For a density model it is the surprise, ``-score_samples(X)``. Both are in
    nats. For a regressor it is the prediction. For a Dask collection, all the arrays
    are lazy.

    Attributes
    ----------
    cover : tuple of tuple of str
        The variables behind each column of `shares`: a table, a term, or one feature.
    shares : ndarray of shape (n_samples, n_parts)
        What each adds to the figure. A feature's share of log-odds is measured from
        its mean share in the model's own rows.
    rest : ndarray of shape (n_samples,)
        The remainder. Of log-odds by feature, that is the mean log-odds of the two
        classes, and what gaps that are summed out are expected to add. Of a surprise,
        it is for values within their bins or unseen at fit. A variable that the budget
        left without a table counts here too. Of a regressor's prediction, it is the
        mean prediction.
    classes : ndarray of shape (n_samples, 2), or None
        Each row's class and its rival. None for a density model or a regressor.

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
    def names(self) -> list[str]:
        """A label for each column of `shares`."""
        return [", ".join(variables) for variables in self.cover]

    @property
    def total(self) -> NDArray[np.float64]:
        """The figure itself: each row's shares plus its rest."""
        return self.shares.sum(axis=1) + self.rest


def explain_rows(estimator: BaseEstimator, X: Any, by: str, label: Any) -> Explanation:
    """Return the explanation of each row of X."""
    state = fitted_state(estimator)
    if not is_word(by, "cover", "feature"):
        raise ValueError(f"by must be 'cover' or 'feature', got {by!r}.")
    by_feature, cover = by == "feature", state.model.cover
    if by_feature:
        cover = tuple((name,) for name in state.model.domain.names[: state.n_features])
    position = None if label is None else class_position(state, label)
    function: BlockFunction = OfValues(partial(_surprise_shares, by_feature))
    if state.has_classes:
        if len(state.target.states) < 2:
            raise ValueError("There are no log-odds to explain: y had only one class.")
        function = partial(_log_odds_shares, by_feature, position)
    elif state.supervised:
        function = _mean_shares
    result: Any = map_blocks(estimator, X, function)
    classes = None
    if state.has_classes:
        labels, rivals = estimator.classes_, result[:, -2:].astype(np.intp)
        if is_dask(X):
            classes = rivals.map_blocks(
                labels.take, meta=np.empty((0, 2), labels.dtype)
            )
        else:
            classes = labels[rivals]
    return Explanation(cover, result[:, : len(cover)], result[:, len(cover)], classes)


def class_position(state: FittedState, label: Any) -> int:
    """Return the place of a user's label among the classes."""
    if label not in (classes := state.target.states):
        raise ValueError(
            f"label is {label!r}, but the classes are {abridged(classes)}."
        )
    return classes.index(label)


def _with_rest(shares: Floats, n_parts: int) -> Floats:
    return np.pad(shares, [(0, 0), (0, n_parts + 1 - shares.shape[1])])


def _surprise_shares(
    by_feature: bool, state: FittedState, codes: NDArray[Any], log_within: Any
) -> Floats:
    model = state.model
    if by_feature:
        shares = -_with_rest(model.log_cells(codes), state.n_features)
    else:
        shares = -_with_rest(model.log_terms(codes), len(model.cover))
    shares[:, -1] += novelty(state, codes) - log_within
    return shares


def _mean_shares(state: FittedState, codes: NDArray[Any]) -> Floats:
    shares = state.attribution.mean_shares(codes)
    means = np.exp(log_posterior(state, codes)) @ state.target.means
    return np.column_stack([shares, means - shares.sum(axis=1)])


def _log_odds_shares(
    by_feature: bool, position: int | None, state: FittedState, codes: NDArray[Any]
) -> Floats:
    """Return the shares, the rest, and the positions of the two classes compared."""
    logs = log_posterior(state, codes)
    chances = np.exp(logs)
    if position is not None:
        chances[:, position] = np.inf
    rivals = np.argsort(-chances, axis=1, kind="stable")[:, :2]
    if by_feature:
        shares = state.attribution.shares(codes, rivals)
    else:
        shares = state.model.log_odds_terms(codes, state.n_features, rivals)
        shares = shares[:, : len(state.model.cover)]
    odds = np.subtract(*np.take_along_axis(logs, rivals, axis=1).T)
    return np.column_stack([shares, odds - shares.sum(axis=1), rivals])
