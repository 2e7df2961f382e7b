from collections import Counter
from math import prod

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_compmodel import CompositionalModelEstimator
from sklearn_compmodel.datasets import make_video_survey


def test_the_survey_has_the_papers_shape_and_bits():
    X, truth = make_video_survey(return_model=True, random_state=0)
    assert X.shape == (1207, 24)
    assert Counter(truth.domain.sizes) == {2: 9, 3: 9, 4: 6}
    assert prod(truth.domain.sizes) == 41_278_242_816
    assert CompositionalModelEstimator().fit(X).data_bits_ == 43_452


def test_frame_and_array_hold_the_same_answers():
    frame = make_video_survey(50, as_frame=True, random_state=1)
    assert_array_equal(frame, make_video_survey(50, random_state=1))
    assert list(frame["V1"].cat.categories) == ["never", "sometimes", "often"]
    assert not frame.equals(make_video_survey(50, as_frame=True, random_state=2))


def test_answers_follow_the_true_model_and_a_fit_recovers_it():
    X, truth = make_video_survey(
        20_000, as_frame=True, return_model=True, random_state=0
    )
    for table in truth.distributions:
        counts = X.groupby(list(table.names), observed=False).size()
        assert_allclose(counts / len(X), table.probabilities.ravel(), atol=0.012)
    codes = np.column_stack([pd.Categorical(X[name]).codes for name in X])
    fitted = CompositionalModelEstimator().fit(X[:10_000])
    loss = truth.log_probability(codes[10_000:]) - fitted.score_samples(X[10_000:])
    assert 0 < loss.mean() < 0.1
    assert max(map(len, fitted.cover_)) >= 5


def test_a_bad_size_is_named():
    with pytest.raises(ValueError, match="n_samples"):
        make_video_survey(0)
