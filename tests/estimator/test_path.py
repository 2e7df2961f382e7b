import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sklearn_compmodel import CompositionalModelEstimator, budget_path
from sklearn_compmodel.datasets import make_video_survey
from tests.estimator.samples import survey

SPLIT = [(np.arange(400), np.arange(400, 600))]


def test_each_point_is_the_fit_of_its_base_and_ratio():
    X, _ = survey()
    weights = np.arange(600) % 3 + 1
    template = CompositionalModelEstimator()
    path = budget_path(
        template,
        X,
        ratios=[1, 0.03, 0.1],
        bases=[30, "auto"],
        cv=SPLIT,
        sample_weight=weights,
    )
    assert not hasattr(template, "model_")
    for i, j in np.ndindex(2, 3):
        estimator = CompositionalModelEstimator(
            base=path.bases[i], max_bits_ratio=path.ratios[j]
        ).fit(X[:400], sample_weight=weights[:400])
        fit = estimator.score_samples(X)
        assert path.model_bits[i, j] == estimator.model_bits_
        assert path.data_bits == estimator.data_bits_
        assert_allclose(
            [path.train_log_likelihood[i, j], path.test_log_likelihood[i, j]],
            [np.average(fit[rows], weights=weights[rows]) for rows in SPLIT[0]],
        )


@pytest.mark.filterwarnings("error")
def test_with_y_the_path_starts_at_chance_without_a_warning():
    path = budget_path(CompositionalModelEstimator(), *survey(), ratios=[1e-4, 1])
    empty, whole = path.test_log_likelihood[0]
    assert path.model_bits[0, 0] == 0
    assert empty == pytest.approx(-np.log(3))
    assert whole > empty + 0.05


def test_the_budget_limits_the_overfit_of_the_papers_criterion():
    X = make_video_survey(600, random_state=0)[:, :12]
    paper = CompositionalModelEstimator(
        criterion="interdependence", max_marginal_size=7
    )
    path = budget_path(paper, X, ratios=[0.25, np.inf], cv=SPLIT)
    default = budget_path(CompositionalModelEstimator(), X, ratios=[1], cv=SPLIT)
    bounded, unbounded = path.test_log_likelihood[0]
    assert path.train_log_likelihood[0, 1] > path.train_log_likelihood[0, 0]
    assert unbounded < bounded < default.test_log_likelihood[0, 0]


def test_a_bad_ratio_is_named():
    with pytest.raises(ValueError, match="max_bits_ratio"):
        budget_path(CompositionalModelEstimator(), *survey(), ratios=[-1])


def test_a_pipeline_has_the_path_of_its_last_step():
    X, _ = survey()
    options = {"ratios": [0.1, 1], "cv": SPLIT, "sample_weight": np.arange(600) % 3}
    expected = budget_path(
        CompositionalModelEstimator(base=30), X[["V1", "T1"]], **options
    )
    select = FunctionTransformer(lambda table: table[["V1", "T1"]])
    with config_context(enable_metadata_routing=True):
        last = CompositionalModelEstimator(base=30).set_fit_request(sample_weight=True)
        path = budget_path(make_pipeline(select, last), X, **options)
    np.testing.assert_equal(vars(path), vars(expected))
    with pytest.raises(TypeError, match="Pipeline that ends in one; got FunctionT"):
        budget_path(make_pipeline(select), X)
