"""`check_fit`: the model's two-way tables beside those of the data."""

from .comparing import check_fit
from .report import CrossTab, FitCheck

__all__ = ["CrossTab", "FitCheck", "check_fit"]
