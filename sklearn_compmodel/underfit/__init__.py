"""The underfit theory, on probability vectors and counts."""

from .estimate import underfit_estimate
from .score import overfit, predictiveness, predictiveness_profile, underfit_score
from .significance import information, p_value

__all__ = [
    "information",
    "overfit",
    "p_value",
    "predictiveness",
    "predictiveness_profile",
    "underfit_estimate",
    "underfit_score",
]
