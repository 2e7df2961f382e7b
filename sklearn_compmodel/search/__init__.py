"""Learn a cover, its precision and its smoothing within the bit budget."""

from .budget import Step
from .learning import Learned, learn, refit
from .settings import Settings

__all__ = ["Learned", "Settings", "Step", "learn", "refit"]
