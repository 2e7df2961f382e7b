"""Errors and warnings that callers may want to catch by type."""

import sys
import warnings

_LIBRARIES = ("sklearn_compmodel", "sklearn", "joblib")


class UnacceptableModelError(ValueError):
    """A cover that the user asked for cannot be stored within the bit budget."""


class QueryTooCostlyError(ValueError):
    """An answer is too costly to compute exactly, and is not to be estimated."""


class BudgetWarning(UserWarning):
    """The bit budget left no room for dependence between the variables."""


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the user's own line, however deep in a pipeline the cause lies."""
    frame, level = sys._getframe(), 1
    while (
        frame.f_back and frame.f_globals.get("__name__", "").split(".")[0] in _LIBRARIES
    ):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
