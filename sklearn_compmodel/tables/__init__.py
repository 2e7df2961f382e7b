"""Stored marginals: their form, their rounding and the probabilities that they mean."""

from .marginal import MAX_TABLE_CELLS, SMOOTHING_LEVELS, Marginal, round_to_base
from .smoothing import child_tables, newcomers, smoothed_tables

__all__ = [
    "MAX_TABLE_CELLS",
    "SMOOTHING_LEVELS",
    "Marginal",
    "child_tables",
    "newcomers",
    "round_to_base",
    "smoothed_tables",
]
