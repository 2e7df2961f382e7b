"""The same model with an ordered target."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags

from ..formats import File
from . import prediction
from .checking import FitCheck, check_fit
from .explanation import Explanation, explain_rows
from .fitting import fit_table
from .progress import CallbackSupportMixin, with_callbacks
from .sampling import sample_rows
from .saving import load_estimator, save_estimator
from .state import CoverMixin, FittedState, fitted_state
from .streams import fit_batch
from .summary import summarize


class CompositionalRegressor(
    CallbackSupportMixin, CoverMixin, RegressorMixin, BaseEstimator
):
    """Predicts the whole distribution of a number, from a joint model of X and y.

    The target is binned like any column of numbers, and enters the model last.
    `score` is R².

    Parameters
    ----------
    base, max_bits_ratio, criterion, structure, max_marginal_size, cover
        As in `CompositionalModelEstimator`.
    required, forbidden, categorical_features, max_categories, missing, n_jobs
        As in `CompositionalModelEstimator`.
    n_bins, bins
        As in `CompositionalModelEstimator`. They apply to y too.

    Attributes
    ----------
    model_, domain_, cover_, bases_, model_bits_, data_bits_, stop_reason_, history_
        As in `CompositionalModelEstimator`.
    n_samples_seen_, n_features_in_, feature_names_in_
        As in `CompositionalModelEstimator`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> regressor = CompositionalRegressor().fit(X[:350], y[:350])
    >>> regressor.score(X[350:], y[350:]) > 0.4
    True
    >>> low, high = regressor.predict_quantiles(X[350:], [0.05, 0.95]).T
    >>> print(np.mean((low <= y[350:]) & (y[350:] <= high)) > 0.8)
    True
    """

    def __init__(
        self,
        *,
        base: str | int = "auto",
        max_bits_ratio: float = 1.0,
        criterion: str = "predictive",
        structure: str = "general",
        max_marginal_size: int | None = None,
        cover: Any = None,
        required: Any = None,
        forbidden: Any = None,
        categorical_features: Any = "auto",
        n_bins: str | int = "auto",
        bins: Any = None,
        max_categories: str | int = "auto",
        missing: str = "state",
        n_jobs: int | None = None,
    ) -> None:
        self.base = base
        self.max_bits_ratio = max_bits_ratio
        self.criterion = criterion
        self.structure = structure
        self.max_marginal_size = max_marginal_size
        self.cover = cover
        self.required = required
        self.forbidden = forbidden
        self.categorical_features = categorical_features
        self.n_bins = n_bins
        self.bins = bins
        self.max_categories = max_categories
        self.missing = missing
        self.n_jobs = n_jobs

    @with_callbacks
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn a model within the budget. If that fails, the earlier fit stays.

        Parameters
        ----------
        X, sample_weight
            As in `CompositionalModelEstimator.fit`.
        y : array-like of shape (n_samples,)
            Numbers, without gaps.

        Returns
        -------
        self
        """
        fit_table(self, X, self._required(y), sample_weight)
        return self

    @with_callbacks
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add a batch of rows, as `CompositionalModelEstimator.partial_fit` does."""
        fit_batch(self, X, self._required(y), None, sample_weight)
        return self

    def predict(self, X: Any) -> NDArray[np.float64]:
        """Return the mean of each row's distribution of y.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
            The rows, also as a dict or a list of dicts. For Dask the result is lazy.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return prediction.map_blocks(self, X, mean)

    def predict_quantiles(self, X: Any, quantiles: ArrayLike) -> NDArray[np.float64]:
        """Return quantiles of each row's distribution of y. They never cross.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
            The rows, as in `predict`.
        quantiles : float or array-like of shape (n_quantiles,)
            Levels between 0 and 1. ``[0.05, 0.95]`` gives a 90% interval.

        Returns
        -------
        ndarray of shape (n_samples, n_quantiles)
        """
        levels = np.atleast_1d(quantiles)
        is_list = levels.ndim == 1 and levels.dtype.kind in "iuf"
        if not (is_list and ((levels >= 0) & (levels <= 1)).all()):
            raise ValueError(
                f"quantiles must be a list of numbers from 0 to 1, got {quantiles!r}."
            )
        return prediction.map_blocks(self, X, partial(_quantiles, levels))

    def explain(self, X: Any) -> Explanation:
        """Split each prediction into the mean prediction and a share for each feature.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
            The rows, as in `predict`.

        Returns
        -------
        Explanation
            Its shares are in the unit of y.
        """
        return explain_rows(self, X, "feature", None)

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """How far each feature moves the log-odds of y's values, as shares of 1."""
        return fitted_state(self).attribution.importances.copy()

    def sample(
        self, n_samples: int = 1, *, given: Any = None, random_state: Any = None
    ) -> tuple[Any, NDArray[np.float64]]:
        """Draw synthetic X and y, as `CompositionalModelEstimator.sample` does."""
        return sample_rows(fitted_state(self), n_samples, given, random_state)

    def check_fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, variables: Any = None
    ) -> FitCheck:
        """Compare two-way tables, as `CompositionalModelEstimator.check_fit` does."""
        return check_fit(self, X, y, sample_weight, variables)

    def summary(self, *, feature_names: Sequence[str] | None = None) -> str:
        """Return the report that `CompositionalModelEstimator.summary` describes."""
        return summarize(fitted_state(self), feature_names)

    def save(self, path: File) -> None:
        """Write the model to a path or a binary file, atomically."""
        save_estimator(self, path)

    @classmethod
    def load(cls, path: File) -> Self:
        """Read a regressor that `save` wrote. Loading runs no code from the file."""
        return load_estimator(cls, path)

    def _required(self, y: Any) -> Any:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is "
                "None."
            )
        return y

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags


def mean(state: FittedState, codes: NDArray[Any]) -> NDArray[np.float64]:
    """Return the mean of the target in each row."""
    return (prediction.posterior(state, codes) * state.target.means).sum(axis=1)


def _quantiles(
    levels: NDArray[Any], state: FittedState, codes: NDArray[Any]
) -> NDArray[np.float64]:
    chances = prediction.posterior(state, codes)
    ends, rows = chances.cumsum(axis=1), np.arange(len(codes))
    result = np.empty((len(codes), len(levels)))
    for j, level in enumerate(levels):
        states = (ends[:, :-1] < level).sum(axis=1)
        above = (ends[rows, states] - level) / chances[rows, states].clip(1e-300)
        result[:, j] = state.target.quantiles(states, (1 - above).clip(0, 1))
    return result
