"""The data codes keep the rows in order, in exactly the bits that are charged."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sklearn_compmodel.coding import data, data_bits
from sklearn_compmodel.coding.bitstream import BitReader, BitWriter
from tests.coding.examples import PAPER_SIZES, quick


def written_bits(records, sizes):
    """Return the lengths of the direct and the Huffman code, having read both back."""
    lengths = []
    for write, read in [
        (data.write_direct, data.read_direct),
        (data.write_huffman, data.read_huffman),
    ]:
        writer = BitWriter()
        write(writer, records, sizes)
        reader = BitReader(writer.to_bytes())
        np.testing.assert_array_equal(read(reader, len(records), sizes), records)
        assert reader.position == len(writer)
        lengths.append(len(writer))
    return lengths


def multiplicities(records):
    _, counts = np.unique(records, axis=0, return_counts=True)
    return np.unique(counts, return_counts=True)


def test_papers_survey_takes_43452_bits():
    records = np.random.default_rng(0).integers(PAPER_SIZES, size=(1199, 24))
    records = np.vstack([records, records[:8]])
    direct, huffman = written_bits(records, PAPER_SIZES)
    assert math.prod(PAPER_SIZES) == 41_278_242_816
    assert (
        data_bits(PAPER_SIZES, *multiplicities(records)) == direct == 43_452 < huffman
    )


@quick
@given(
    sizes=st.lists(st.integers(1, 100), min_size=1, max_size=20),
    n_rows=st.integers(1, 300),
    n_kinds=st.integers(1, 60),
    seed=st.integers(0, 1000),
)
def test_price_is_the_written_length(sizes, n_rows, n_kinds, seed):
    rng = np.random.default_rng(seed)
    kinds = rng.integers(sizes, size=(n_kinds, len(sizes)), dtype=np.int8)
    records = rng.choice(kinds, n_rows, p=rng.dirichlet(np.full(n_kinds, 0.3)))
    direct, huffman = written_bits(records, sizes)
    times, n_records_with = multiplicities(records)
    groups = list(zip(times.tolist(), n_records_with.tolist(), strict=True))
    assert data.direct_bits(sizes, n_rows) == direct
    assert data.huffman_bits(sizes, groups) == huffman
    assert data_bits(sizes, times, n_records_with) == min(direct, huffman)


def test_huge_counts_are_neither_expanded_nor_overflowed():
    # 2**40 equally common records of 100 bits have words of 40 bits, and level i of
    # the code's shape takes i + 1 bits.
    expected = 2**40 * 2**50 * 40 + 2**40 * 100 + sum(range(1, 42))
    assert data_bits(np.full(100, 2), [2**50], [2**40]) == expected


def test_data_without_information_cost_nothing():
    assert data_bits([1, 1], [5], [1]) == data_bits([2, 3], [], []) == 0


def test_counts_may_have_any_integer_type():
    times, n_records = np.array([1, 200], np.uint64), np.array([3, 2], np.int8)
    assert data_bits([9, 9], times, n_records) == data_bits([9, 9], [1, 200], [3, 2])


@pytest.mark.parametrize("counts", [([1.5], [1]), ([-1], [1]), ([1, 2], [1]), (1, 1)])
def test_bad_counts_are_named(counts):
    with pytest.raises(ValueError, match="multiplicities"):
        data_bits([2], *counts)
