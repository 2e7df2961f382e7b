"""The underfit theory, on probability vectors and counts."""

from .aggression import check_aggression
from .estimate import underfit_estimate
from .score import overfit, predictiveness, predictiveness_profile, underfit_score
from .significance import information, p_value

__all__ = [
    "check_aggression",
    "information",
    "overfit",
    "p_value",
    "predictiveness",
    "predictiveness_profile",
    "underfit_estimate",
    "underfit_score",
]
