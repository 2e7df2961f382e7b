"""MacKay's update of the prior variances that groups of coefficients share."""

from typing import Any

from ..._typing import Matrix


def evident_variances(first: Any, *levels: tuple[Matrix, Matrix, Any]) -> Matrix:
    """Return the narrowest groups' variances, each drawn toward its wider group's.

    A level has its groups' sums of squared coefficients, how many of those the rows
    determine, and the number of coefficients that the level before it counts for.
    """
    variances = first
    for squares, determined, trust in levels:
        variances = (squares + trust * variances) / (determined + trust)
    return variances
