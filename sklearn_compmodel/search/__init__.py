"""Learn a cover, its precision and its smoothing within the bit budget."""

from .learning import Learned, learn, refit
from .ledger import Step
from .settings import Settings

__all__ = ["Learned", "Settings", "Step", "learn", "refit"]
