"""Sum the gaps of rows out by weighted completions.

A row with few completions lists them all, which is exact. Another draws some, and
more where a trial shows their weights to be uneven.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from ..domain import GAP
from ..factors import Network
from ..hashing import Keys, content_keys
from .arrays import TINY, Codes, Floats, Indices, Mask, tally
from .guides import Guide, K
from .particles import Particles, draw_particles

K.nmin = 64
K.nmax = 2**17
K.tol = 0.04
K.c1 = 2
K.c2 = 8
K.listed = 256
# Particles at a time: enough to hide Python's calls, and bounded in a wide model.
_BLOCK_PARTICLES = 2**13
_BLOCK_STATES = 2**24


class Completions:
    """Completes rows of a network's codes. More `work` means more particles."""

    def __init__(self, network: Network, work: float = 1) -> None:
        self.network, self._work = network, work
        self._sizes = np.array(network.domain.sizes)
        self.dtype = np.min_scalar_type(-self._sizes.max())
        self.block = int(
            np.clip(_BLOCK_STATES // self._sizes.sum(), 1, _BLOCK_PARTICLES)
        )

    @cached_property
    def guide(self) -> Guide:
        """What steers the draws."""
        return Guide(self.network)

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
            is_few = bits <= np.log2(max(1, K.listed * self._work))
            for at, n in self._batches(np.flatnonzero(is_few), 2 ** bits[is_few]):
                yield (
                    rows[at],
                    self._listed(columns[:, at], own[at], is_open[:, at], n),
                    True,
                )
            many = np.flatnonzero(~is_few)
            for at, _ in self._batches(many, np.full(len(many), K.trial)):
                for part, particles in self._drawn(columns[:, at], own[at]):
                    yield rows[at[part]], particles, False

    def _drawn(self, codes: Codes, keys: Keys) -> Iterator[tuple[Indices, Particles]]:
        guides, trial = self.guide(codes, keys)
        for at, n in self._batches(np.arange(len(keys)), self._counts(trial)):
            states = np.repeat(codes[:, at, None], n, axis=2)
            own = {v: guide[:, at] for v, guide in guides.items()}
            yield at, draw_particles(self.network, states, keys[at], own)

    def _batches(self, rows: Indices, counts: Floats) -> Iterator[tuple[Indices, int]]:
        """Yield blocks of rows that have the same count of particles, and the count."""
        for count in np.unique(counts).astype(int).tolist():
            alike, step = rows[counts == count], max(1, self.block // count)
            for start in range(0, len(alike), step):
                yield alike[start : start + step], count

    def _counts(self, trial: Particles) -> Floats:
        spread = trial.log_weights.clip(-1e9).var(axis=1)
        most = max(K.nmin, K.nmax / self._sizes.sum())
        wanted = np.clip(spread / K.tol**2, K.nmin, most) * self._work
        return 2 ** np.log2(wanted).round().clip(1)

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
    particles: Particles,
    shares: Floats,
    variable: int,
    rows: Indices,
    size: int,
    is_exact: bool,
) -> Floats:
    """Return a variable's probabilities in the rows that lack it, states first."""
    states, shares = particles.states[variable, rows], shares[rows]
    if variable not in particles.chances:
        return tally(states, size, shares)
    chances = particles.chances[variable][1]
    weighted = np.einsum("srp,rp->sr", chances, shares)
    if is_exact:
        return weighted
    n = shares.shape[1]
    plain = chances.mean(axis=2)
    worth = 1 / (np.square(shares).sum(axis=1) + TINY)
    luck = tally(states, size, shares - 1 / n) - (weighted - plain)
    found = plain + (weighted - plain) * worth / (worth + K.c1)
    noise = np.square(shares - 1 / n).sum(axis=1) * (1 - np.square(plain).sum(axis=0))
    found = np.maximum(found + luck / (1 + noise * K.c2 * size), found / 4)
    return found / found.sum(axis=0)
