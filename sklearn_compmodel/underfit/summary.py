"""Small summaries of many events, which merge and are all that a worst case needs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._typing import Floats

_FEW_POINTS = 128
# Dropping all but three bits of a double's mantissa leaves eight bins an octave.
_DROPPED_BITS = 49


@dataclass(frozen=True, eq=False)
class Losses:
    """Weighted losses, condensed to a few hundred points.

    Both worst cases read the losses only through sums of functions that are smooth
    in the logarithm of the distance from the largest one. So the bins widen with
    that distance, and each is replaced by two points that keep its first three
    moments. The largest loss stays exact.
    """

    values: Floats
    weights: Floats

    @classmethod
    def of(cls, values: Floats, weights: Floats) -> Losses:
        """Summarise finite losses with positive weights."""
        if len(values) <= _FEW_POINTS:
            return cls(values, weights)
        largest = values.max()
        distances = largest - values
        bins = distances.view(np.int64) >> _DROPPED_BITS
        totals = np.bincount(bins, weights)
        used = totals > 0
        means = np.bincount(bins, weights * distances) / np.where(used, totals, 1)
        deviations = distances - means[bins]
        squares = weights * deviations * deviations
        totals, means = totals[used], means[used]
        spread = np.sqrt(np.bincount(bins, squares)[used] / totals)
        third = np.bincount(bins, squares * deviations)[used] / totals
        half_skew = third / np.maximum(2 * spread**3, np.finfo(float).tiny)
        far = np.exp(np.arcsinh(half_skew))
        points = np.concatenate([means + spread * far, means - spread / far])
        shares = np.concatenate([totals, totals * far**2]) / np.tile(1 + far**2, 2)
        return cls(largest - np.maximum(points, 0), shares)

    @classmethod
    def merge(cls, parts: Sequence[Losses]) -> Losses:
        """Summarise the rows of several summaries together."""
        return cls.of(
            np.concatenate([part.values for part in parts]),
            np.concatenate([part.weights for part in parts]),
        )

    @property
    def total(self) -> float:
        """The number of observations."""
        return float(self.weights.sum())


@dataclass(frozen=True, eq=False)
class Events:
    """Observed events, each with the loss ``log(count / model probability)``.

    Attributes
    ----------
    losses : Losses
        Of all events, weighted by their counts.
    leader_losses, leader_counts : ndarray
        Of the events that a worst case may single out. An event is never singled out
        if another has no larger a count and no smaller a loss.
    """

    losses: Losses
    leader_losses: Floats
    leader_counts: Floats

    @classmethod
    def of(cls, log_model: Floats, counts: Floats) -> Events:
        """Summarise events with finite log-probabilities and positive counts."""
        losses = np.log(counts) - log_model
        return cls(Losses.of(losses, counts), *_leaders(losses, counts))

    @classmethod
    def merge(cls, parts: Sequence[Events]) -> Events:
        """Summarise several summaries that have no event in common."""
        leaders = _leaders(
            np.concatenate([part.leader_losses for part in parts]),
            np.concatenate([part.leader_counts for part in parts]),
        )
        return cls(Losses.merge([part.losses for part in parts]), *leaders)


def _leaders(losses: Floats, counts: Floats) -> tuple[Floats, Floats]:
    distinct = np.unique(counts)
    largest = np.full(len(distinct), -np.inf)
    np.maximum.at(largest, np.searchsorted(distinct, counts), losses)
    leads = np.diff(np.maximum.accumulate(largest), prepend=-np.inf) > 0
    return largest[leads], distinct[leads]
