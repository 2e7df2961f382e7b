"""Stored marginals: their form, their rounding and their smoothing."""

from .conditionals import Conditional, extend_conditionals, smooth_conditionals
from .levels import DEFAULT_STRENGTH
from .marginal import MAX_TABLE_CELLS, SMOOTHING_LEVELS, Marginal
from .rounding import round_to_base
from .smoothing import (
    EXPONENTS,
    child_tables,
    newcomers,
    smoothed_tables,
)

__all__ = [
    "DEFAULT_STRENGTH",
    "EXPONENTS",
    "MAX_TABLE_CELLS",
    "SMOOTHING_LEVELS",
    "Conditional",
    "Marginal",
    "child_tables",
    "extend_conditionals",
    "newcomers",
    "round_to_base",
    "smooth_conditionals",
    "smoothed_tables",
]
