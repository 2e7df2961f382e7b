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

from ..hashing import scramble
from .block import Block
from .distinct import record_keys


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


def priorities_of(block: Block, unit: int) -> NDArray[np.float64]:
    """Return the priority of each record, given the weight of one row."""
    draws = scramble(record_keys(block.codes, block.sizes), 0) + 1.0
    return block.weights / unit * 2.0**64 / draws


def sample_blocks(blocks: Sequence[Block], unit: int, n_records: int) -> Sample:
    """Sample rows without gaps, in which each record has its weight in one place."""
    priorities = [block.kept(priorities_of, unit) for block in blocks]
    joined, cutoff = np.concatenate(priorities), 0.0
    if len(joined) > n_records:
        joined.partition(-n_records - 1)
        cutoff = float(joined[-n_records - 1])
    parts = []
    for block, own in zip(blocks, priorities, strict=True):
        kept = np.flatnonzero(own > cutoff)
        codes = block.codes.T[:, kept].T
        parts.append(Sample(codes, block.weights[kept] / unit, own[kept], cutoff))
    return merge_samples(parts, n_records)


def merge_samples(samples: Sequence[Sample], n_records: int) -> Sample:
    """Join samples of parts that have no record in common."""
    codes, repeats, priorities, cutoffs = zip(*samples, strict=True)
    joined = np.concatenate(priorities)
    order = np.argsort(-joined)
    best, left_out = order[:n_records], joined[order[n_records:][:1]].tolist()
    columns = np.concatenate([part.T for part in codes], axis=1).take(best, axis=1)
    cutoff = max(0.0, *left_out, *cutoffs)
    return Sample(columns.T, np.concatenate(repeats)[best], joined[best], cutoff)
