"""Bring equal records together, so that no two parts have one in common."""

from __future__ import annotations

from math import ceil, log

import numpy as np

from ..hashing import scramble
from ..rows import record_keys
from ..rows.records import Records, merge_records
from .parts import Parts

# Smaller shards would spend a round of the search on scheduling and adding up.
SHARD_CELLS = 2**24
# Most parts that one part sends records to. More would make the graph quadratic.
_FAN_OUT = 32


def regroup(parts: Parts, n_cells: int | None = None) -> Parts:
    """Deal parts of distinct `Records` out by a hash, and merge the equal ones.

    With the number of cells in all, small parts are joined first. The exchange takes
    a stage for each digit of the number of the part that a record ends in.
    """
    if n_cells is not None:
        length = SHARD_CELLS * len(parts) // max(1, n_cells)
        parts = parts.merge_runs(merge_records, max(1, length))
    # Each group of `size` consecutive parts has no record in common with another.
    size = len(parts)
    for stages_left in range(ceil(log(size, _FAN_OUT)), 0, -1):
        fan = ceil(size ** (1 / stages_left))
        positions = range(len(parts))
        hands = parts.map(_deal, fan, stages_left).combine(
            _pick, (([at], (hand,)) for at in positions for hand in range(fan))
        )
        jobs = (
            ([at * fan + hand for at in range(group, group + size)[run:][:fan]], ())
            for group in positions[::size]
            for hand in range(fan)
            for run in range(0, size, fan)
        )
        parts = hands.combine(merge_records, jobs)
        size = ceil(size / fan)
    return parts


def _deal(records: Records, n_hands: int, salt: int) -> list[Records]:
    # Keys must agree between parts, whose ranges of values do not.
    radix = min(2 ** (8 * records.codes.itemsize), 2**63)
    keys = record_keys(records.codes, [radix] * records.codes.shape[1])
    hands = (scramble(keys, salt) % n_hands).astype(np.uint8)
    return [records.take(np.flatnonzero(hands == hand)) for hand in range(n_hands)]


def _pick(dealt: list[list[Records]], hand: int) -> Records:
    return dealt[0][hand]
