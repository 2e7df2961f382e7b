import numpy as np
import pytest

from sklearn_compmodel.rows import LocalRows
from sklearn_compmodel.rows.sample import merge_samples

SIZES = (10,) * 6


def sample_of(*parts, n_records=2000):
    return LocalRows(np.concatenate(parts), SIZES).sample(n_records)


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


def test_a_heavy_record_keeps_its_share(codes):
    sample = sample_of(codes)
    heavy = sample.weights.argmax()
    assert not sample.codes[heavy].any()
    assert sample.weights[heavy] / sample.weights.sum() == pytest.approx(0.1, abs=0.01)
    assert np.median(sample.weights) == 1


def test_few_records_are_all_kept(codes):
    sample = sample_of(codes[:50])
    assert sorted(sample.weights) == [1] * 45 + [5]
