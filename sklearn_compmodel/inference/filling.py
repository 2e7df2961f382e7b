"""Guess the gaps of rows of codes from their distributions."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._typing import Floats, Numbers
from ..domain import GAP, Domain, Variable, gaps_of
from .arrays import Codes


def guesses(
    marginals: Callable[[Codes], Iterable[tuple[Numbers, Numbers, Floats]]],
    domain: Domain,
    codes: Codes,
    guess: Callable[[Any, Floats], NDArray[Any]],
) -> Floats:
    """Return each gap's `guess(variable, chances)`, and NaN in any other cell.

    The chances are those of the guessable states. The state ``MISSING`` is a gap too.
    """
    can_guess = np.array([variable.n_guessable > 0 for variable in domain])
    is_gap = gaps_of(domain, codes) & can_guess
    found = np.full(codes.shape, np.nan)
    for rows, variables, chances in marginals(np.where(is_gap, GAP, codes)):
        for v in np.unique(variables[can_guess[variables]]).tolist():
            own, variable = variables == v, domain.variables[v]
            found[rows[own], v] = guess(variable, chances[: variable.n_guessable, own])
    return np.where(is_gap, found, np.nan)


def typical_state(variable: Variable, chances: Floats) -> Numbers:
    """Return the most probable state, or the median bin."""
    if not variable.n_bins:
        # Rounding sends states that tie but for floating-point noise to the first.
        return chances.round(12).argmax(axis=0)
    # Bins are about equally full, so the likeliest one says little.
    below = chances.cumsum(axis=0)
    return (below >= below[-1] * (0.5 - 1e-12)).argmax(axis=0)
