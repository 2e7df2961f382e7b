"""Add batches of rows to the counts of a fixed cover."""

from .stream import Moves, Stream, advanced, tallied, widened

__all__ = ["Moves", "Stream", "advanced", "tallied", "widened"]
