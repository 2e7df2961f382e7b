"""Distributions, their composition, and exact inference on the result."""

from .composition import CompositionalModel

__all__ = ["CompositionalModel"]
