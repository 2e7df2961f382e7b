"""Pictures of fitted estimators. Drawing needs the ``plot`` extra."""

from .bit_budget import BitBudgetDisplay
from .budget_path import BudgetPathDisplay
from .dependence_graph import DependenceGraphDisplay
from .effect import EffectDisplay
from .persegram import PersegramDisplay
from .underfit import UnderfitDisplay

__all__ = [
    "BitBudgetDisplay",
    "BudgetPathDisplay",
    "DependenceGraphDisplay",
    "EffectDisplay",
    "PersegramDisplay",
    "UnderfitDisplay",
]
