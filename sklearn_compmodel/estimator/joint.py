"""What the estimators that wrap a joint model share."""

from typing import Any, Self

from sklearn.base import BaseEstimator, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ..formats import File
from .estimator import CompositionalModelEstimator
from .saving import load_wrapper, save_wrapper


class OnJointModel(BaseEstimator):
    """Its parameter ``estimator`` holds the settings of a joint model.

    A file holds its `_learned()` under its `_key`, and `_restore` takes that back.
    """

    estimator: CompositionalModelEstimator | None

    def set_params(self, **params: Any) -> Self:
        """Set parameters, also nested ones of the default estimator.

        Parameters
        ----------
        **params : dict
            Such as ``estimator__n_bins=20``.

        Returns
        -------
        self
        """
        is_nested = any(name.startswith("estimator__") for name in params)
        if is_nested and params.get("estimator", self.estimator) is None:
            params["estimator"] = _default()
        return super().set_params(**params)

    def save(self, path: File) -> None:
        """Write all that was fitted to a path or a binary file, atomically."""
        check_is_fitted(self)
        save_wrapper(self, self._learned(), path)

    @classmethod
    def load(cls, path: File) -> Self:
        """Read what `save` wrote. Loading runs no code from the file."""
        return load_wrapper(cls, CompositionalModelEstimator, path)

    def _unfitted(self) -> CompositionalModelEstimator:
        if self.estimator is None:
            return _default()
        if not isinstance(self.estimator, CompositionalModelEstimator):
            raise ValueError(
                "estimator must be None or a CompositionalModelEstimator, "
                f"got {self.estimator!r}."
            )
        return clone(self.estimator)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags


def _default() -> CompositionalModelEstimator:
    return CompositionalModelEstimator(missing="marginalize")
