"""Learn a cover, its precision and its smoothing within the bit budget."""

from .budget import Step
from .learning import learn
from .settings import Settings
from .spending import Learned

__all__ = ["Learned", "Settings", "Step", "learn"]
