"""Errors and warnings that callers may want to catch by type."""


class UnacceptableModelError(ValueError):
    """A cover that the user asked for cannot be stored within the bit budget."""


class QueryTooCostlyError(ValueError):
    """An exact query would need a table past the stated limit."""


class BudgetWarning(UserWarning):
    """The bit budget left no room for dependence between the variables."""
