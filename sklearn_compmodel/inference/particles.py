"""Weighted completions of rows, drawn variable by variable in the model's order."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from .._typing import Floats
from ..factors import Network
from ..hashing import Keys, scramble, uniforms
from .arrays import LOWEST, TINY, Codes, Indices, log, log_sum, pick


@dataclass(frozen=True)
class Particles:
    """Equally many completions of each of some rows.

    Attributes
    ----------
    states : ndarray of shape (n_variables, n_rows, n_particles)
    log_weights : ndarray of shape (n_rows, n_particles)
        A row's weights add up to an unbiased estimate of its probability.
    chances : dict
        For each variable, the rows in which it was drawn, and the probabilities that
        it was drawn with, as (n_states, n_drawn_rows, n_particles).
    """

    states: Codes
    log_weights: Floats
    chances: dict[int, tuple[Indices, Floats]]

    @cached_property
    def log_totals(self) -> Floats:
        """The logarithm of each row's sum of weights."""
        return log_sum(self.log_weights.T)

    @cached_property
    def shares(self) -> Floats:
        """The weights, divided by their row's sum."""
        return np.exp(self.log_weights - self.log_totals.clip(LOWEST)[:, None])


@lru_cache(maxsize=4)
def _strata(n_variables: int, n_particles: int) -> Floats:
    """Return evenly spaced numbers, in an order of its own for each variable."""
    keys = scramble(np.arange(n_variables, dtype=np.uint64), 0)[:, None]
    return scramble(keys, np.arange(n_particles)).argsort(axis=1) / n_particles


def draw_particles(
    network: Network,
    states: Codes,
    keys: Keys,
    guides: Mapping[int, Floats],
    *,
    allowed: Mapping[int, Floats] = {},
    needed: Collection[int] | None = None,
    mean_logits: Mapping[int, Floats] = {},
) -> Particles:
    """Draw each gap from its conditional times its guide, and weigh the outcome.

    Parameters
    ----------
    network : Network
    states : ndarray of shape (n_variables, n_rows, n_particles)
        Negative in the same cells of all a row's particles. They are filled in place.
    keys : ndarray of shape (n_rows,)
        They decide the draws, which are spread evenly over a row's particles.
    guides : mapping of int to ndarray of shape (n_states, n_rows)
        How likely the known cells seem in each state of a gap. Any positive numbers
        give the same sums in the end; good ones give even weights. Without any, no gap
        may be a parent, and all terms are added up at once.
    allowed : mapping of int to ndarray of shape (n_states,)
        The share of each state that counts, for gaps of which something is known.
    needed : collection of int, optional
        The variables to visit, with all their ancestors. Others keep their cells.
    mean_logits : mapping of int to ndarray of shape (n_states, n_rows)
        They are overwritten with the means of their variables' logits.
    """
    n_variables, n_rows, n_particles = states.shape
    flat, gaps = states.reshape(n_variables, -1), states[:, :, 0] < 0
    log_weights = np.full((n_rows, n_particles), -np.log(n_particles))
    strata, drawn = _strata(n_variables, n_particles), {}
    shifts = uniforms(keys, np.arange(n_variables)[:, None])
    places = np.arange(log_weights.size).reshape(log_weights.shape)
    for child, sums in network.walk(flat, drawn=bool(guides)):
        if needed is not None and child not in needed:
            continue
        at = np.flatnonzero(gaps[child])
        if not len(at) and child not in mean_logits:
            log_weights += network.log_chances(child, flat, sums).reshape(places.shape)
            continue
        logits = network.logits(child, flat, sums).reshape(-1, *places.shape)
        if child in mean_logits:
            logits.mean(axis=2, out=mean_logits[child])
        weights = np.exp(logits)
        log_weights -= np.log(weights.sum(axis=0))
        if len(at):
            chances = weights.take(at, axis=1)
            if child in guides:
                chances *= guides[child][:, at, None]
            chances /= np.maximum(chances.sum(axis=0), TINY)
            numbers = strata[child] + shifts[child, at, None]
            states[child, at] = own = pick(chances, numbers - (numbers >= 1))
            found = chances.take(own * np.intp(own.size) + places[: len(at)])
            log_weights[at] -= np.log(np.where(found > 0, found, np.inf))
            if child in allowed:
                log_weights[at] += log(allowed[child])[own]
            drawn[child] = at, chances
        log_weights += logits.take(states[child] * np.intp(places.size) + places)
    return Particles(states, log_weights, drawn)
