"""The stored form of one marginal, and the rounding that gives it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

SMOOTHING_LEVELS = 16
MAX_TABLE_CELLS = 2**22


@dataclass(frozen=True, eq=False)
class Marginal:
    """All that a model keeps of one marginal, and so all that its bits pay for.

    Attributes
    ----------
    variables : tuple of int
        Positions in the domain, one for each axis of `numerators`.
    numerators : ndarray of int64
        Probabilities times the base. They sum to the base.
    smoothing : tuple of int
        Settings below `SMOOTHING_LEVELS`, which `smoothed_tables` interprets.
        The empty tuple selects the default smoothing.
    """

    variables: tuple[int, ...]
    numerators: NDArray[np.int64]
    smoothing: tuple[int, ...] = ()

    @property
    def base(self) -> int:
        """The denominator of every probability in the table."""
        return int(self.numerators.sum())


def round_to_base(table: NDArray[Any], base: int) -> NDArray[np.int64]:
    """Scale a table to sum to `base`, giving spare units to the largest remainders."""
    total = table.sum()
    if total == base and table.dtype == np.int64:
        return table
    shares = table.ravel() * (base / total)
    numerators = shares.astype(np.int64)
    if spare := base - int(numerators.sum()):
        numerators[np.argsort(numerators - shares, kind="stable")[:spare]] += 1
    return numerators.reshape(table.shape)
