import numpy as np
from numpy.testing import assert_array_equal

from sklearn_compmodel.rows import Counts, LocalRows, in_steps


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
