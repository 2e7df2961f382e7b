"""A model's stream is as long as its price, and its decoder trusts nothing."""

import contextlib
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sklearn_compmodel.coding import (
    decode_model,
    encode_model,
    header_bits,
    model_bits,
    stored_bits,
)
from sklearn_compmodel.coding.battery import CODES, price_tables
from sklearn_compmodel.coding.bitstream import BitWriter
from sklearn_compmodel.coding.models import write_model
from sklearn_compmodel.tables import MAX_TABLE_CELLS, SMOOTHING_LEVELS, Marginal
from tests.coding.examples import SIZES, marginals, quick, random_cells


def contents(model):
    return [(m.variables, m.smoothing, m.numerators.tolist()) for m in model]


def from_digits(digits):
    return np.packbits([int(digit) for digit in digits.replace(" ", "")]).tobytes()


@quick
@given(st.lists(marginals(), min_size=1, max_size=5))
def test_model_round_trips_in_exactly_its_bits(model):
    writer = BitWriter()
    write_model(writer, model, SIZES)
    assert len(writer) == model_bits(model, SIZES)
    data = encode_model(model, SIZES)
    assert len(data) == (len(writer) + 7) // 8
    assert contents(decode_model(data, SIZES)) == contents(model)

    full_base = max(m.base for m in model)
    alone = [stored_bits([m], SIZES, full_base)[0] for m in model]
    assert stored_bits(model, SIZES, full_base).tolist() == alone
    assert header_bits(len(model), SIZES, full_base) + sum(alone) == len(writer)


def test_stream_has_the_documented_layout():
    header = "100 111 000"  # one marginal; a largest base of 4 bits, 1000
    variables = "1 0 1"  # one variable, the second
    smoothing = "1 011 1001"  # as many levels as variables; level 9
    table = "1 1 010100"  # ranked; the largest base; C(5, 1) + C(6, 2) = 20 of 45
    data = from_digits(header + variables + smoothing + table)
    assert encode_model([Marginal((1,), np.array([5, 0, 3]), (9,))], (2, 3)) == data


def test_empty_model_costs_nothing():
    assert model_bits([], SIZES) == len(stored_bits([], SIZES, 5)) == 0
    assert encode_model([], SIZES) == b""
    assert decode_model(b"", SIZES) == ()


def test_views_and_numpy_integers_are_written_as_they_read():
    table = np.arange(6, dtype=np.int32).reshape(2, 3).T
    model = [Marginal(tuple(np.array([1, 0])), table, tuple(np.uint8([3, 15])))]
    sizes = np.array(SIZES, np.int8)
    assert contents(decode_model(encode_model(model, sizes), sizes)) == contents(model)


def test_many_variables_of_a_wide_domain_round_trip():
    sizes, variables = [2] * 10_000, tuple(np.arange(9999, 0, -850))
    model = [Marginal(variables, random_cells(4096, 500, 0.1).reshape([2] * 12))]
    assert contents(decode_model(encode_model(model, sizes), sizes)) == contents(model)


def test_largest_table_pays_for_its_memory():
    table = np.zeros(MAX_TABLE_CELLS, np.int64)
    table[[7, -1]] = 2**40, 3
    model, sizes = [Marginal((0,), table)], [MAX_TABLE_CELLS]
    data = encode_model(model, sizes)
    assert len(data) == (model_bits(model, sizes) + 7) // 8 > MAX_TABLE_CELLS / 512
    assert np.array_equal(decode_model(data, sizes)[0].numerators, table)


@pytest.mark.parametrize(
    ("marginal", "message"),
    [
        (Marginal((), np.array(1)), "distinct variables"),
        (Marginal((0, 0), np.ones((2, 2), int)), "distinct variables"),
        (Marginal((-1,), np.ones(2, int)), "distinct variables"),
        (Marginal((0, 1), np.ones((3, 2), int)), "shape"),
        (Marginal((0,), np.array([2, -1])), "numerators"),
        (Marginal((0,), np.zeros(2, int)), "numerators"),
        (Marginal((0,), np.ones(2, int), (SMOOTHING_LEVELS,)), "smoothing"),
    ],
)
def test_what_would_not_read_back_is_not_written(marginal, message):
    with pytest.raises(ValueError, match=message):
        encode_model([marginal], SIZES)


