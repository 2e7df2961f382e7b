import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sklearn_compmodel.coding import data_bits
from sklearn_compmodel.search.streams import tally


@settings(max_examples=60)
@given(
    seed=st.integers(0, 2**16),
    n_columns=st.integers(1, 8),
    skew=st.floats(0.3, 0.95),
    capacity=st.sampled_from([2, 16, 64, 1000]),
)
def test_the_tally_is_bounded_and_never_overstates(seed, n_columns, skew, capacity):
    codes = (
        np.random.default_rng(seed).geometric(skew, (1000, n_columns)).clip(1, 4) - 2
    )
    records = tally.RecordTally.empty([3] * n_columns)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tally, "MAX_RECORDS", capacity)
        for batch in np.split(codes, 4):
            records = records.add(batch)
    repeats = np.unique(codes, axis=0, return_counts=True)[1]
    exact = data_bits([4] * n_columns, *np.unique(repeats, return_counts=True))
    bound = data_bits([4] * n_columns, *records.multiplicities())
    assert len(records.counts) <= capacity
    assert bound == exact if len(repeats) <= capacity else bound <= exact
