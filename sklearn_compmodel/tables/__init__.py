"""Stored marginals: their form, their rounding and their smoothing."""

from .conditionals import Conditional, smooth_conditionals
from .marginal import MAX_TABLE_CELLS, SMOOTHING_LEVELS, Marginal
from .rounding import round_to_base
from .smoothing import child_tables, newcomers, smoothed_tables

__all__ = [
    "MAX_TABLE_CELLS",
    "SMOOTHING_LEVELS",
    "Conditional",
    "Marginal",
    "child_tables",
    "newcomers",
    "round_to_base",
    "smooth_conditionals",
    "smoothed_tables",
]
