"""The codes for the data. Both keep the order of the rows.

The direct code writes each record's number among all possible records. The Huffman
code lists the distinct records once, and then gives each row a word. The reader of
either knows the state counts and the number of rows.
"""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from .bitstream import BitReader, BitWriter, Integers, choice_bits, expect
from .huffman import MAX_WORD_BITS, fit_code, huffman_code, read_symbols, write_symbols


def _n_possible(sizes: Sequence[int]) -> int:
    return math.prod(int(size) ** n for size, n in Counter(sizes).items())


def direct_bits(sizes: Sequence[int], n_records: int) -> int:
    """Return the length of the direct code."""
    return n_records * choice_bits(_n_possible(sizes))


def huffman_bits(sizes: Sequence[int], groups: list[tuple[int, int]]) -> int:
    """Return the length of the Huffman code, from (multiplicity, records) pairs."""
    shape, bits = huffman_code(groups)
    level_size = 1
    for n_words in shape:
        bits += choice_bits(level_size + 1)
        level_size = 2 * (level_size - n_words)
    return bits + direct_bits(sizes, sum(shape))


def data_bits(
    sizes: Sequence[int], multiplicities: ArrayLike, n_records_with: ArrayLike
) -> int:
    """Return the bits of a data set in the shorter of the two codes.

    Parameters
    ----------
    sizes : sequence of int
        The number of symbols in each column.
    multiplicities, n_records_with : array-like of int
        ``n_records_with[i]`` distinct records occur ``multiplicities[i]`` times each.

    Examples
    --------
    The paper's survey has 1,191 records that occur once and 8 that occur twice.

    >>> data_bits([2] * 9 + [3] * 9 + [4] * 6, [1, 2], [1191, 8])
    43452
    """
    repeats, tallies = np.asarray(multiplicities), np.asarray(n_records_with)
    if repeats.shape != tallies.shape or not all(map(_are_counts, (repeats, tallies))):
        raise ValueError(
            "multiplicities and n_records_with must be equally long lists of "
            "non-negative integers."
        )
    pairs = zip(repeats.tolist(), tallies.tolist(), strict=True)
    groups = [(times, n) for times, n in pairs if times and n]
    if not groups:
        return 0
    n_records = sum(times * n for times, n in groups)
    return min(direct_bits(sizes, n_records), huffman_bits(sizes, groups))


def _are_counts(values: np.ndarray) -> bool:
    is_whole = values.dtype.kind in "iu" or values.size == 0
    return values.ndim == 1 and is_whole and values.min(initial=0) >= 0


def write_direct(writer: BitWriter, records: Integers, sizes: Sequence[int]) -> None:
    """Write rows of state positions in the direct code."""
    _write_numbers(writer, _number(records, sizes), sizes)


def read_direct(reader: BitReader, n_records: int, sizes: Sequence[int]) -> Integers:
    """Read rows in the direct code."""
    n_possible = _n_possible(sizes)
    numbers = np.array([reader.choice(n_possible) for _ in range(n_records)], object)
    records = np.empty((n_records, len(sizes)), np.int64)
    for column in reversed(range(len(sizes))):
        records[:, column] = numbers % int(sizes[column])
        numbers //= int(sizes[column])
    return records


def write_huffman(writer: BitWriter, records: Integers, sizes: Sequence[int]) -> None:
    """Write the code's shape, the distinct records, and a word for each row."""
    distinct, symbols, shape = fit_code(_number(records, sizes))
    level_size = 1
    for n_words in shape:
        writer.choice(n_words, level_size + 1)
        level_size = 2 * (level_size - n_words)
    _write_numbers(writer, distinct, sizes)
    write_symbols(writer, symbols, shape)


def read_huffman(reader: BitReader, n_records: int, sizes: Sequence[int]) -> Integers:
    """Read rows in the Huffman code."""
    shape: list[int] = []
    level_size = 1
    while level_size:
        expect(len(shape) <= MAX_WORD_BITS, "a code word is too long")
        expect(sum(shape) + level_size <= n_records, "there are more words than rows")
        shape.append(reader.choice(level_size + 1))
        level_size = 2 * (level_size - shape[-1])
    distinct = read_direct(reader, sum(shape), sizes)
    return distinct[read_symbols(reader, n_records, shape)]


def _number(records: Integers, sizes: Sequence[int]) -> np.ndarray:
    """Return each record's place in lexicographic order, as Python integers."""
    numbers = np.zeros(len(records), object)
    for column, size in zip(records.T, sizes, strict=True):
        numbers = numbers * int(size) + column.astype(object)
    return numbers


def _write_numbers(
    writer: BitWriter, numbers: np.ndarray, sizes: Sequence[int]
) -> None:
    n_possible = _n_possible(sizes)
    for number in numbers:
        writer.choice(number, n_possible)
