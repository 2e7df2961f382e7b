"""What a fitted model stores beside its tables, and the distribution that all give."""

from .contrasts import Contrasts
from .design import Design, Inputs
from .network import Network
from .stored import (
    MAX_DEGREE,
    NO_CONTRAST,
    Factor,
    Steps,
    Terms,
    coefficient_unit,
    sizes_in_steps,
)

__all__ = [
    "MAX_DEGREE",
    "NO_CONTRAST",
    "Contrasts",
    "Design",
    "Factor",
    "Inputs",
    "Network",
    "Steps",
    "Terms",
    "coefficient_unit",
    "sizes_in_steps",
]
