"""Bits and fit along a range of budgets and bases."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.model_selection import GridSearchCV, ShuffleSplit
from sklearn.pipeline import Pipeline

from ..exceptions import BudgetWarning
from .estimator import CompositionalModelEstimator
from .scoring import log_likelihood_scorer
from .scoring.scorers import Scorer


@dataclass(frozen=True)
class BudgetPath:
    """What `budget_path` measured, averaged over the splits.

    Attributes
    ----------
    bases : tuple
        The values of `base`.
    ratios : tuple of float
        The values of `max_bits_ratio`.
    data_bits : float
        The bits of the training rows.
    model_bits : ndarray of shape (n_bases, n_ratios)
        The bits of each model.
    train_log_likelihood, test_log_likelihood : ndarray of shape (n_bases, n_ratios)
        Nats a row on the training and the held-out rows, as `log_likelihood_scorer`
        measures them.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> path = budget_path(CompositionalModelEstimator(), X, y, ratios=[0.2, 1.0])
    >>> path.bases, path.model_bits.shape
    (('auto',), (1, 2))
    >>> bool(path.model_bits[0, 0] < 0.2 * path.data_bits)
    True
    """

    bases: tuple[Any, ...]
    ratios: tuple[float, ...]
    data_bits: float
    model_bits: NDArray[np.float64]
    train_log_likelihood: NDArray[np.float64]
    test_log_likelihood: NDArray[np.float64]


def budget_path(
    estimator: BaseEstimator,
    X: Any,
    y: Any = None,
    *,
    ratios: Sequence[float] = (0.01, 0.02, 0.04, 0.08, 0.16, 0.32, 1.0),
    bases: Sequence[Any] | None = None,
    cv: Any = None,
    n_jobs: int | None = None,
    **fit_params: Any,
) -> BudgetPath:
    """Fit clones of an estimator for each budget and base, and measure them.

    Parameters
    ----------
    estimator : CompositionalModelEstimator, or a Pipeline that ends in one
        Supplies all other parameters. It is not changed.
    X, y
        As in `fit`.
    ratios : sequence of float, default=(0.01, 0.02, 0.04, 0.08, 0.16, 0.32, 1.0)
        The values of `max_bits_ratio`.
    bases : sequence of int or "auto", default=None
        The values of `base`. By default, the estimator's own.
    cv : int, splitter or iterable, default=None
        As in `GridSearchCV`. By default, three seeded splits that each hold out a
        fifth of the rows.
    n_jobs : int, default=None
        The number of fits to run at once.
    **fit_params
        Passed to `GridSearchCV.fit`: `sample_weight`, or `groups` for the splitter.
        With a pipeline, weights count in the scores only under metadata routing.

    Returns
    -------
    BudgetPath

    Examples
    --------
    >>> from sklearn_compmodel import CompositionalModelEstimator
    >>> from sklearn_compmodel.datasets import make_video_survey
    >>> X = make_video_survey(random_state=0)
    >>> path = budget_path(CompositionalModelEstimator(), X, ratios=[0.02, 1.0])
    >>> tight, loose = path.test_log_likelihood[0]
    >>> bool(tight < loose)
    True
    """
    last, prefix = estimator, ""
    while isinstance(last, Pipeline):
        name, last = last.steps[-1]
        prefix += f"{name}__"
    if not isinstance(last, CompositionalModelEstimator):
        raise TypeError(
            "budget_path takes a CompositionalModelEstimator, or a Pipeline that ends "
            f"in one; got {type(last).__name__}."
        )
    bases = (last.base,) if bases is None else bases
    search = GridSearchCV(
        estimator,
        {f"{prefix}base": bases, f"{prefix}max_bits_ratio": ratios},
        scoring=_FitAndBits(),
        cv=ShuffleSplit(3, test_size=0.2, random_state=0) if cv is None else cv,
        n_jobs=n_jobs,
        refit=False,
        error_score="raise",
        return_train_score=True,
    )
    with warnings.catch_warnings():
        # Budgets too small for any dependence are part of the path.
        warnings.simplefilter("ignore", BudgetWarning)
        results = search.fit(X, y, **fit_params).cv_results_
    shape = len(bases), len(ratios)
    return BudgetPath(
        tuple(bases),
        tuple(ratios),
        float(results["mean_test_data_bits"][0]),
        results["mean_test_model_bits"].reshape(shape),
        results["mean_train_log_likelihood"].reshape(shape),
        results["mean_test_log_likelihood"].reshape(shape),
    )


class _FitAndBits(Scorer):
    def _measure(
        self, estimator: BaseEstimator, X: Any, y: Any, sample_weight: Any
    ) -> dict[str, float]:
        return {
            "log_likelihood": log_likelihood_scorer(estimator, X, y, sample_weight),
            "model_bits": estimator.model_bits_,
            "data_bits": estimator.data_bits_,
        }
