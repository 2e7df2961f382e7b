"""Count the repeats of records in a stream, in bounded memory."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

MAX_RECORDS = 2**18


@dataclass(frozen=True)
class RecordTally:
    """How often each fingerprint of a record has occurred.

    A fingerprint is the sum of one random key for each cell, so it survives when new
    states move the old ones. Past `MAX_RECORDS`, fingerprints lose their low bits.
    That only merges records, which never lengthens a code for them: the data bits of
    the tally are a lower bound, and a budget taken from them is safe.
    """

    keys: tuple[NDArray[np.uint64], ...]  # For each state, and last for a gap.
    fingerprints: NDArray[np.uint64]
    counts: NDArray[np.int64]
    lost_bits: int = 0

    @classmethod
    def empty(cls, sizes: Sequence[int]) -> RecordTally:
        """Return the tally of no rows."""
        keys = _random_keys(sizes)
        return cls(keys, np.empty(0, np.uint64), np.empty(0, np.int64))

    def extended(self, sizes: Sequence[int], moves: Sequence[Any]) -> RecordTally:
        """Return the tally for more states, given the new position of each old one."""
        keys = _random_keys(sizes)
        for new, old, positions in zip(keys, self.keys, moves, strict=True):
            new[positions], new[-1] = old[:-1], old[-1]
        return RecordTally(keys, self.fingerprints, self.counts, self.lost_bits)

    def add(self, codes: NDArray[Any], repeats: Any = 1) -> RecordTally:
        """Return the tally with these rows added, each `repeats` times."""
        batch = np.zeros(len(codes), np.uint64)
        for keys, column in zip(self.keys, codes.T, strict=True):
            batch += keys[column]
        lost_bits = self.lost_bits
        fingerprints = np.append(self.fingerprints, batch >> np.uint64(lost_bits))
        counts = np.append(self.counts, np.broadcast_to(repeats, len(codes)))
        order = np.argsort(fingerprints, kind="stable")
        fingerprints, counts = fingerprints[order], counts[order]
        while True:
            starts = np.flatnonzero(np.r_[True, fingerprints[1:] != fingerprints[:-1]])
            fingerprints, counts = fingerprints[starts], np.add.reduceat(counts, starts)
            if len(counts) <= MAX_RECORDS:
                return RecordTally(self.keys, fingerprints, counts, lost_bits)
            fingerprints >>= np.uint64(1)
            lost_bits += 1

    def multiplicities(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Return how often records repeat, and how many records do so that often."""
        return np.unique(self.counts, return_counts=True)


def _random_keys(sizes: Sequence[int]) -> tuple[NDArray[np.uint64], ...]:
    # The seed changes whenever a state is added, so new keys never repeat old ones.
    rng = np.random.default_rng(sum(sizes))
    return tuple(rng.integers(2**64, size=n + 1, dtype=np.uint64) for n in sizes)
