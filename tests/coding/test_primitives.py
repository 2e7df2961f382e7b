"""Fields, ranks, subsets and Huffman's algorithm, against brute force."""

import itertools
import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sklearn_compmodel.coding import ranking, subsets
from sklearn_compmodel.coding.bitstream import BitReader, BitWriter, bit_lengths
from sklearn_compmodel.coding.huffman import canonical_words, huffman_code
from tests.coding.examples import PAPER_ROWS, optimal_message_bits, quick


def written(write, *args):
    writer = BitWriter()
    write(writer, *args)
    return len(writer), BitReader(writer.to_bytes())


def test_bit_lengths_are_exact_where_floats_are_not():
    values = [2**power + step for power in range(63) for step in (-1, 0, 1)]
    assert bit_lengths(np.array(values)).tolist() == [v.bit_length() for v in values]


def test_planes_interleave_the_values():
    writer = BitWriter()
    writer.planes(np.array([0b101, 0b1, 0b0, 0b01]), np.array([3, 0, 1, 2]))
    assert writer.to_bytes() == bytes([0b100_01_1_00])


@pytest.mark.parametrize(("total", "n_parts"), [(0, 3), (5, 1), (7, 2), (6, 4), (3, 6)])
def test_splits_take_every_rank_once(total, n_parts):
    candidates = itertools.product(range(total + 1), repeat=n_parts)
    splits = [list(parts) for parts in candidates if sum(parts) == total]
    ranks = []
    for parts in splits:
        n_bits, reader = written(ranking.write_split, parts)
        assert n_bits == math.ceil(math.log2(len(splits)))
        ranks.append(reader.field(n_bits))
        reader.position = 0
        assert ranking.read_split(reader, total, n_parts) == parts
    assert sorted(ranks) == list(range(len(splits)))


def test_orderings_are_ranked_lexicographically():
    orderings = sorted(set(itertools.permutations([0, 0, 0, 2, 3, 3])))
    for rank, symbols in enumerate(orderings):
        n_bits, reader = written(ranking.write_ordering, list(symbols), [3, 0, 1, 2])
        assert (n_bits, reader.field(n_bits)) == (6, rank)
        reader.position = 0
        assert ranking.read_ordering(reader, [3, 0, 1, 2]) == list(symbols)


def test_split_bits_are_exact_around_powers_of_two_and_at_huge_totals():
    totals = [2**power + step for power in range(1, 62) for step in (-2, -1, 0, 1)]
    cases = list(itertools.product([*totals, *range(200)], [1, 2, 3, 7, 64]))
    expected = [
        (math.comb(total + n - 1, n - 1) - 1).bit_length() for total, n in cases
    ]
    assert ranking.split_bits(*np.transpose(cases)).tolist() == expected


@pytest.mark.parametrize("n_elements", [1, 2, 9, 64, 257])
def test_subsets_of_every_size_round_trip(n_elements):
    order = np.random.default_rng(0).permutation(n_elements)
    for n_members in range(n_elements + 1):
        n_bits, reader = written(subsets.write_subset, order < n_members)
        assert n_bits == subsets.subset_bits(n_elements, n_members)
        least = math.log2(math.comb(n_elements, n_members))
        assert least <= n_bits + 1e-9 <= 1.3 * least + 3
        mask = subsets.read_subset(reader, n_elements, n_members)
        np.testing.assert_array_equal(mask, order < n_members)


def test_huffman_code_has_the_lengths_of_the_papers_table():
    shape, message_bits = huffman_code(Counter(n for _, n, _ in PAPER_ROWS).items())
    _, lengths = canonical_words(shape)
    assert lengths.tolist() == [length for _, _, length in PAPER_ROWS]
    assert (message_bits, lengths.sum()) == (856, 175)


@quick
@given(st.lists(st.tuples(st.integers(1, 40), st.integers(1, 9)), min_size=1))
def test_grouped_huffman_code_is_optimal_and_prefix_free(groups):
    frequencies = sorted((f for f, n in groups for _ in range(n)), reverse=True)
    shape, message_bits = huffman_code(groups)
    words, lengths = canonical_words(shape)
    assert message_bits == optimal_message_bits(frequencies) == lengths @ frequencies
    texts = sorted(bin(1 << n | w)[3:] for w, n in zip(words, lengths, strict=True))
    assert not any(b.startswith(a) for a, b in itertools.pairwise(texts))
