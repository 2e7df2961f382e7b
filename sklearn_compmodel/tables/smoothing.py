"""Turn stored numerators into strictly positive probability tables."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from .marginal import Marginal


def smoothed_tables(marginals: Sequence[Marginal]) -> list[NDArray[np.float64]]:
    """Return one positive table that sums to 1 for each marginal of a cover."""
    tables = [m.numerators + 1 / m.numerators.size for m in marginals]
    return [table / table.sum() for table in tables]
