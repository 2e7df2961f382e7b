"""Compositional models of categorical tables for scikit-learn."""

from . import coding, datasets, plots, underfit
from .columns import MISSING, OTHER
from .domain import Domain, Variable
from .estimator import (
    Bootstrap,
    BudgetPath,
    CompositionalImputer,
    CompositionalModelEstimator,
    CompositionalOutlierDetector,
    CompositionalRegressor,
    CrossTab,
    Explanation,
    FitCheck,
    bootstrap,
    budget_path,
    log_likelihood_scorer,
    make_underfit_scorer,
)
from .exceptions import BudgetWarning, QueryTooCostlyError, UnacceptableModelError
from .model import (
    ComposedModel,
    CompositionalModel,
    Distribution,
    anticipate,
    compose,
    product,
    rake,
)

__version__ = "0.2.0"

__all__ = [
    "MISSING",
    "OTHER",
    "Bootstrap",
    "BudgetPath",
    "BudgetWarning",
    "ComposedModel",
    "CompositionalImputer",
    "CompositionalModel",
    "CompositionalModelEstimator",
    "CompositionalOutlierDetector",
    "CompositionalRegressor",
    "CrossTab",
    "Distribution",
    "Domain",
    "Explanation",
    "FitCheck",
    "QueryTooCostlyError",
    "UnacceptableModelError",
    "Variable",
    "anticipate",
    "bootstrap",
    "budget_path",
    "coding",
    "compose",
    "datasets",
    "log_likelihood_scorer",
    "make_underfit_scorer",
    "plots",
    "product",
    "rake",
    "underfit",
]
