"""Sample weights as fixed-point integers, so that every count is exact."""

from __future__ import annotations

from collections.abc import Iterable
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

RELATIVE_UNIT = 2**12
"""The integer that stands for one row when weights are relative."""

MAX_TOTAL_WEIGHT = 2**52
"""The largest sum of whole weights: counts pass through float64 and stay exact."""

# Mantissas of this width add up exactly in float64, over half a billion rows.
_MANTISSA_BITS = 24


class Weights(NamedTuple):
    """Row weights in fixed point.

    Attributes
    ----------
    values : int64 array or None
        One weight a row; None if all are 1.
    unit : int
        The weight of one row.
    """

    values: np.ndarray | None = None
    unit: int = 1


class WeightTotals(NamedTuple):
    """All that the scaling of weights depends on; partitions add up exactly."""

    n_positive: int
    n_fractional: int
    total: Fraction
    squares: Fraction

    @property
    def n_rows(self) -> int:
        """The number of rows, in which whole weights count as repeats."""
        return self.n_positive if self.n_fractional else int(self.total)

    @property
    def row_weight(self) -> float:
        """The weight, as the user gave it, that counts as one row.

        Relative weights add up to their effective number of rows (Kish, 1965): so many
        rows of equal weight would estimate a share as precisely.
        """
        return float(self.squares / self.total) if self.n_fractional else 1.0


def read_weights(sample_weight: Any, n_rows: int) -> Weights:
    """Check ``sample_weight`` and turn it into fixed point.

    Whole numbers are counts. Other weights are relative, and are scaled to add up to
    their effective number of rows.

    Examples
    --------
    >>> read_weights([2, 0, 1], 3)
    Weights(values=array([2, 0, 1]), unit=1)
    >>> read_weights([0.75, 0, 0.25], 3)
    Weights(values=array([4915,    0, 1638]), unit=4096)
    """
    if sample_weight is None:
        return Weights()
    weights = check_weights(sample_weight, n_rows)
    return scale_weights(weights, merge_weight_totals([weight_totals(weights)]))


def check_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    """Return the weights as finite, non-negative floats, one a row."""
    try:
        if isinstance(sample_weight, np.ma.MaskedArray):
            sample_weight = np.ma.filled(sample_weight.astype(np.float64), np.nan)
        weights = np.asarray(sample_weight, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"sample_weight must hold numbers: {error}") from error
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(
            f"sample_weight has shape {weights.shape}; expected {(n_rows,)}."
        )
    if not np.isfinite(weights).all():
        raise ValueError("sample_weight holds a gap or infinity.")
    if (weights < 0).any():
        raise ValueError("sample_weight holds a negative weight.")
    return weights


def weight_totals(weights: np.ndarray) -> WeightTotals:
    """Sum checked weights in a way that no order of the rows can change."""
    mantissas, exponents = np.frexp(weights)
    return WeightTotals(
        int(np.count_nonzero(weights)),
        int(np.count_nonzero(weights != np.rint(weights))),
        _exact_sum(mantissas, exponents),
        _exact_sum(mantissas**2, 2 * exponents),
    )


def _exact_sum(mantissas: np.ndarray, exponents: np.ndarray) -> Fraction:
    lowest = int(exponents.min(initial=0))
    sums = np.bincount(exponents - lowest, np.rint(mantissas * 2**_MANTISSA_BITS))
    total = sum(int(part) << shift for shift, part in enumerate(sums))
    return total * Fraction(2) ** (lowest - _MANTISSA_BITS)


def totals_of(sample_weight: Any, n_rows: int) -> WeightTotals:
    """Return the totals of a user's weights, which may be None."""
    if sample_weight is None:
        return WeightTotals(n_rows, 0, Fraction(n_rows), Fraction(n_rows))
    return weight_totals(check_weights(sample_weight, n_rows))


def merge_weight_totals(parts: Iterable[WeightTotals]) -> WeightTotals:
    """Add the totals of all partitions, and check that they can be used."""
    totals = WeightTotals._make(map(sum, zip(*parts, strict=True)))
    if not totals.n_positive:
        raise ValueError("sample_weight is zero for all rows; one must be positive.")
    if not totals.n_fractional and totals.total > MAX_TOTAL_WEIGHT:
        raise ValueError(
            "sample_weight holds whole numbers, which are counts, and their sum is "
            "past the limit of 2**52. Divide them by their sum to make them relative."
        )
    return totals


def scale_weights(weights: np.ndarray, totals: WeightTotals) -> Weights:
    """Turn checked weights into fixed point, given the totals over all rows."""
    if not totals.n_fractional:
        return Weights(weights.astype(np.int64))
    scaled = np.rint(weights / totals.row_weight * RELATIVE_UNIT).astype(np.int64)
    return Weights(np.maximum(scaled, weights > 0), RELATIVE_UNIT)


def positive_rows(weights: Weights) -> tuple[np.ndarray | slice, Weights]:
    """Return an index of the rows that have weight, and their weights."""
    if weights.values is None or weights.values.all():
        return slice(None), weights
    rows = np.flatnonzero(weights.values)
    return rows, Weights(weights.values[rows], weights.unit)
