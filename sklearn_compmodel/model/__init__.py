"""Distributions, their composition, and exact inference on the result."""

from .algebra import anticipate, compose, product
from .composition import CompositionalModel
from .distribution import Distribution

__all__ = ["CompositionalModel", "Distribution", "anticipate", "compose", "product"]
