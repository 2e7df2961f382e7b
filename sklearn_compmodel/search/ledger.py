"""Keep the bits of the model as it grows, and reject steps that reach the limit."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..coding import model_bits, stored_bits
from ..counting import Variables
from ..tables import Marginal, round_to_base
from .settings import Settings

Counts = NDArray[np.int64]


class Step(NamedTuple):
    """One entry of `history_`.

    Attributes
    ----------
    move : str
        What was tried, such as ``"add"``, ``"remove"``, ``"reverse"`` or ``"refine"``.
    variables : tuple of str
        The marginal that the step gives.
    gain : float
        The step's gain under the criterion, in nats over all rows.
    bits : int
        The model's bits with the step.
    budget : float
        The bits that the model must stay below.
    accepted : bool
        False if the step was rejected for its bits.
    """

    move: str
    variables: tuple[str, ...]
    gain: float
    bits: int
    budget: float
    accepted: bool


class Entry(NamedTuple):
    """A family with its exact table and the bits that storing it takes."""

    family: Variables
    counts: Counts
    bits: int


class Ledger:
    """The current table of each variable's family, its bits, and the steps so far."""

    def __init__(
        self,
        settings: Settings,
        sizes: Sequence[int],
        base: int,
        budget: float,
        limit: float,
        on_step: Callable[[Step], None] | None,
    ) -> None:
        self._settings = settings
        self._sizes = sizes
        self._base = base
        self._budget = budget
        self._limit = limit
        self._on_step = on_step
        self.entries: list[Entry] = []
        self.history: list[Step] = []
        self.bits = 0

    def open(self, families: Sequence[Variables], tables: Sequence[Counts]) -> None:
        """Start from one family for each variable."""
        self.entries = self.price(families, tables)
        self.bits = model_bits(self._marginals(families, tables), self._sizes)

    def price(
        self, families: Sequence[Variables], tables: Sequence[Counts]
    ) -> list[Entry]:
        """Work out the bits of many tables at once."""
        bits = stored_bits(self._marginals(families, tables), self._sizes, self._base)
        return list(map(Entry, families, tables, bits.tolist()))

    def attempt(self, move: str, gain: float, entries: Sequence[Entry]) -> bool:
        """Replace families, unless that takes the model to the limit."""
        bits = self.bits + sum(
            entry.bits - self.entries[entry.family[-1]].bits for entry in entries
        )
        accepted = bits < self._limit
        if accepted:
            self.bits = bits
            for entry in entries:
                self.entries[entry.family[-1]] = entry
        names = self._settings.named(entries[0].family)
        step = Step(move, names, float(gain), bits, self._budget, accepted)
        self.history.append(step)
        if self._on_step is not None:
            self._on_step(step)
        return accepted

    def _marginals(
        self, families: Sequence[Variables], tables: Sequence[Counts]
    ) -> list[Marginal]:
        # Smoothing is chosen later, and its bits depend only on its length.
        return [
            Marginal(family, round_to_base(table, self._base), (0,) * (len(family) - 1))
            for family, table in zip(families, tables, strict=True)
        ]
