"""Stored marginals: their form, their rounding and their smoothing."""

from .marginal import MAX_TABLE_CELLS, SMOOTHING_LEVELS, Marginal
from .smoothing import smoothed_tables

__all__ = ["MAX_TABLE_CELLS", "SMOOTHING_LEVELS", "Marginal", "smoothed_tables"]
