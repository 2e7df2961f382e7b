"""Fitted terms in real numbers, and the whole numbers that may be stored of them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import log2
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._typing import Matrix
from ...factors import MAX_DEGREE, NO_CONTRAST, Contrasts, Terms, coefficient_unit

# Prices of a bit, over the median nats of a coefficient. At each, the terms are cut
# down to what pays, and lose about a bit of precision.
_PRICES = 4.0 ** np.arange(-2, 16)
# About what a coefficient takes beyond a zero, which takes a bit.
_COEFFICIENT_BITS = 3
# Faint effects that gain fewer nats in all may be chance, and are best rounded away.
_CHANCE_GAIN = 10


class Rule(NamedTuple):
    """A coefficient of one contrast, or of the constant, that is set and not fitted.

    One of 0 keeps a required pair in the cover, whatever the budget.
    """

    contrast: int
    output: int
    value: float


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
    gain : float
        The nats that the terms should gain over the table alone, on as many new rows.
    rules : sequence of Rule
    """

    child: int
    scale: float
    inputs: NDArray[Any]
    outputs: NDArray[Any]
    coefficients: Matrix
    means: Matrix
    curvature: Matrix
    gain: float
    rules: Sequence[Rule] = ()

    @classmethod
    def empty(cls, child: int) -> Solution:
        """Return terms that leave a table as it is."""
        constant, none = np.full((1, MAX_DEGREE), NO_CONTRAST), np.zeros((1, 0))
        return cls(child, 1.0, constant, np.zeros(0, int), none, np.zeros(1), none, 0.0)

    @property
    def is_required(self) -> bool:
        """Whether the user has asked for a link that only these terms hold."""
        return any(not rule.value for rule in self.rules)

    def parents(self, contrasts: Contrasts) -> list[int]:
        """Return the first variable of each input, by falling worth."""
        worth = (np.square(self.coefficients) * self.curvature)[1:].sum(axis=1)
        return contrasts.variables(self.inputs[1:, 0])[np.argsort(-worth)].tolist()

    def rounded(self, base: int) -> Terms:
        """Return all the terms at a base."""
        return self._stored(self._gathered(coefficient_unit(base)), base)[0]

    def _gathered(self, unit: float) -> Matrix:
        """Hand the effects that would round to 0 to the largest of them, if that pays.

        Many inputs that say the same thing share one effect, in parts too small to
        store. Rounding each on its own would lose all of it.
        """
        sizes = np.abs(self.coefficients) / unit
        is_faint = sizes < 0.5
        is_faint[0] = False
        sizes *= is_faint
        ranks = np.argsort(-sizes, axis=0, kind="stable").argsort(axis=0)
        is_heir = ranks < np.rint(sizes.sum(axis=0))
        worth = np.square(self.coefficients) * self.curvature
        lost = worth[is_faint].sum() / max(float(worth[1:].sum()), 1e-9)
        # Losing a share of an effect costs its square, and each heir adds noise.
        noise = self.curvature[is_heir].sum() * unit**2 / 2
        if self.gain * lost**2 < noise + _CHANCE_GAIN:
            return self.coefficients
        whole = np.sign(self.coefficients) * unit * is_heir
        return np.where(is_faint, whole, self.coefficients)

    def options(
        self, full_base: int, may_lower: bool
    ) -> Iterator[tuple[Terms, float, float]]:
        """Yield ever cheaper forms, with their gains and the prices they suit."""
        whole = self._gathered(coefficient_unit(full_base))
        worth = np.square(whole) * self.curvature / 2
        # Where inputs move together, the terms gain more than the sum of their parts.
        together = max(1.0, self.gain / max(float(worth.sum()), 1e-9))
        worth *= together
        worth[0] = np.inf
        typical = np.median(np.append(worth[1:][worth[1:] > 0], 1)).clip(1e-3, 1)
        last = None
        for price in [0, *(typical * _PRICES)]:
            surplus = (worth - price * _COEFFICIENT_BITS).clip(0)
            zeros = price * len(self.outputs)
            kept = (surplus > 0) & (surplus.sum(axis=1, keepdims=True) > zeros)
            if not kept[1:].any() and price:
                break
            base = full_base
            if may_lower and price:
                # Rounding costs a coefficient curvature / (6 base) nats, and a bit
                # more of precision takes that down by three quarters.
                wanted = self.curvature[kept].mean() / (8 * price)
                base = min(base, 2 ** round(log2(max(wanted, 1))))
            if last != (last := (base, np.count_nonzero(kept))):
                terms, values = self._stored(whole * kept, base)
                errors = np.square(values - whole) * self.curvature / 2
                errors[values == 0] *= together
                # Each rule saves about a row from an empty cell.
                gain = self.gain + sum(rule.value > 0 for rule in self.rules)
                if terms.has_inputs:
                    yield terms, gain - float(errors.sum()), price
        if self.is_required:
            least = replace(Solution.empty(self.child), rules=self.rules)
            yield least.rounded(1 if may_lower else full_base), 0.0, price

    def _stored(self, coefficients: Matrix, base: int) -> tuple[Terms, Matrix]:
        """Round to a base, and also return the coefficients that this amounts to."""
        unit = coefficient_unit(base)
        numbers = np.rint(coefficients / unit).astype(np.float64)
        # The stored inputs are not centred, so the constant makes up for their means.
        shift = self.means @ numbers
        values = numbers.copy()
        numbers[0] = np.rint(coefficients[0] / unit - shift)
        values[0] = numbers[0] + shift
        inputs, outputs, kept = self.inputs, self.outputs, []
        for rule in self.rules:
            product = [rule.contrast] + [NO_CONTRAST] * (MAX_DEGREE - 1)
            if not (inputs == product).all(axis=1).any():
                inputs, numbers = (
                    np.vstack([inputs, product]),
                    np.pad(numbers, [(0, 1), (0, 0)]),
                )
            if rule.output not in outputs:
                outputs, numbers = (
                    np.append(outputs, rule.output),
                    np.pad(numbers, [(0, 0), (0, 1)]),
                )
            row = int((inputs == product).all(axis=1).argmax())
            numbers[row, outputs == rule.output] += round(rule.value / unit)
            kept += [row] * (not rule.value)
        scale = round((self.scale - 1) / unit)
        terms = Terms.of(self.child, base, scale, inputs, outputs, numbers, kept)
        return terms, values * unit
