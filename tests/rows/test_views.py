import numpy as np
from numpy.testing import assert_array_equal

from sklearn_compmodel.rows import Counts, LocalRows, in_steps, thinned


def test_thinning_keeps_the_shares_and_treats_weights_as_repeats():
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 4, (20_000, 10), np.int8)
    codes[:2000] = 0  # Too few repeats for the rows to be merged when they are read.
    records, repeats = np.unique(codes, axis=0, return_counts=True)
    listed, weighted = (
        Counts.of(thinned(LocalRows(c, (4,) * 10, w), 8), [(0, 1)]).tables[0]
        for c, w in ((codes, None), (records, repeats))
    )
    assert_array_equal(listed, weighted)
    expected = np.full((4, 4), 18_000 / 16 / 8)
    expected[0, 0] += 2000 / 8
    assert (np.abs(listed - expected) < 4 * np.sqrt(expected)).all()


def test_rows_in_steps_count_as_the_sums_of_their_states():
    rng = np.random.default_rng(0)
    codes, weights = (
        rng.integers(0, (5, 3, 2), (400, 3), np.int8),
        rng.integers(9, 99, 400),
    )
    rows = LocalRows(codes, (5, 3, 2), weights, unit=50)
    coarse = in_steps(rows, [np.array([0, 0, 1, 1, 1]), np.arange(3)])
    fine, found = (Counts.of(each, [(0, 1)]) for each in (rows, coarse))
    assert (coarse.sizes, found.unit) == ((2, 3), 50)
    assert_array_equal(found.tables[0], np.add.reduceat(fine.tables[0], [0, 2]))
