"""Each table code writes exactly the bits that it is priced at."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sklearn_compmodel.coding import marginal_bits
from sklearn_compmodel.coding.battery import CODES, MAX_BASE, price_tables
from sklearn_compmodel.coding.bitstream import BitReader, BitWriter
from sklearn_compmodel.coding.table_codes import MAX_ORDERED_CELLS, MAX_RANKED_CELLS
from tests.coding.examples import cells, paper_table, quick, random_cells

PAPER = {"n_variables": 24, "n_records": 1207}


def written_bits(name, table, full_base):
    """Write a table, check that it reads back, and return the length."""
    writer = BitWriter()
    CODES[name].write(writer, table, full_base)
    reader = BitReader(writer.to_bytes())
    np.testing.assert_array_equal(
        CODES[name].read(reader, len(table), full_base), table
    )
    assert reader.position == len(writer)
    return len(writer)


def priced_bits(name, table, full_base):
    # The one variable takes two fields of one bit.
    return marginal_bits(table, n_variables=1, n_records=full_base, code=name) - 2


def admissible(table):
    return [name for name in CODES if name != "rank" or len(table) <= MAX_RANKED_CELLS]


def test_papers_table_takes_1426_bits():
    table = paper_table()
    assert marginal_bits(table, **PAPER, code="huffman_lexicographic") == 1426
    assert written_bits("huffman_lexicographic", table.ravel(), 1207) == 1426 - 30


def test_simple_codes_match_their_formulas():
    table = np.array([[700, 3, 0], [1, 480, 23]])
    assert marginal_bits(table, **PAPER, code="fixed_width") == 15 + 4 + 6 * 10
    rank = math.ceil(math.log2(math.comb(1207 + 5, 5)))
    assert marginal_bits(table, **PAPER, code="rank") == 15 + 1 + rank


@pytest.mark.parametrize("name", CODES)
@quick
@given(data=st.data(), headroom=st.sampled_from([0, 0, 1, 1000, MAX_BASE]))
def test_price_is_the_written_length(name, data, headroom):
    n_cells = data.draw(st.integers(1, MAX_RANKED_CELLS if name == "rank" else 300))
    table = data.draw(cells(n_cells))
    full_base = min(int(table.sum()) + headroom, MAX_BASE)
    assert priced_bits(name, table, full_base) == written_bits(name, table, full_base)


@pytest.mark.parametrize("n_cells", [MAX_ORDERED_CELLS, MAX_ORDERED_CELLS + 1, 30_000])
@pytest.mark.parametrize(("base", "spread"), [(1, 1), (200, 0.1), (10**7, 0.05)])
def test_price_is_the_written_length_for_large_tables(n_cells, base, spread):
    table = random_cells(n_cells, base, spread)
    for name in admissible(table):
        assert priced_bits(name, table, base) == written_bits(name, table, base)


@quick
@given(st.lists(st.integers(1, 150).flatmap(cells), min_size=1, max_size=4))
def test_batch_takes_the_shortest_written_code_of_each_table(tables):
    full_base = max(int(table.sum()) for table in tables)
    for table, bits in zip(tables, price_tables(tables, full_base)[0], strict=True):
        lengths = {n: written_bits(n, table, full_base) for n in admissible(table)}
        assert priced_bits("shortest", table, full_base) == min(lengths.values())
        assert bits == min(list(CODES).index(n) + 1 + b for n, b in lengths.items())


@pytest.mark.parametrize(
    ("name", "table"),
    [
        ("rank", [300, 500, 407]),
        ("magnitude", [1100, 100, 1, 1, 5] + [0] * 40),
        ("fixed_width", [3, 2, 1, 0] * 8),
        ("huffman_lexicographic", [0, 21] * 40),
    ],
)
def test_every_code_is_the_best_for_some_table(name, table):
    _, chosen = price_tables([np.array(table)], 1207)
    assert list(CODES)[chosen[0]] == name


@pytest.mark.parametrize("base", [200, 16_000, 10**7])
def test_sparse_skewed_tables_cost_far_less_than_their_rank(base):
    table = random_cells(512, base, 0.02)
    rank = math.log2(math.comb(base + 511, 511))
    assert priced_bits("shortest", table, base) < 0.5 * rank


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.uint64])
def test_price_does_not_depend_on_the_integer_type(dtype):
    table = paper_table()
    assert marginal_bits(table.astype(dtype), **PAPER) == marginal_bits(table, **PAPER)


@pytest.mark.parametrize(
    ("table", "changes", "message"),
    [
        ([], {}, "numerators must have"),
        ([0.5, 0.5], {}, "numerators must be integers"),
        ([3, -1], {}, "numerators must be integers"),
        ([0, 0], {}, "numerators must sum"),
        ([2**61] * 8 + [1], {}, "numerators must sum"),
        ([1207, 1], {}, "n_records must be an integer from 1208"),
        ([1, 1], {"n_records": 2.5}, "n_records"),
        ([[1]], {"n_variables": 1}, "n_variables must be an integer from 2"),
        ([1], {"code": "zip"}, "code must be one of"),
        ([1] * 65, {"code": "rank"}, "at most 64 cells"),
    ],
)
def test_bad_arguments_are_named(table, changes, message):
    with pytest.raises(ValueError, match=message):
        marginal_bits(table, **PAPER | changes)
