"""Fitted terms in real numbers, and the whole numbers that may be stored of them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...factors import Terms, coefficient_unit
from .likelihood import Matrix


@dataclass(frozen=True, eq=False)
class Solution:
    """The terms of one child, before rounding.

    Attributes
    ----------
    child : int
    scale : float
        The power of the table's effect.
    inputs : ndarray of shape (n_inputs, MAX_DEGREE)
        As in `Terms`, in any order but with the constant first.
    outputs : ndarray of shape (n_outputs,)
    coefficients, curvature : ndarray of shape (n_inputs, n_outputs)
        Of the centred inputs, with the loss's second derivative in each.
    means : ndarray of shape (n_inputs,)
        What was taken off each input to centre it, which is 0 for the constant.
    """

    child: int
    scale: float
    inputs: NDArray[Any]
    outputs: NDArray[Any]
    coefficients: Matrix
    means: Matrix
    curvature: Matrix

    def rounded(self, base: int) -> Terms:
        """Round to a base. The constant makes up for the others' errors."""
        unit = coefficient_unit(base)
        numbers = np.rint(self.coefficients / unit).astype(np.float64)
        numbers[0] = np.rint(self.coefficients[0] / unit - self.means @ numbers)
        scale = round((self.scale - 1) / unit)
        return Terms.of(self.child, base, scale, self.inputs, self.outputs, numbers)
