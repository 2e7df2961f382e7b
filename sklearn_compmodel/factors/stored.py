"""The stored factors. They are all that a model keeps, and all that bits pay for."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..tables import Marginal

MAX_DEGREE = 4
"""The most contrasts that are multiplied into one input."""

NO_CONTRAST = -1
"""Pads an input of fewer contrasts. It stands for the constant 1."""

# As for a table without parents. It keeps every state of a step possible.
_PSEUDOCOUNT = 0.4


@dataclass(frozen=True, eq=False)
class Steps:
    """Runs of a variable's states, each of which tables see as one.

    Attributes
    ----------
    variable : int
        The position in the domain.
    lengths : ndarray of int64
        The number of states in each step.
    numerators : ndarray of int64
        One for each state. They share a step out among its states: evenly if all
        are 0, which costs next to no bits.
    """

    variable: int
    lengths: NDArray[np.int64]
    numerators: NDArray[np.int64]

    @property
    def base(self) -> int:
        """The sum of the numerators."""
        return int(self.numerators.sum())

    @property
    def step_of(self) -> NDArray[np.intp]:
        """The step of each state."""
        return np.arange(len(self.lengths)).repeat(self.lengths)

    @property
    def shares(self) -> NDArray[np.float64]:
        """Each state's share of its step."""
        padded, step_of = self.numerators + _PSEUDOCOUNT, self.step_of
        return padded / np.bincount(step_of, padded)[step_of]


@dataclass(frozen=True, eq=False)
class Terms:
    """All the terms that refine one variable's table.

    They add ``unit * inputs @ coefficients @ outputs`` to the logarithms of the
    variable's probabilities. One term is the inputs that have the same variables.

    Attributes
    ----------
    child : int
        The variable's position in the domain.
    base : int
        Coefficients are as precise as so many rows can tell.
    scale : int
        The effect of the table's parents is raised to ``1 + scale * unit``.
    inputs : ndarray of shape (n_inputs, MAX_DEGREE)
        Products of contrasts of earlier variables, by their numbers in `Contrasts`,
        in the order that `Terms.of` gives them.
    outputs : ndarray of shape (n_outputs,)
        Rising numbers of the child's contrasts, counted from its own first.
    coefficients : ndarray of int64, of shape (n_inputs, n_outputs)
    """

    child: int
    base: int
    scale: int
    inputs: NDArray[np.int64]
    outputs: NDArray[np.int64]
    coefficients: NDArray[np.int64]

    @classmethod
    def of(
        cls,
        child: int,
        base: int,
        scale: int,
        inputs: NDArray[Any],
        outputs: NDArray[Any],
        coefficients: NDArray[Any],
        kept: Sequence[int] = (),
    ) -> Terms:
        """Drop the inputs and outputs that have only zeros, and sort the rest.

        Inputs go by their number of contrasts and then by those, padding last. Those
        at the positions `kept` stay in any case.
        """
        is_used = np.asarray(coefficients.any(axis=1))
        is_used[list(kept)] = True
        rows = np.flatnonzero(is_used)
        columns = np.flatnonzero(coefficients.any(axis=0))
        columns = columns[outputs[columns].argsort()]
        # As unsigned numbers, the padding is the largest.
        inputs = np.sort(inputs[rows].astype(np.uint64), axis=1).view(np.int64)
        order = np.lexsort([*inputs.T[::-1], (inputs != NO_CONTRAST).sum(axis=1)])
        numbers = coefficients[rows[order, None], columns].astype(np.int64)
        arrays = inputs[order], outputs[columns].astype(np.int64), numbers
        for array in arrays:  # A model can then hold these very terms, priced once.
            array.flags.writeable = False
        return cls(child, base, scale, *arrays)

    @property
    def has_inputs(self) -> bool:
        """Whether any term is left, and not just the constant."""
        return bool((self.inputs != NO_CONTRAST).any())

    @property
    def unit(self) -> float:
        """What a coefficient of 1 stands for."""
        return coefficient_unit(self.base)


Factor = Marginal | Steps | Terms
"""Whatever a model stores. Each kind has a `base`, and a code in `coding`."""


def coefficient_unit(base: int) -> float:
    """Return the standard error of a log-odds in so many evenly split rows."""
    return 2 / sqrt(base)


def sizes_in_steps(factors: Iterable[Factor], sizes: Sequence[int]) -> list[int]:
    """Return the number of states that tables see of each variable."""
    seen = list(sizes)
    for factor in factors:
        if isinstance(factor, Steps):
            seen[factor.variable] = len(factor.lengths)
    return seen
