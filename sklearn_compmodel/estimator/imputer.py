"""A transformer that fills gaps from a joint model of the table."""

from __future__ import annotations

from typing import Any, Self

import narwhals
from sklearn import get_config
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from .. import columns
from ..columns.frames.building import in_library
from .blanks import warn_of_blanks
from .estimator import CompositionalModelEstimator
from .guessing import best_guesses
from .inputs import checked_table, header_of
from .joint import OnJointModel
from .prediction import map_table
from .state import fitted_state


class CompositionalImputer(OneToOneFeatureMixin, TransformerMixin, OnJointModel):
    """Fill each gap with its best guess, given the rest of its row.

    A number or a time gets its conditional mean, on the column's grid. A category
    gets its most probable value, and so do up to ten whole numbers, which may be
    codes. The row's other gaps are summed out. Cells that hold a value never change,
    and the table keeps its kind. A column that had no value at all at fit keeps its
    gaps. `fit` warns of columns whose blanks are answers themselves.

    Parameters
    ----------
    estimator : CompositionalModelEstimator, default=None
        The settings of the joint model. It is cloned, and fitted without y. The
        default is ``CompositionalModelEstimator(missing="marginalize")``.

    Attributes
    ----------
    estimator_ : CompositionalModelEstimator
        The fitted joint model.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of the columns. Set only if X has names that are all strings.

    Examples
    --------
    >>> X = [["cloudy", "wet"], ["clear", "dry"]] * 100
    >>> CompositionalImputer().fit(X).transform([["cloudy", None], [None, "dry"]])
    array([['cloudy', 'wet'],
           ['clear', 'dry']], dtype=object)
    """

    def __init__(self, estimator: CompositionalModelEstimator | None = None) -> None:
        self.estimator = estimator

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn the joint model. If that fails, the earlier fit stays.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The table, which may have gaps itself.
        y : ignored
        sample_weight : array-like of shape (n_samples,), default=None
            Whole numbers are counts of rows. Any other weights are relative.

        Returns
        -------
        self
        """
        estimator = self._unfitted().fit(X, sample_weight=sample_weight)
        if not columns.is_dask(X):
            codes = columns.encode(columns.read_table(X), estimator.domain_)
            weights = columns.read_weights(sample_weight, len(codes))
            warn_of_blanks(estimator.domain_, codes, weights)
        self.estimator_ = estimator
        validate_data(self, header_of(X), skip_check_array=True)
        return self

    def transform(self, X: Any) -> Any:
        """Return a copy of X with its gaps filled.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)

        Returns
        -------
        array or data frame of shape (n_samples, n_features)
        """
        check_is_fitted(self)
        state = fitted_state(self.estimator_)
        table, model = checked_table(self, X, state), state.model
        guesses = map_table(state, table, best_guesses, None, expects_gaps=True)
        filled = columns.fill_gaps(table.data, guesses, model.domain, state.layout)
        config = getattr(self, "_sklearn_output_config", {})
        output = config.get("transform", get_config()["transform_output"])
        filled = in_library(filled, output)
        if table.names == model.domain.names:
            return filled
        # Names on one side only: a frame takes those of `get_feature_names_out`.
        frame = narwhals.from_native(filled, pass_through=True)
        if not isinstance(frame, narwhals.DataFrame):
            return filled
        names = dict(zip(frame.columns, model.domain.names, strict=True))
        return frame.rename(names).to_native()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
