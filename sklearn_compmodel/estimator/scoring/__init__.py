"""The estimator's score, and scorers for scikit-learn's model selection."""

from .scorers import log_likelihood_scorer, make_underfit_scorer
from .scores import score_estimator

__all__ = ["log_likelihood_scorer", "make_underfit_scorer", "score_estimator"]
