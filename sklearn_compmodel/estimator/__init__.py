"""The scikit-learn face of the library."""

from .checking import CrossTab, FitCheck
from .estimator import CompositionalModelEstimator
from .explanation import Explanation
from .imputer import CompositionalImputer
from .outliers import CompositionalOutlierDetector
from .path import BudgetPath, budget_path
from .regressor import CompositionalRegressor
from .resampling import Bootstrap, bootstrap
from .scoring import log_likelihood_scorer, make_underfit_scorer

__all__ = [
    "Bootstrap",
    "BudgetPath",
    "CompositionalImputer",
    "CompositionalModelEstimator",
    "CompositionalOutlierDetector",
    "CompositionalRegressor",
    "CrossTab",
    "Explanation",
    "FitCheck",
    "bootstrap",
    "budget_path",
    "log_likelihood_scorer",
    "make_underfit_scorer",
]
