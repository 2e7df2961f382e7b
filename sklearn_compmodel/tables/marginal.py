"""The stored form of one marginal."""

from dataclasses import dataclass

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
