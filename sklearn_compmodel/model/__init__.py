"""Distributions, their composition, and inference on the result."""

from .algebra import anticipate, compose, product
from .composed import ComposedModel
from .composition import CompositionalModel
from .distribution import Distribution
from .raking import rake

__all__ = [
    "ComposedModel",
    "CompositionalModel",
    "Distribution",
    "anticipate",
    "compose",
    "product",
    "rake",
]
