"""Round a table to numerators that sum to a base."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def round_to_base(table: NDArray[Any], base: int) -> NDArray[np.int64]:
    """Scale a table to sum to `base`, giving spare units to the largest remainders."""
    total = table.sum()
    if total == base and table.dtype == np.int64:
        return table
    shares = table.ravel() * (base / total)
    numerators = shares.astype(np.int64)
    spare = base - int(numerators.sum())
    numerators[np.argsort(numerators - shares, kind="stable")[:spare]] += 1
    return numerators.reshape(table.shape)
