import numpy as np
import pytest

from sklearn_compmodel.rows import Block
from sklearn_compmodel.rows.sample import merge_samples, sample_blocks

SIZES = (10,) * 6


def sample_of(*parts, n_records=2000):
    blocks = [Block(codes, np.ones(len(codes), np.int64), SIZES) for codes in parts]
    return sample_blocks(blocks, 1, n_records)


@pytest.fixture
def codes():
    codes = np.random.default_rng(0).integers(10, size=(30_000, 6), dtype=np.int8)
    codes[::10] = 0
    return codes


def test_the_arrangement_of_the_rows_changes_nothing(codes):
    whole, is_low = sample_of(codes), codes[:, 2] < 3
    np.testing.assert_equal(sample_of(codes[:99:-1], codes[:100]), whole)
    parts = sample_of(codes[is_low]), sample_of(codes[~is_low])
    np.testing.assert_equal(merge_samples(parts, 2000), whole)
    np.testing.assert_equal(whole.first(500), sample_of(codes, n_records=500))


def test_dealing_a_long_table_into_hands_changes_nothing(codes, monkeypatch):
    whole = sample_of(codes)
    monkeypatch.setattr("sklearn_compmodel.rows.sample._ROWS_AT_ONCE", 7000)
    np.testing.assert_equal(sample_of(codes[:9000], codes[9000:]), whole)


def test_a_heavy_record_keeps_its_share(codes):
    sample = sample_of(codes)
    heavy = sample.weights.argmax()
    assert not sample.codes[heavy].any()
    assert sample.weights[heavy] / sample.weights.sum() == pytest.approx(0.1, abs=0.01)
    assert np.median(sample.weights) == 1


def test_few_records_are_all_kept(codes):
    sample = sample_of(codes[:50])
    assert sorted(sample.weights) == [1] * 45 + [5]
