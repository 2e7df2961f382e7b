"""Enumerative codes: an object is written as its rank among all of its kind.

Ranks are big integers and take quadratic time, so callers keep the objects small.
"""

import math
from bisect import bisect_right
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, pairwise

import numpy as np
from scipy.special import gammaln

from .bitstream import BitReader, BitWriter, Integers, choice_bits


def _multinomial(counts: Sequence[int]) -> int:
    return math.prod(map(math.comb, accumulate(counts), counts))


@lru_cache(maxsize=4096)
def _exact_ordering_bits(*counts: int) -> int:
    return choice_bits(_multinomial(counts))


def ordering_bits(counts: Integers) -> Integers:
    """Return the bits of `write_ordering` for each column of symbol counts."""
    whole = gammaln(counts.sum(axis=0) + 1.0)
    estimate = (whole - gammaln(counts + 1.0).sum(axis=0)) / math.log(2)
    bits = np.ceil(estimate).astype(np.int64)
    # Wherever rounding error could matter integers decide, so all machines agree.
    doubtful = np.abs(estimate - np.rint(estimate)) < 1e-9 + 1e-13 * whole
    bits[doubtful] = [_exact_ordering_bits(*c) for c in counts.T[doubtful].tolist()]
    return bits


def write_ordering(writer: BitWriter, symbols: list[int], counts: list[int]) -> None:
    """Write a sequence as its rank among all with the same count of each symbol."""
    counts = counts.copy()
    n_orderings = n_completions = _multinomial(counts)
    rank = 0
    for left, symbol in zip(range(len(symbols), 0, -1), symbols, strict=True):
        if symbol:
            rank += n_completions * sum(counts[:symbol]) // left
        n_completions = n_completions * counts[symbol] // left
        counts[symbol] -= 1
    writer.choice(rank, n_orderings)


def read_ordering(reader: BitReader, counts: list[int]) -> list[int]:
    """Read a sequence in which symbol ``i`` occurs ``counts[i]`` times."""
    counts = counts.copy()
    n_completions = _multinomial(counts)
    rank = reader.choice(n_completions)
    symbols = []
    for left in range(sum(counts), 0, -1):
        place = rank * left // n_completions
        symbol = before = 0
        while before + counts[symbol] <= place:
            before += counts[symbol]
            symbol += 1
        if before:
            rank -= n_completions * before // left
        n_completions = n_completions * counts[symbol] // left
        counts[symbol] -= 1
        symbols.append(symbol)
    return symbols


def split_bits(totals: Integers, n_parts: Integers) -> Integers:
    """Return the bits of `write_split` for each total and number of parts."""
    return ordering_bits(np.array([totals, n_parts - 1]))


def write_split(writer: BitWriter, parts: list[int]) -> None:
    """Write numbers as their rank among all lists of the same length and sum."""
    # Lay the units in a row with a bar between parts, and rank the bars' places.
    sums = accumulate(parts[:-1])
    rank = sum(math.comb(units + bar - 1, bar) for bar, units in enumerate(sums, 1))
    writer.choice(rank, _multinomial([sum(parts), len(parts) - 1]))


def read_split(reader: BitReader, total: int, n_parts: int) -> list[int]:
    """Read `n_parts` numbers that sum to `total`."""
    rank = reader.choice(_multinomial([total, n_parts - 1]))
    sums = [total]
    for bar in range(n_parts - 1, 0, -1):
        place = _last_place_within(rank, bar)
        rank -= math.comb(place, bar)
        sums.append(place - bar + 1)
    return [high - low for low, high in pairwise([0, *reversed(sums)])]


def _last_place_within(rank: int, bar: int) -> int:
    """Return the largest ``place`` with ``comb(place, bar) <= rank``."""
    if rank == 0:
        return bar - 1
    # The geometric mean of place, place - 1, ... lies between the smallest factor
    # and the arithmetic mean, which leaves only a few places to try.
    mean = math.exp((math.log(rank) + math.lgamma(bar + 1)) / bar)
    low = int(mean * (1 - 1e-12) + (bar - 1) / 2)
    if math.comb(low + 1, bar) > rank:
        return low
    places = range(low + 1, int(mean * (1 + 1e-12)) + bar + 1)
    return low + bisect_right(places, rank, key=lambda place: math.comb(place, bar))
