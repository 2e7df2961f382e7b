"""scikit-learn's own checks, with no exceptions, in every mode."""

import pytest
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)
from sklearn.utils.metaestimators import available_if

from sklearn_compmodel import CompositionalModelEstimator, CompositionalRegressor

pytestmark = pytest.mark.filterwarnings("ignore::sklearn_compmodel.BudgetWarning")


class DensityEstimator(CompositionalModelEstimator):
    """The checks always pass y. This drops it, and has a density model's tags."""

    def fit(self, X, y=None, sample_weight=None):
        return super().fit(X, None, sample_weight)

    def partial_fit(self, X, y=None, sample_weight=None):
        return super().partial_fit(X, sample_weight=sample_weight)

    def score(self, X, y=None, sample_weight=None):
        return super().score(X, None, sample_weight)

    predict = predict_proba = predict_log_proba = available_if(lambda _: False)(
        CompositionalModelEstimator.predict
    )

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.classifier_tags = "density_estimator", None
        return tags


ESTIMATORS = [
    CompositionalModelEstimator(),
    DensityEstimator(),
    CompositionalRegressor(),
]


@parametrize_with_checks(ESTIMATORS)
def test_estimator_check(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_column_names_are_checked(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)
