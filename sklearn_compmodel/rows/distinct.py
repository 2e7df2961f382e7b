"""Find the distinct records of a table of codes."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

_ODD_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_CACHED_ROWS = 2**16


def _digits(
    codes: NDArray[np.signedinteger], radices: Sequence[int]
) -> Iterator[tuple[NDArray[np.signedinteger], int]]:
    """Join neighbouring columns in 16 bits, where arithmetic is four times quicker."""
    digit, capacity = np.zeros(len(codes), np.int16), 1
    for column, radix in zip(codes.T, radices, strict=True):
        if capacity * radix >= 2**15:
            yield digit, capacity
            digit = column.astype(np.int16 if radix < 2**14 else np.int64)
            capacity = radix
        else:
            digit *= radix
            digit += column
            capacity *= radix
    yield digit, capacity


def _pack(
    codes: NDArray[np.signedinteger], radices: Sequence[int]
) -> list[NDArray[np.int64]]:
    """Write each row as a few mixed-radix integers."""
    words: list[NDArray[np.int64]] = []
    capacity = 2**63
    for column, radix in _digits(codes, radices):
        if capacity * radix >= 2**63:
            words.append(column.astype(np.int64))
            capacity = radix
        else:
            words[-1] *= radix
            words[-1] += column
            capacity *= radix
    return words


def _sorting_key(words: list[NDArray[np.int64]]) -> NDArray[np.uint64]:
    if len(words) == 1:
        return words[0].view(np.uint64)
    key = np.zeros(len(words[0]), dtype=np.uint64)
    for word in words:
        key += word.view(np.uint64)
        key *= _ODD_MULTIPLIER
        key ^= key >> np.uint64(29)
    return key


def _sorted_order(keys: NDArray[np.uint64]) -> NDArray[np.intp]:
    """Return an order that brings equal keys together."""
    signed, n_bits = keys.view(np.int64), len(keys).bit_length()
    if max(int(signed.max(initial=0)), -int(signed.min(initial=0))) >> (63 - n_bits):
        return np.argsort(keys)
    # With room for the row beside its key, a plain sort does it several times faster.
    tagged = signed << n_bits
    tagged |= np.arange(len(keys))
    tagged.sort()
    tagged &= (1 << n_bits) - 1
    return tagged


def record_keys(
    codes: NDArray[np.signedinteger], radices: Sequence[int]
) -> NDArray[np.uint64]:
    """Return 64 bits for each record: the record itself if it fits, or else a hash."""
    keys = np.empty(len(codes), np.uint64)
    for start in range(0, len(codes), _CACHED_ROWS):
        rows = slice(start, start + _CACHED_ROWS)
        keys[rows] = _sorting_key(_pack(codes[rows], radices))
    return keys


def distinct_records(
    codes: NDArray[np.signedinteger],
    radices: Sequence[int],
    weights: NDArray[np.int64] | None,
) -> tuple[NDArray[np.intp], NDArray[np.int64]]:
    """Return one row number for each distinct record, and the record's weight.

    `radices` counts the consecutive codes that each column may hold.
    """
    words = _pack(codes, radices)
    order = _sorted_order(_sorting_key(words))
    # The key only brings equal records together; the records themselves decide.
    is_first = np.zeros(len(order), dtype=bool)
    is_first[:1] = True
    while words:
        word = words.pop()[order]
        is_first[1:] |= word[1:] != word[:-1]
    del word
    starts = np.flatnonzero(is_first)
    if weights is None:
        return order[starts], np.diff(starts, append=len(order))
    return order[starts], np.add.reduceat(weights[order], starts)
