"""The codes for one table of numerators.

Writer and reader both know the number of cells and `full_base`, which no table's sum
exceeds. Each code has three methods:

``bits(census, full_base, ceiling)``
    The exact length for each table. Where that is `ceiling` or more, any number that
    is too will do.
``write(writer, cells, full_base)`` and ``read(reader, n_cells, full_base)``
    The encoder and decoder of a flat table.
"""

from collections import Counter

import numpy as np

from .bitstream import BitReader, BitWriter, Integers, bit_lengths, choice_bits, expect
from .census import Census
from .huffman import (
    MAX_WORD_BITS,
    canonical_words,
    fit_code,
    huffman_code,
    read_symbols,
    write_symbols,
)
from .ranking import (
    ordering_bits,
    read_ordering,
    read_split,
    split_bits,
    write_ordering,
    write_split,
)
from .subsets import read_subset, subset_bits, write_subset

INADMISSIBLE = 2**62
MAX_RANKED_CELLS = 64
MAX_ORDERED_CELLS = 4096


def exact_sum(cells: Integers) -> int:
    """Sum non-negative cells without the risk of overflow."""
    return (int((cells >> 32).sum()) << 32) + int((cells & 0xFFFFFFFF).sum())


def _width_bits(full_base: int) -> int:
    return choice_bits(full_base.bit_length())


def _write_width(writer: BitWriter, value: int, full_base: int) -> int:
    """Write and return the bit length of a value from 1 to `full_base`."""
    writer.choice(value.bit_length() - 1, full_base.bit_length())
    return value.bit_length()


def _read_width(reader: BitReader, full_base: int) -> int:
    return reader.choice(full_base.bit_length()) + 1


class Rank:
    """The base, then the table's rank among all tables that sum to it."""

    def bits(self, census: Census, full_base: int, ceiling: Integers) -> Integers:
        admissible = census.n_cells <= MAX_RANKED_CELLS
        own_base = _width_bits(full_base) + census.base_widths - 1
        rank = split_bits(census.bases, np.where(admissible, census.n_cells, 2))
        bits = 1 + own_base * (census.bases != full_base) + rank
        return np.where(admissible, bits, INADMISSIBLE)

    def write(self, writer: BitWriter, cells: Integers, full_base: int) -> None:
        base = int(cells.sum())
        writer.field(base == full_base, 1)
        if base != full_base:
            width = _write_width(writer, base, full_base) - 1
            writer.field(base - (1 << width), width)
        write_split(writer, cells.tolist())

    def read(self, reader: BitReader, n_cells: int, full_base: int) -> Integers:
        expect(n_cells <= MAX_RANKED_CELLS, "a ranked table is too large")
        base = full_base
        if not reader.field(1):
            width = _read_width(reader, full_base) - 1
            base = 1 << width | reader.field(width)
        return np.array(read_split(reader, base, n_cells), np.int64)


class Magnitude:
    """Each cell's bit length, then its bits below the leading one.

    The lengths are written as their histogram and their order, so they cost about
    their entropy. That suits skewed tables, and a zero can cost far less than a bit.
    A table that sums to `full_base` omits the low bits of its first longest cell.
    """

    def bits(self, census: Census, full_base: int, ceiling: Integers) -> Integers:
        counts = census.magnitudes
        is_small = census.n_cells <= MAX_ORDERED_CELLS
        order = ordering_bits(counts * is_small)
        for table in (~is_small).nonzero()[0]:
            left = counts[::-1, table].cumsum()[::-1].tolist()
            order[table] = sum(map(subset_bits, left, counts[:, table].tolist()))
        histogram = split_bits(census.n_cells - 1, census.widths + 1)
        low_bits = np.arange(len(counts) - 1) @ counts[1:]
        omitted = (census.widths - 1) * (census.bases == full_base)
        return 1 + _width_bits(full_base) + histogram + order + low_bits - omitted

    def write(self, writer: BitWriter, cells: Integers, full_base: int) -> None:
        is_full = int(cells.sum()) == full_base
        writer.field(is_full, 1)
        _write_width(writer, int(cells.max()), full_base)
        lengths = bit_lengths(cells)
        counts = np.bincount(lengths).tolist()
        write_split(writer, [*counts[:-1], counts[-1] - 1])
        if len(cells) <= MAX_ORDERED_CELLS:
            write_ordering(writer, lengths.tolist(), counts)
        else:
            left = lengths.astype(np.int8)
            for length in np.flatnonzero(counts).tolist():
                write_subset(writer, left == length)
                left = left[left != length]
        writer.planes(cells, self._low_widths(lengths, is_full))

    def read(self, reader: BitReader, n_cells: int, full_base: int) -> Integers:
        is_full = bool(reader.field(1))
        counts = read_split(reader, n_cells - 1, _read_width(reader, full_base) + 1)
        counts[-1] += 1
        if n_cells <= MAX_ORDERED_CELLS:
            lengths = np.array(read_ordering(reader, counts), np.int64)
        else:
            lengths, left = np.empty(n_cells, np.int64), np.arange(n_cells)
            for length in np.flatnonzero(counts).tolist():
                has_length = read_subset(reader, len(left), counts[length])
                lengths[left[has_length]] = length
                left = left[~has_length]
        cells = reader.planes(n_cells, self._low_widths(lengths, is_full))
        cells |= 1 << lengths >> 1
        if is_full:
            omitted = full_base - exact_sum(cells)
            longest = lengths.argmax()
            expect(0 <= omitted < int(cells[longest]), "a table misses its base")
            cells[longest] += omitted
        return cells

    @staticmethod
    def _low_widths(lengths: Integers, is_full: bool) -> Integers:
        widths = np.maximum(lengths - 1, 0)
        if is_full:
            widths[lengths.argmax()] = 0
        return widths


