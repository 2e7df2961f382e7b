"""A bounded sample of the distinct records, which no arrangement of the rows changes.

It is a priority sample: a record's priority is its weight over a uniform number that
is made from its content. So heavy records are never left out, samples of disjoint
records can be merged, and the start of a sample is a sample too.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..hashing import Keys, scramble
from .block import Block
from .distinct import record_keys

# Sorting takes a dozen words a row, so a long table is dealt into hands this large.
_ROWS_AT_ONCE = 2**20


class Sample(NamedTuple):
    """Distinct records by falling priority.

    Attributes
    ----------
    codes : ndarray of shape (n_records, n_variables)
    repeats : ndarray of shape (n_records,)
        The rows that each record stands for in the whole data.
    priorities : ndarray of shape (n_records,)
    cutoff : float
        The highest priority of a record that was left out, or 0.
    """

    codes: NDArray[np.signedinteger]
    repeats: NDArray[np.float64]
    priorities: NDArray[np.float64]
    cutoff: float = 0.0

    @property
    def weights(self) -> NDArray[np.float32]:
        """Weights in proportion to the data's, in rows that the sample really has."""
        weights = np.maximum(self.repeats, self.cutoff) / max(self.cutoff, 1)
        return weights.astype(np.float32)

    def first(self, n_records: int) -> Sample:
        """Return a sample of at most so many records."""
        if n_records >= len(self.codes):
            return self
        kept, cutoff = slice(n_records), float(self.priorities[n_records])
        return Sample(
            self.codes[kept], self.repeats[kept], self.priorities[kept], cutoff
        )


def _best(priorities: NDArray[np.float64], n: int) -> tuple[NDArray[np.intp], float]:
    """Return the positions of the n highest in order, and the next highest."""
    if len(priorities) <= n:
        return np.argsort(-priorities), 0.0
    best = np.argpartition(-priorities, n)
    return best[:n][np.argsort(-priorities[best[:n]])], float(priorities[best[n]])


def sample_blocks(blocks: Sequence[Block], unit: float, n_records: int) -> Sample:
    """Sample rows without gaps, in which `unit` is the weight of one row."""
    keys = [scramble(record_keys(b.codes, b.sizes), 0) for b in blocks]
    n_hands = 1 + sum(map(len, keys)) // _ROWS_AT_ONCE
    # Equal records share a hand, so each hand is sampled on its own.
    hands = [(own % n_hands).astype(np.uint16) for own in keys] if n_hands > 1 else []
    samples = []
    for hand in range(n_hands):
        places = [np.flatnonzero(own == hand) for own in hands]
        places = places or [np.arange(len(own)) for own in keys]
        if sum(map(len, places)):
            samples.append(_sample_hand(blocks, keys, places, unit, n_records))
        if len(samples) > 1:
            samples = [merge_samples(samples, n_records)]
    return samples[0]


def _sample_hand(
    blocks: Sequence[Block],
    all_keys: Sequence[Keys],
    places: Sequence[NDArray[np.intp]],
    unit: float,
    n_records: int,
) -> Sample:
    """Sample the rows at some places of each block."""
    keys = np.concatenate([own[at] for own, at in zip(all_keys, places, strict=True)])
    rows = keys.argsort()
    keys = keys[rows]
    firsts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))
    weights = [block.weights[at] for block, at in zip(blocks, places, strict=True)]
    repeats = np.add.reduceat(np.concatenate(weights)[rows], firsts) / unit
    priorities = repeats * 2.0**64 / (keys[firsts] + 1.0)
    best, cutoff = _best(priorities, n_records)
    rows, start = rows[firsts[best]], 0
    codes = np.empty((len(blocks[0].sizes), len(rows)), blocks[0].codes.dtype)
    order = rows.argsort()
    rows = rows[order]
    for block, at in zip(blocks, places, strict=True):
        run = slice(*rows.searchsorted([start, start + len(at)]))
        codes[:, run] = block.codes.T[:, at[rows[run] - start]]
        start += len(at)
    codes = codes.take(order.argsort(), axis=1).T
    return Sample(codes, repeats[best], priorities[best], cutoff)


def merge_samples(samples: Sequence[Sample], n_records: int) -> Sample:
    """Join samples of parts that have no record in common."""
    codes, repeats, priorities, cutoffs = zip(*samples, strict=True)
    best, cutoff = _best(joined := np.concatenate(priorities), n_records)
    columns = np.concatenate([part.T for part in codes], axis=1).take(best, axis=1)
    return Sample(
        columns.T, np.concatenate(repeats)[best], joined[best], max(cutoff, *cutoffs)
    )
