"""The scikit-learn estimator: documented methods that hand their work on."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags

from ..formats import File
from . import prediction
from .checking import FitCheck, check_fit
from .explanation import Explanation, explain_rows
from .fitting import fit_table
from .progress import CallbackSupportMixin, with_callbacks
from .sampling import sample_rows
from .saving import load_estimator, save_estimator
from .scoring import score_estimator
from .state import CoverMixin, fitted_state
from .streams import fit_batch
from .summary import summarize


class CompositionalModelEstimator(
    CallbackSupportMixin, CoverMixin, ClassifierMixin, BaseEstimator
):
    """A joint model of a table, composed of marginals, in fewer bits than the data.

    Fitted with y, it is a classifier that reads P(y | x) off its joint model of X and
    y. Fitted without y, it is a density model.

    Parameters
    ----------
    base : "auto" or int, default="auto"
        Tables store probabilities as numerator / base, and terms are as precise as
        that many rows can tell. An integer holds for all, up to the number of rows.
        "auto" chooses a base for each.
    max_bits_ratio : float, default=1.0
        The budget: ``model_bits_ < max_bits_ratio * data_bits_``. It may be infinite.
    criterion : {"predictive", "interdependence"}, default="predictive"
        What the search maximises. "predictive" takes only steps that should help on
        new rows. "interdependence" follows the raw gain in information, and only the
        budget stops it.
    structure : {"general", "tables", "decomposable"}, default="general"
        "general" refines tables with terms. "tables" has none, so that the model can
        be exported. "decomposable" also keeps the running intersection property,
        which makes exact queries cheap.
    max_marginal_size : int, default=None
        The largest number of variables in one table or term.
    cover : list of tuple, default=None
        The ordered marginals to use instead of a search. One that brings in no new
        variable is a term. Variables are given by name or position. Unnamed columns
        are ``x0, x1, ...``; y comes after them, and is ``target`` unless it has a name.
    required, forbidden : list of pairs, default=None
        Pairs of variables that must, or must not, share a marginal.
    categorical_features : "auto", "all" or array-like, default="auto"
        The columns whose values are categories and are never binned.
    n_bins : "auto" or int, default="auto"
        The largest number of bins for a column of numbers, dates or durations.
    bins : mapping of column to sequence, default=None
        Your own edges for some columns, such as ``{"age": [30, 45, 60]}``. An edge is
        the least value of a bin, and the outer bins are open.
    max_categories : "auto" or int, default="auto"
        The largest number of categories of a column. Rarer values are pooled. "auto"
        allows 100, and beyond that every value with 10 rows or more.
    missing : {"state", "marginalize"}, default="state"
        Whether a gap is an answer of its own in columns that had gaps at fit, or is
        always summed out.
    class_weight : dict or "balanced", default=None
        Multiplies the weight of each class's rows, as in scikit-learn. It shifts the
        probabilities, and never counts as repeats of a row. Ignored without y.
    aggression : "uniform", float, mapping or distribution, default="uniform"
        The aggression profile of `score`.
    n_jobs : int, default=None
        The number of threads that count rows. It never changes the result. Inside a
        parallel grid search it is capped at the worker's share of the cores.

    Attributes
    ----------
    model_ : CompositionalModel
        The joint distribution, which every prediction reads.
    domain_ : Domain
        The variables and their states. The target, if any, is last.
    cover_ : tuple of tuple of str
        The variables of each table and term, in order of composition.
    bases_ : tuple of int
        The base of each of those.
    model_bits_, data_bits_ : int
        The lengths of the encoded model and of the encoded training rows.
    stop_reason_ : {"converged", "budget"}
        "budget" if the limit on bits cost the model structure or precision.
    history_ : tuple of Step
        The steps of the search with their gains and bits, rejected ones too.
    n_samples_seen_ : int
        The number of training rows. Whole-number weights count as repeats.
    classes_ : ndarray of shape (n_classes,)
        The class labels. Set only by a fit with y.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of the columns. Set only if X has names that are all strings.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> classifier = CompositionalModelEstimator().fit(X, y)
    >>> classifier.predict(X[[0, 60, 120]])
    array([0, 1, 2])
    >>> classifier.model_bits_ < classifier.data_bits_
    True
    >>> CompositionalModelEstimator().fit(X).sample(3, random_state=0).shape
    (3, 4)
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
        class_weight: Any = None,
        aggression: Any = "uniform",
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
        self.class_weight = class_weight
        self.aggression = aggression
        self.n_jobs = n_jobs

    @with_callbacks
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn a model within the budget. If that fails, the earlier fit stays.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
            The table. Columns may hold text, numbers, dates and gaps. A Dask frame or
            array stays on its workers, and its predictions are lazy Dask arrays.
        y : array-like of shape (n_samples,), default=None
            Class labels. Without them the estimator is a density model.
        sample_weight : array-like of shape (n_samples,), default=None
            Whole numbers are counts of rows. Any other weights are relative.

        Returns
        -------
        self

        Raises
        ------
        UnacceptableModelError
            If `cover` cannot be stored within the budget.
        """
        fit_table(self, X, y, sample_weight)
        return self

    @with_callbacks
    def partial_fit(
        self, X: Any, y: Any = None, classes: Any = None, sample_weight: Any = None
    ) -> Self:
        """Add a batch of rows, in memory that does not grow with the stream.

        The estimator keeps the rows, or a sample of about a million, and learns its
        states and model afresh when they have grown by a tenth or bring a new class or
        category. `fit` keeps no rows, so after it the model draws some in their place.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`. Weights are on one scale across all batches.
        classes : array-like, default=None
            Labels to admit as classes even if no row has had them yet. Ignored
            without y.

        Returns
        -------
        self
        """
        fit_batch(self, X, y, classes, sample_weight)
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """Return each row's most probable class.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
            The rows, also as a dict or a list of dicts. For Dask the result is lazy.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        fitted_state(self).require_target()
        best_class = partial(prediction.best_class, self.classes_)
        return prediction.map_blocks(self, X, best_class)

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Return P(class | row).

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
            The rows, also as a dict or a list of dicts. For Dask the result is lazy.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Columns are in the order of `classes_`.
        """
        return prediction.map_blocks(self, X, prediction.posterior)

    def predict_log_proba(self, X: Any) -> NDArray[np.float64]:
        """Return log P(class | row).

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
            The rows, also as a dict or a list of dicts. For Dask the result is lazy.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Columns are in the order of `classes_`.
        """
        return prediction.map_blocks(self, X, prediction.log_posterior)

    def score_samples(self, X: Any, y: Any = None) -> NDArray[np.float64]:
        """Return the log-probability of each row as recorded, in nats.

        A number counts with its bin and with its value within that bin. A category
        unseen at fit is summed out and costs ``log(n_samples_seen_ + 1)``.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
            The rows.
        y : array-like of shape (n_samples,), default=None
            For a classifier, gives log P(x, y) instead of log P(x).

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return prediction.map_blocks(self, X, prediction.log_recorded, y)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return the underfit score on held-out rows. Higher is better.

        It is the model's predictiveness for the worst source that these rows do not
        rule out, averaged over the profile `aggression`. It is not the accuracy.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`. A classifier needs y.

        Returns
        -------
        float in (0, 1]
        """
        return score_estimator(self, X, y, sample_weight, aggression=self.aggression)

    def sample(
        self, n_samples: int = 1, *, given: Any = None, random_state: Any = None
    ) -> Any:
        """Draw synthetic rows from the model.

        Parameters
        ----------
        n_samples : int, default=1
            The number of rows.
        given : mapping of variable to value, default=None
            Values to condition on, of features or of the target.
        random_state : int, RandomState or Generator, default=None
            The source of randomness.

        Returns
        -------
        X, or (X, y) for a classifier
            X is the kind of table that was fitted, with its labels and dtypes.

        Raises
        ------
        QueryTooCostlyError
            If `given` is both too costly to condition on and too improbable to be
            reached by weighted draws.
        """
        return sample_rows(fitted_state(self), n_samples, given, random_state)

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """How far each feature moves the log-odds of the classes, as shares of 1.

        It is measured on rows that the model draws, and needs a fit with y.
        """
        return fitted_state(self).attribution.importances.copy()

    def explain(self, X: Any, *, by: str = "cover", label: Any = None) -> Explanation:
        """Split each row's log-odds, or its surprise, into shares that add up to it.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
            The rows, also as a dict or a list of dicts. For Dask the result is lazy.
        by : {"cover", "feature"}, default="cover"
            Whether the shares are those of the entries of `cover_`, or of the features.
        label : class label, default=None
            The class to explain in every row, so that shares can be averaged. By
            default, each row's predicted class.

        Returns
        -------
        Explanation
        """
        return explain_rows(self, X, by, label)

    def check_fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, variables: Any = None
    ) -> FitCheck:
        """Set the model's two-way tables beside those of some rows, the worst first.

        On the training rows it shows what the model left out. On others it also shows
        what the training rows got wrong by chance. A row is left out of a table if it
        has a gap there that is no state, or an unseen value.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`. Without y, only the features are checked.
        variables : sequence of str or int, default=None
            Whose tables to check. By default all, or as many as have 1,500 groups of
            states, picked at random. Of very many rows a sample is counted.

        Returns
        -------
        FitCheck
            A sequence of `CrossTab`. Both print as reports.

        Examples
        --------
        >>> X = [["a", "u"], ["b", "v"]] * 100
        >>> CompositionalModelEstimator().fit(X).check_fit(X).n_flagged
        0
        >>> unlinked = CompositionalModelEstimator(max_marginal_size=1).fit(X)
        >>> unlinked.check_fit(X).n_flagged
        1
        """
        return check_fit(self, X, y, sample_weight, variables)

    def summary(self, *, feature_names: Sequence[str] | None = None) -> str:
        """Return a report on the columns, marginals, bits and end of the search.

        Parameters
        ----------
        feature_names : sequence of str, default=None
            Names to show instead of the fitted ones, such as ``x0, x1, ...``.

        Returns
        -------
        str
        """
        return summarize(fitted_state(self), feature_names)

    def save(self, path: File) -> None:
        """Write the model's bit stream, its domain and the parameters, atomically.

        Parameters
        ----------
        path : str, path-like or binary file
            Where to write. A file that exists at a path is replaced.

        Raises
        ------
        ValueError
            If a parameter's value cannot be written without code.
        """
        save_estimator(self, path)

    @classmethod
    def load(cls, path: File) -> Self:
        """Read an estimator that `save` wrote. Loading runs no code from the file.

        Parameters
        ----------
        path : str, path-like or binary file
            The file to read.

        Returns
        -------
        CompositionalModelEstimator

        Raises
        ------
        ValueError
            If the file is foreign, damaged or from a newer release.
        """
        return load_estimator(cls, path)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = False
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags
