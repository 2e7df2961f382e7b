"""What a fitted estimator holds, and the one place where it is put there."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from math import log
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from .. import columns
from ..columns.encoding import columns_of
from ..model import CompositionalModel
from ..search import Step
from .attribution import Attribution
from .reservoir import Stream

_NOT_FITTED = (
    "This %(name)s instance is not fitted yet, or only wraps the model. Call 'fit' "
    "first, or pass the fitted step itself: pipeline[-1] or search.best_estimator_."
)


@dataclass(frozen=True)
class FittedState:
    """The whole outcome of a fit.

    It is complete before the estimator sees it, so a fit that fails changes nothing.
    There is no `stream` after loading, or after a fit on Dask.
    """

    model: CompositionalModel
    layout: columns.Layout
    supervised: bool
    has_feature_names: bool
    n_samples_seen: int
    data_bits: int
    max_bits_ratio: float  # As at the fit: set_params may change the estimator's.
    stop_reason: str
    history: tuple[Step, ...]
    stream: Stream | None = None
    summed_out: frozenset[int] = frozenset()  # Columns with gaps that are no state.

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def n_features(self) -> int:
        """The number of columns of X, which is also the position of the target."""
        return len(self.model.domain) - self.supervised

    @property
    def target(self) -> columns.Column:
        """The variable of y."""
        self.require_target()
        return columns_of(self.model.domain)[-1]

    @property
    def has_classes(self) -> bool:
        """Whether y held classes. Only such a target has a dtype."""
        return self.supervised and self.target.dtype is not None

    @cached_property
    def attribution(self) -> Attribution:
        """What each feature adds to the log-odds of the target."""
        self.require_target()
        return Attribution(self.model)

    @property
    def novelty_cost(self) -> float:
        """What a value unseen at fit takes off a row's log-probability."""
        return log(self.n_samples_seen + 1)

    def for_workers(self) -> "FittedState":
        """Return all that predictions and scores need."""
        return replace(self, history=(), stream=None)

    def require_target(self) -> None:
        """Refuse to speak of classes after a fit without y."""
        if not self.supervised:
            raise NotFittedError(
                "This estimator was fitted without y, so it has no classes. Fit it "
                "with y, or use score_samples(X) or model_.query."
            )


class CoverMixin:
    """Lists the cover only when asked, since a wide model has 100,000 terms."""

    @property
    def cover_(self) -> tuple[tuple[str, ...], ...]:
        """The variables of each table and term, in order of composition."""
        return fitted_state(self).model.cover

    @property
    def bases_(self) -> tuple[int, ...]:
        """The base of each entry of `cover_`."""
        return tuple(entry.base or 0 for entry in fitted_state(self).model.entries)


def install(estimator: BaseEstimator, state: FittedState) -> None:
    """Replace all fitted attributes of the estimator by those of `state`."""
    model, domain = state.model, state.model.domain
    attributes = {
        "_state": state,
        "model_": model,
        "domain_": domain,
        "model_bits_": model.bits,
        "data_bits_": state.data_bits,
        "stop_reason_": state.stop_reason,
        "history_": state.history,
        "n_samples_seen_": state.n_samples_seen,
        "n_features_in_": state.n_features,
    }
    if state.has_feature_names:
        names = domain.names[: state.n_features]
        attributes["feature_names_in_"] = np.array(names, dtype=object)
    if state.has_classes:
        attributes["classes_"] = columns.classes(domain)
    for name in ("feature_names_in_", "classes_"):
        vars(estimator).pop(name, None)
    vars(estimator).update(attributes)


def fitted_state(estimator: BaseEstimator) -> FittedState:
    """Return the estimator's state, or raise `NotFittedError`."""
    check_is_fitted(estimator, "_state", msg=_NOT_FITTED)
    return estimator._state
