"""Stored marginals: their form, their rounding and their smoothing."""

from .conditionals import Conditional, extend_conditionals, smooth_conditionals
from .levels import DEFAULT_STRENGTH
from .marginal import MAX_TABLE_CELLS, SMOOTHING_LEVELS, Marginal
from .rounding import round_to_base
from .smoothing import (
    EXPONENTS,
    child_tables,
    nearest_exponent,
    newcomers,
    smoothed_tables,
    without_parent,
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
    "nearest_exponent",
    "newcomers",
    "round_to_base",
    "smooth_conditionals",
    "smoothed_tables",
    "without_parent",
]