class FixedWidth:
    """Every cell in as many bits as the largest needs."""

    def bits(self, census: Census, full_base: int, ceiling: Integers) -> Integers:
        return _width_bits(full_base) + census.n_cells * census.widths

    def write(self, writer: BitWriter, cells: Integers, full_base: int) -> None:
        writer.planes(cells, _write_width(writer, int(cells.max()), full_base))

    def read(self, reader: BitReader, n_cells: int, full_base: int) -> Integers:
        return reader.planes(n_cells, _read_width(reader, full_base))


class HuffmanLexicographic:
    """The paper's code: a Huffman code over the distinct numerators, and its table.

    The largest numerator comes first and sets the width of the other fields: the
    longest word's length, then each entry's numerator and length, before its word.
    """

    def bits(self, census: Census, full_base: int, ceiling: Integers) -> Integers:
        n_cells, n_distinct = census.n_cells, census.n_distinct
        fields = full_base.bit_length() + (2 * n_distinct + 1) * census.widths
        # No prefix code beats the entropy, on the cells or on its own list of words.
        spread = census.frequencies * np.log2(census.frequencies)
        entropy = n_cells * np.log2(n_cells) - np.add.reduceat(spread, census.firsts)
        bound = fields + entropy + n_distinct * np.log2(n_distinct)
        bits = ceiling.copy()
        for table in (bound < ceiling).nonzero()[0].tolist():
            frequencies = census.frequencies[census.firsts[table] :][
                : n_distinct[table]
            ]
            shape, message = huffman_code(Counter(frequencies.tolist()).items())
            words = sum(length * n_words for length, n_words in enumerate(shape))
            bits[table] = fields[table] + words + message
        return bits

    def write(self, writer: BitWriter, cells: Integers, full_base: int) -> None:
        values, symbols, shape = fit_code(cells)
        largest = int(values.max())
        width = largest.bit_length()
        writer.field(largest, full_base.bit_length())
        writer.field(len(shape) - 1, width)
        entries = np.column_stack([values, *canonical_words(shape)])
        for value, word, length in entries.tolist():
            writer.field(value, width)
            writer.field(length, width)
            writer.field(word, length)
        write_symbols(writer, symbols, shape)

    def read(self, reader: BitReader, n_cells: int, full_base: int) -> Integers:
        width = reader.field(full_base.bit_length()).bit_length()
        longest = reader.field(width)
        expect(longest <= MAX_WORD_BITS, "a code word is too long")
        values, shape = [], [0] * (longest + 1)
        kraft_sum = shortest = 0
        # The entries end when their words leave no room for another.
        while kraft_sum < 1 << longest:
            values.append(reader.field(width))
            length = reader.field(width)
            expect(shortest <= length <= longest, "code words are out of order")
            word = kraft_sum >> (longest - length)
            expect(reader.field(length) == word, "a code word is not canonical")
            kraft_sum += 1 << (longest - length)
            shape[length] += 1
            shortest = length
        return np.array(values, np.int64)[read_symbols(reader, n_cells, shape)]
