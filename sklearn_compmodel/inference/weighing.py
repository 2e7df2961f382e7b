"""Estimate a query, or draw rows given something, from weighted particles."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from itertools import count, islice
from math import prod
from typing import NamedTuple

import numpy as np

from .._typing import Floats
from ..domain import GAP, Condition
from ..exceptions import QueryTooCostlyError
from ..hashing import scramble
from .arrays import LOWEST, TINY, Codes
from .estimates import Completions
from .particles import Particles, draw_particles

TOLERANCE = 0.004
"""Work on a query stops once no probability has a larger standard error."""

# The spread of so many independent runs gives the standard error.
_N_RUNS = 32
# Past this, a query reports the error that it has reached.
_MAX_ROUNDS = 64
# A small model is given the work that a survey of 100 questions needs anyway.
_LEAST_STATES = 2**21
# Each run keeps a table of its own, so an answer this large takes 64 MB.
_MAX_CELLS = 2**18
# With fewer particles that count, neither an estimate nor its error can be trusted.
_LEAST_WORTH = 200
# The share of the weight that rejection may ignore, which bounds its bias.
_CLIPPED = 0.002
_MAX_DRAWS_PER_ROW = 100


class Estimate(NamedTuple):
    """The error of a table of probabilities.

    Attributes
    ----------
    deviations : ndarray of shape (n_runs, *table.shape)
        Their squares add up to the variance, also in any sum of cells.
    resolution : float
        A probability so small may have been missed altogether.
    """

    deviations: Floats
    resolution: float

    @property
    def standard_error(self) -> Floats:
        """The standard error of each cell."""
        return np.sqrt(np.square(self.deviations).sum(axis=0) + self.resolution**2)


def _rounds(
    completions: Completions, given: Condition, needed: Collection[int], seed: int
) -> Iterator[Particles]:
    """Yield particles of the needed variables for ever, with a row for each run."""
    network, n_particles = (
        completions.network,
        max(2, completions.block // _N_RUNS // 2),
    )
    row = np.zeros((len(network.order), 1), completions.dtype)
    row[list(needed)] = GAP
    row[list(given.known), 0] = list(given.known.values())
    key = scramble(np.zeros(1, np.uint64), seed)
    guides, _ = completions.guide(row, key, given.allowed, needed, n_particles)
    guides = {v: guide.repeat(_N_RUNS, axis=1) for v, guide in guides.items()}
    for round_ in count():
        states = np.tile(row[:, :, None], (1, _N_RUNS, n_particles))
        keys = scramble(scramble(~key, round_), np.arange(_N_RUNS))
        yield draw_particles(
            network, states, keys, guides, allowed=given.allowed, needed=needed
        )


def _too_improbable(worth: float, n_drawn: int) -> QueryTooCostlyError:
    return QueryTooCostlyError(
        "The given values are too costly to condition on exactly, and too improbable "
        f"together for an estimate: {n_drawn:,} draws were worth {worth:.0f}. Give "
        "fewer values, or fit with structure='decomposable'."
    )


def estimate_query(
    completions: Completions, kept: Sequence[int], given: Condition
) -> tuple[Floats, Estimate]:
    """Return the probabilities of some variables, and how far off they may be."""
    network = completions.network
    shape = [network.domain.sizes[v] for v in kept]
    if (n_cells := prod(shape)) > _MAX_CELLS:
        raise QueryTooCostlyError(
            f"The answer would have {n_cells:,} cells, and an estimate can fill "
            f"{_MAX_CELLS:,}. Ask for fewer variables at a time."
        )
    if not kept:
        return np.ones(()), Estimate(np.zeros(_N_RUNS), 0)
    upstream = network.ancestors(given.variables)
    needed = network.ancestors([*kept, *upstream])
    last = max(kept, key=network.order.index)
    strides = {v: prod(shape[axis + 1 :]) for axis, v in enumerate(kept)}
    least = _LEAST_STATES / sum(network.domain.sizes[v] for v in needed)

    sums, squares, peak, n_drawn = np.zeros((_N_RUNS, n_cells)), 0.0, LOWEST, 0
    for particles in islice(_rounds(completions, given, needed, 0), _MAX_ROUNDS):
        earlier, peak = peak, max(peak, particles.log_weights.max())
        weights, fading = np.exp(particles.log_weights - peak), np.exp(earlier - peak)
        squares = squares * fading**2 + np.square(weights).sum()
        n_drawn += weights.size
        cells = np.indices(weights.shape)[0] * n_cells
        for v in strides.keys() - {last}:
            cells += particles.states[v] * np.intp(strides[v])
        # The last variable counts with its chances. Where the weights depend on its
        # draw, they correct those by as much as they differ from their mean.
        chances = particles.chances[last][1]
        states = np.arange(len(chances))[:, None, None]
        luck = ((particles.states[last] == states) - chances) * (last in upstream)
        weights = weights * chances + (weights - weights.mean()) * luck
        cells = cells + states * strides[last]
        sums *= fading
        np.add.at(sums.ravel(), cells.ravel(), weights.ravel())

        total = sums.sum() + TINY
        table, worth = sums.sum(axis=0).clip(0) / total, total**2 / (squares + TINY)
        deviations = (sums - sums.sum(axis=1, keepdims=True) * table) / total
        deviations *= np.sqrt(_N_RUNS / (_N_RUNS - 1))
        estimate = Estimate(deviations.reshape(-1, *shape), 1 / max(worth, 1))
        if n_drawn >= least and estimate.standard_error.max() <= TOLERANCE:
            break
    if worth < _LEAST_WORTH:
        raise _too_improbable(worth, n_drawn)
    return table.reshape(shape) / table.sum(), estimate


def rejection_cap(falling: Floats, shares: Floats) -> int:
    """Return the place of the least weight that may stand in for all before it."""
    mass = falling * shares
    excess = mass.cumsum() - falling * shares.cumsum()
    return int(np.flatnonzero(excess <= _CLIPPED * mass.sum())[-1])


def draw_given(
    completions: Completions, given: Condition, codes: Codes, seed: int
) -> None:
    """Draw the given variables' ancestors into `codes`, by thinning particles.

    Each is kept with a chance in proportion to its weight, so rows are independent.
    """
    rounds = _rounds(
        completions, given, completions.network.ancestors(given.variables), seed
    )
    trial = np.sort(next(rounds).log_weights, axis=None)[::-1]
    weights = np.exp(trial - max(trial[0], LOWEST))
    cap = rejection_cap(weights, np.ones(len(weights)))
    worth = weights.sum() / (weights[cap] + TINY)
    most = max(_MAX_DRAWS_PER_ROW * len(codes), _MAX_ROUNDS * len(trial))
    if worth < _LEAST_WORTH / _MAX_ROUNDS or len(codes) * len(trial) > most * worth:
        raise _too_improbable(worth, len(trial))
    rng, n_kept = np.random.default_rng(seed), 0
    while n_kept < len(codes):
        logs = (particles := next(rounds)).log_weights
        is_kept = logs - trial[cap] > -rng.exponential(size=logs.shape)
        rows = rng.permutation(particles.states[:, is_kept].T)[: len(codes) - n_kept]
        codes[n_kept : (n_kept := n_kept + len(rows))] = rows