def test_base_above_the_full_base_has_no_price():
    with pytest.raises(ValueError, match="full_base=7"):
        stored_bits([Marginal((0,), np.array([4, 4]))], SIZES, 7)


FUZZ_SIZES = (3, 32, 80, 45, 5000)
EVERY_CODE = [
    Marginal((0,), np.array([300, 500, 407]), (1, 2)),
    Marginal((0,), np.array([1, 0, 5])),
    Marginal((1,), np.array([3, 2, 1, 0] * 8)),
    Marginal((2,), np.array([0, 21, 0, 42] * 20)),
    Marginal((3,), np.array([1100, 100, 1, 1, 5] + [0] * 40), (7,)),
    Marginal((4,), np.bincount([3, 3, 3, 900, 2500, 2500, 4999])),
]
FUZZ_MODELS = [
    EVERY_CODE[:2],
    EVERY_CODE[2:4],
    EVERY_CODE[4:5],
    EVERY_CODE[5:],
    [Marginal((0,), np.array([2**61, 1, 2**60]))],
]


def test_version_1_stream_of_every_code_still_reads():
    _, codes = price_tables([m.numerators for m in EVERY_CODE], 1260)
    assert len(set(codes)) == len(CODES)
    data = bytes.fromhex(
        "d71d909448c76b39c982285111ccccccccaaaaaaaa9041504002542aa0b55555555555"
        "55555555555555555559dbaaded7b0456c5e8a3d44c328437d64b392aee4000f32b0"
    )
    assert contents(decode_model(data, FUZZ_SIZES)) == contents(EVERY_CODE)


@pytest.mark.parametrize("model", FUZZ_MODELS)
def test_truncated_or_extended_stream_is_refused(model):
    data = encode_model(model, FUZZ_SIZES)
    for wrong in [data + b"\0", *(data[:length] for length in range(1, len(data)))]:
        with pytest.raises(ValueError, match="bit stream is invalid"):
            decode_model(wrong, FUZZ_SIZES)


@pytest.mark.parametrize("model", FUZZ_MODELS)
def test_altered_stream_is_refused_or_is_a_valid_model(model):
    rng = np.random.default_rng(0)
    bits = np.unpackbits(np.frombuffer(encode_model(model, FUZZ_SIZES), np.uint8))
    single = np.eye(len(bits), dtype=bool)
    several = rng.random((300, len(bits))) < rng.choice([0.02, 0.1, 0.5], (300, 1))
    refusals = []
    for flips in [*single, *several]:
        try:
            decoded = decode_model(np.packbits(bits ^ flips).tobytes(), FUZZ_SIZES)
        except ValueError as error:
            refusals.append(str(error))
        else:
            again = decode_model(encode_model(decoded, FUZZ_SIZES), FUZZ_SIZES)
            assert contents(again) == contents(decoded)
    assert {text.split(":")[0] for text in refusals} == {"The bit stream is invalid"}


@contextlib.contextmanager
def memory_below(n_bytes):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < n_bytes
    finally:
        tracemalloc.stop()


HUGE = "0" * 200 + "1" * 203
ONE_MARGINAL = "100 100"  # of base 1, among two variables


@pytest.mark.parametrize(
    ("digits", "fault"),
    [
        (HUGE + "100", "ends too early"),  # marginals
        ("100" + HUGE, "base is too large"),
        (ONE_MARGINAL + HUGE, "too many variables"),
        (ONE_MARGINAL + "1 0 0 1" + HUGE[:-3] + "0", "smoothing has no length"),
        (ONE_MARGINAL + "1 0 0 1" + HUGE, "ends too early"),  # smoothing levels
        (ONE_MARGINAL + "1 1 0 0 01", "a table has over"),
        (ONE_MARGINAL + "1 0 0 0 0001 1 0 1 0", "ends too early"),  # a constant table
    ],
)
def test_false_size_is_refused_before_any_allocation(digits, fault):
    data = from_digits(digits)
    with memory_below(100_000), pytest.raises(ValueError, match=fault):
        decode_model(data, (MAX_TABLE_CELLS, 2))
