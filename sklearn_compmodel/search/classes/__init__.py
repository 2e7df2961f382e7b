"""The search with a target, which is judged by how well it predicts the class."""

from .growing import plan_classifier
from .refining import refine
from .sums import tuning_rows

__all__ = ["plan_classifier", "refine", "tuning_rows"]
