"""The functions of a variable's state that terms are made of.

They depend on the domain alone, so they are part of the file format.
"""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from .._typing import Floats, Numbers
from ..domain import Domain

MAX_WAVES = 22
# Contrasts are rounded to this grid, so that no library's last digits reach a model.
_GRID = 2**12


class Contrasts:
    """Numbers the contrasts of all variables, one variable after another.

    A variable has these, in this order. One with under three ordered states has only
    the indicators. All but the indicators are 0 in a state outside the order.

    - *Waves*: its normal score, the square of that, and then cosines of its rank,
      each made orthogonal to those before it.
    - *Value*: the number that the state stands for, if it stands for one.
    - *Indicators*: 1 in one state.
    - *Thresholds*: 1 above each ordered state but the last; then 1 up to each.

    Attributes
    ----------
    starts : ndarray of shape (n_variables + 1,)
        The number of each variable's first contrast.
    n_ordered, n_waves, n_smooth : ndarray of shape (n_variables,)
        The smooth contrasts are the waves and the value.
    """

    def __init__(self, domain: Domain) -> None:
        self._domain = domain
        self.sizes = np.array(domain.sizes, np.intp)
        n_ordered = np.array([variable.n_ordered for variable in domain], np.intp)
        self.n_ordered = n_ordered * (n_ordered > 2)
        self._n_cuts = np.maximum(self.n_ordered - 1, 0)
        self.n_waves = np.minimum(self._n_cuts, MAX_WAVES)
        self.n_smooth = self.n_waves + [
            n > 0 and variable.points is not None
            for n, variable in zip(self.n_ordered.tolist(), domain, strict=True)
        ]
        counts = self.n_smooth + self.sizes + 2 * self._n_cuts
        self.starts = np.concatenate([[0], counts.cumsum()])

    def __len__(self) -> int:
        return int(self.starts[-1])

    def smooth(self, variable: int) -> Numbers:
        """Return the numbers of a variable's waves, and then of its value."""
        return self.starts[variable] + np.arange(self.n_smooth[variable])

    def indicators(self, variable: Any, states: Any) -> Numbers:
        """Return the numbers of the contrasts that are 1 in some states."""
        return self.starts[variable] + self.n_smooth[variable] + states

    def above(self, variable: Any, states: Any) -> Numbers:
        """Return the numbers of the contrasts that are 1 above some ordered states."""
        return self.indicators(variable, self.sizes[variable] + states)

    def up_to(self, variable: Any, states: Any) -> Numbers:
        """Return the numbers of the contrasts that are 1 up to some ordered states."""
        return self.above(variable, self._n_cuts[variable] + states)

    def variables(self, numbers: NDArray[Any]) -> Numbers:
        """Return the variable of each contrast, and -1 for `NO_CONTRAST`."""
        return self.starts.searchsorted(numbers, side="right") - 1

    def scopes(self, inputs: NDArray[Any]) -> tuple[list[tuple[int, ...]], Numbers]:
        """Return the sets of variables that inputs have, and each input's place."""
        variables = self.variables(inputs)
        # Neighbours mostly have the same, so only the changes are looked at.
        is_new = np.diff(variables, axis=0, prepend=-2).any(axis=1)
        places: dict[tuple[int, ...], int] = {}
        scopes = (
            dict.fromkeys(v for v in row if v >= 0)
            for row in variables[is_new].tolist()
        )
        found = [places.setdefault(tuple(scope), len(places)) for scope in scopes]
        return list(places), np.array(found, np.intp)[is_new.cumsum() - 1]

    def ranges(self, numbers: NDArray[Any]) -> tuple[Numbers, Numbers]:
        """Return the first and last state in which each contrast is 1.

        Both are negative for a smooth one.
        """
        variables = self.variables(numbers)
        state = numbers - self.indicators(variables, 0)
        n_cuts, cut = self._n_cuts[variables], state - self.sizes[variables]
        is_above = cut < n_cuts
        return (
            np.where(cut < 0, state, np.where(is_above, cut + 1, 0)),
            np.where(cut < 0, state, np.where(is_above, n_cuts, cut - n_cuts)),
        )

    def values(self, variable: int, numbers: NDArray[Any]) -> Floats:
        """Return contrasts of a variable, or of any of its size, with states last."""
        firsts, lasts = self.ranges(numbers)
        states = np.arange(self.sizes[variable])
        is_within = (firsts[..., None] <= states) & (states <= lasts[..., None])
        values = is_within.astype(np.float64)
        is_smooth = firsts < 0
        owners = self.variables(numbers)
        for owner in set(owners[is_smooth].tolist()):
            own, smooth = is_smooth & (owners == owner), _waves(self.n_ordered[owner])
            rows = numbers[own] - self.starts[owner]
            if rows.max() == len(smooth):
                smooth = np.vstack([smooth, self._value(owner)])
            values[own, : self.n_ordered[owner]] = smooth[rows]
        return values

    def _value(self, variable: int) -> Floats:
        points = np.array(self._domain.variables[variable].points, float)
        points /= np.abs(points).max() or 1  # so that squares do not overflow
        return _standard(points - points.mean())


@lru_cache(maxsize=256)
def _waves(n_states: int) -> Floats:
    ranks = (np.arange(n_states) + 0.5) / n_states
    scores = ndtri(ranks)
    cosines = np.cos(np.pi * ranks * np.arange(1, MAX_WAVES - 1)[:, None])
    shapes = np.vstack([np.ones(n_states), scores, scores**2, cosines])[:n_states]
    orthogonal, triangle = np.linalg.qr(shapes.T)
    return _standard((orthogonal * np.sign(triangle.diagonal())).T[1:])


def _standard(centred: Floats) -> Floats:
    """Give rows the deviation of an even indicator, which is a half."""
    deviations = np.sqrt((centred**2).mean(axis=-1, keepdims=True))
    return np.rint(centred / (2 * deviations + 1e-300) * _GRID) / _GRID
