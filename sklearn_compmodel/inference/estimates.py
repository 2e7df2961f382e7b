"""Sum the gaps of rows out by weighted completions.

A row with few completions lists them all, which is exact. Another draws some, and
more where a trial shows their weights to be uneven.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from .._typing import Floats
from ..domain import GAP
from ..factors import Network
from ..hashing import Keys, content_keys
from .arrays import TINY, Codes, Indices, Mask, tally
from .guides import N_TRIALS, Guide
from .particles import Particles, draw_particles

# A row gets as many particles as have so many states in all, within bounds. An input of
# a term costs about a quarter of a state.
_ROW_ENTRIES = 2**15
_FEWEST, _MOST = 32, 256
# It gets more in proportion as the variance of its log-weights is above this. With the
# fewest particles, that holds its log-probability to about 0.07 nats.
_SPREAD = 0.18
_MOST_EXTRA, _MOST_ENTRIES = 16, 2**18
# Listing so many completions costs about as much as guiding and drawing some.
_FEW_COMPLETIONS = 128
# Particles at a time: enough to hide Python's calls, and bounded in a wide model.
_BLOCK_PARTICLES = 2**13
_BLOCK_STATES = 2**24


class Completions:
    """Completes rows of a network's codes. More `work` means more particles."""

    def __init__(self, network: Network, work: float = 1) -> None:
        self.network = network
        self._sizes = np.array(network.domain.sizes)
        self.dtype = np.min_scalar_type(-self._sizes.max())
        self.block = int(
            np.clip(_BLOCK_STATES // self._sizes.sum(), 1, _BLOCK_PARTICLES)
        )
        n_inputs = max((len(t.inputs) for t in network.terms.values()), default=0)
        usual = np.clip(
            _ROW_ENTRIES / (self._sizes.sum() + n_inputs / 4), _FEWEST, _MOST
        )
        self._usual, self._work = 2 ** int(np.log2(usual)), work
        self._n_trials = N_TRIALS if work >= 1 else N_TRIALS // 2
        # A row with so few completions lists them all.
        self.most_listed = max(1, max(_FEW_COMPLETIONS, 2 * self._usual) * work)

    @cached_property
    def guide(self) -> Guide:
        """What steers the draws."""
        return Guide(self.network, self._work)

    @cached_property
    def is_parent(self) -> Mask:
        """Whether any variable is conditioned on each."""
        parents = list(set().union(*self.network.parents))
        return np.isin(np.arange(len(self._sizes)), parents)

    def __call__(
        self, codes: Codes, chosen: Mask, keys: Keys | None = None
    ) -> Iterator[tuple[Indices, Particles, bool]]:
        """Yield chosen rows, their particles, and whether no completion is left out.

        By default a row's own cells decide its draws.
        """
        wanted = np.flatnonzero(chosen)
        for start in range(0, len(wanted), self.block):
            rows = wanted[start : start + self.block]
            columns = np.maximum(codes.T.take(rows, axis=1), GAP).astype(self.dtype)
            own = content_keys(columns.T) if keys is None else keys[rows]
            # A gap that is nobody's parent is summed out by its conditional alone.
            is_open = (columns < 0) & self.is_parent[:, None]
            bits = np.ceil(np.log2(self._sizes) @ is_open - 1e-9)
            is_few = bits <= np.log2(self.most_listed)
            for at, n in self._batches(np.flatnonzero(is_few), 2 ** bits[is_few]):
                yield (
                    rows[at],
                    self._listed(columns[:, at], own[at], is_open[:, at], n),
                    True,
                )
            many = np.flatnonzero(~is_few)
            for at, _ in self._batches(many, np.full(len(many), self._n_trials)):
                for part, particles in self._drawn(columns[:, at], own[at]):
                    yield rows[at[part]], particles, False

    def _drawn(self, codes: Codes, keys: Keys) -> Iterator[tuple[Indices, Particles]]:
        guides, spreads = self.guide(codes, keys, n_trials=self._n_trials)
        for at, n in self._batches(np.arange(len(keys)), self._counts(spreads)):
            states = np.repeat(codes[:, at, None], n, axis=2)
            own = {v: guide[:, at] for v, guide in guides.items()}
            yield at, draw_particles(self.network, states, keys[at], own)

    def _batches(self, rows: Indices, counts: Floats) -> Iterator[tuple[Indices, int]]:
        """Yield blocks of rows that have the same count of particles, and the count."""
        for count in np.unique(counts).astype(int).tolist():
            alike, step = rows[counts == count], max(1, self.block // count)
            for start in range(0, len(alike), step):
                yield alike[start : start + step], count

    def _counts(self, spread: Floats) -> Floats:
        most = np.clip(_MOST_ENTRIES / self._sizes.sum() / self._usual, 1, _MOST_EXTRA)
        wanted = self._usual * np.clip(spread / _SPREAD, 1, most)
        return 2 ** np.floor(np.log2(wanted * self._work)).clip(1)

    def _listed(self, codes: Codes, keys: Keys, is_open: Mask, n: int) -> Particles:
        states = np.repeat(codes[:, :, None], n, axis=2)
        numbers = np.tile(np.arange(n), (len(keys), 1))
        for v in np.flatnonzero(is_open.any(axis=1)):
            at = np.flatnonzero(is_open[v])
            numbers[at], states[v, at] = np.divmod(numbers[at], self._sizes[v])
        particles = draw_particles(self.network, states, keys, {})
        # Past a row's last completion, the first ones come round again.
        particles.log_weights[:] += np.where(numbers > 0, -np.inf, np.log(n))
        return particles


def gap_chances(
    particles: Particles, variable: int, size: int, rows: Indices, is_exact: bool
) -> Floats:
    """Return a variable's probabilities in the rows that lack it, states first."""
    states, shares = particles.states[variable, rows], particles.shares[rows]
    if variable not in particles.chances:
        return tally(states, size, shares)
    chances = particles.chances[variable][1]
    weighted = np.einsum("srp,rp->sr", chances, shares)
    if is_exact:
        return weighted
    # Those chances trust the guide. The weights of the draws show how far it was off,
    # but noisily. So that is shrunk by what noise would explain, which fades with work.
    extra, plain = shares - 1 / shares.shape[1], chances.mean(axis=2)
    lean = tally(states, size, extra) - (weighted - plain)
    noise = np.square(extra).sum(axis=1) * (1 - np.square(plain).sum(axis=0))
    trust = (1 - 2 * noise / (np.square(lean).sum(axis=0) + TINY)).clip(0)
    found = np.maximum(weighted + lean * trust, weighted / shares.shape[1])
    return found / found.sum(axis=0)
