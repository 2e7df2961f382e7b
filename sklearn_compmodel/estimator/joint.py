"""What the estimators that wrap a joint model share."""

from typing import Any, Self

from sklearn.base import BaseEstimator, clone
from sklearn.utils import Tags

from .estimator import CompositionalModelEstimator


class OnJointModel(BaseEstimator):
    """Its parameter ``estimator`` holds the settings of a joint model."""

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
