"""A transformer that fills gaps from a joint model of the table."""

from __future__ import annotations

from operator import index
from typing import Any, Self

import narwhals
import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn import get_config
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from .. import columns
from ..columns.frames.building import in_library
from ..domain import gaps_of
from .blanks import warn_of_blanks
from .drawing import drawn_guesses
from .estimator import CompositionalModelEstimator
from .guessing import best_guesses
from .halves import Halves
from .inputs import checked_table, header_of
from .joint import OnJointModel
from .prediction import coded_blocks
from .sampling import as_generator
from .state import fitted_state, install

_N_SEEDS = 2**62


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
    sample_posterior : bool, default=False
        Whether to draw the fills, for multiple imputation: one seed, one imputation.
        A row's gaps are drawn together, from a model of a random half of the rows, so
        imputations differ by the doubt about the model as well as about each cell.
    add_indicator : bool, default=False
        Whether to append a column ``missingindicator_<name>``, which marks the gaps,
        for each column that had any at fit.
    random_state : int, RandomState or Generator, default=None
        Decides the half and the draws at `fit`, so `transform` repeats its result.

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
    >>> imputer = CompositionalImputer(
    ...     sample_posterior=True, add_indicator=True, random_state=0
    ... )
    >>> imputer.fit_transform([*X, ["clear", None]])[-1]
    array(['clear', 'dry', True], dtype=object)
    """

    _key = "imputer"

    def __init__(
        self,
        estimator: CompositionalModelEstimator | None = None,
        *,
        sample_posterior: bool = False,
        add_indicator: bool = False,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.sample_posterior = sample_posterior
        self.add_indicator = add_indicator
        self.random_state = random_state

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
        for name in ("sample_posterior", "add_indicator"):
            if not isinstance(value := getattr(self, name), bool | np.bool_):
                raise ValueError(f"{name} must be True or False, got {value!r}.")
        estimator, seed = self._unfitted(), None
        if self.sample_posterior:
            seed = int(as_generator(self.random_state).integers(_N_SEEDS))
            halves = Halves.of(estimator, X, None, sample_weight)
            install(
                estimator, halves.learn_half(estimator, seed, keeps_weak_links=True)
            )
        else:
            estimator.fit(X, sample_weight=sample_weight)
        if not columns.is_dask(X):
            codes = columns.encode(columns.read_table(X), estimator.domain_)
            weights = columns.read_weights(sample_weight, len(codes))
            warn_of_blanks(estimator.domain_, codes, weights)
        self.estimator_, self._seed = estimator, seed
        self._marked = _with_gaps(estimator) if self.add_indicator else []
        validate_data(self, header_of(X), skip_check_array=True)
        return self

    def transform(self, X: Any) -> Any:
        """Return a copy of X with its gaps filled.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)

        Returns
        -------
        array or data frame of shape (n_samples, n_features_out)
        """
        check_is_fitted(self)
        state = fitted_state(self.estimator_)
        table, model = checked_table(self, X, state), state.model
        guesses = np.empty((table.n_rows, table.n_columns))
        marks = np.empty((table.n_rows, len(self._marked)), bool)
        for rows, codes in coded_blocks(state, table, expects_gaps=True):
            marks[rows] = gaps_of(model.domain, codes)[:, self._marked]
            if self._seed is None:
                guesses[rows] = best_guesses(state, codes)
            else:
                guesses[rows] = drawn_guesses(state, codes, self._seed + rows.start)
        filled = columns.fill_gaps(table.data, guesses, model.domain, state.layout)
        config = getattr(self, "_sklearn_output_config", {})
        output = config.get("transform", get_config()["transform_output"])
        filled = in_library(filled, output)
        if table.names == model.domain.names and not self._marked:
            return filled
        return _completed(filled, marks, self.get_feature_names_out().tolist())

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[Any]:
        """Return the names of the columns, and then those of any indicators.

        Parameters
        ----------
        input_features : array-like of str, default=None
            The names of the columns, if X had none.

        Returns
        -------
        ndarray of str objects
        """
        names = super().get_feature_names_out(input_features)
        marks = [f"missingindicator_{names[j]}" for j in self._marked]
        return np.array([*names, *marks], dtype=object)

    def _learned(self) -> dict[str, Any]:
        return {"seed": self._seed, "marked": self._marked}

    def _restore(self, seed: Any, marked: Any) -> None:
        self._seed = None if seed is None else range(_N_SEEDS)[index(seed)]
        self._marked = [range(self.n_features_in_)[index(j)] for j in marked]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _with_gaps(estimator: CompositionalModelEstimator) -> list[int]:
    summed_out = fitted_state(estimator).summed_out
    return [
        j
        for j, variable in enumerate(estimator.domain_)
        if j in summed_out or variable.missing_state is not None
    ]


def _completed(filled: Any, marks: NDArray[np.bool_], names: list[str]) -> Any:
    """Append the indicators, and give a frame the names of `get_feature_names_out`."""
    frame = narwhals.from_native(filled, pass_through=True)
    if isinstance(frame, narwhals.DataFrame):
        if len(set(names)) < len(names):
            raise ValueError(
                "X already has a column with an indicator's name, missingindicator_..."
                " Rename it, or set add_indicator=False."
            )
        frame = frame.rename(dict(zip(frame.columns, names, strict=False)))
        return frame.with_columns(
            narwhals.new_series(name, mark, backend=frame.implementation)
            for name, mark in zip(names[len(frame.columns) :], marks.T, strict=True)
        ).to_native()
    if not marks.shape[1]:
        return filled
    if sparse.issparse(filled):
        return sparse.hstack([filled, marks], filled.format)
    # Text and times share no dtype with flags.
    return np.hstack(
        [filled if filled.dtype.kind in "biuf" else filled.astype(object), marks]
    )
