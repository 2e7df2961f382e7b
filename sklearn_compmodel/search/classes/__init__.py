"""The search with a target, which is judged by how well it predicts the class."""

from .growing import plan_classifier
from .refining import Refinement, refine, refined
from .sums import tuning_rows

__all__ = ["Refinement", "plan_classifier", "refine", "refined", "tuning_rows"]
