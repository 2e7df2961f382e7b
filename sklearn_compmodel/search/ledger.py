"""Keep the bits of the model as it grows, and reject steps that reach the limit."""

from collections.abc import Callable, Sequence
from itertools import islice
from math import inf
from time import monotonic
from typing import NamedTuple

from ..coding import header_bits, stored_bits
from ..rows import Cells, Variables
from ..tables import Marginal, round_to_base
from .settings import Settings

# Progress is reported about this often. It has no bearing on the result.
_REPORT_SECONDS = 0.1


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
    """A family with its exact table and, once it is priced, the bits of storing it."""

    family: Variables
    counts: Cells
    bits: int = 0


class Ledger:
    """The current table of each variable's family, its bits, and the steps so far.

    Without a limit no step can be rejected, so steps wait to be priced many at a time.
    """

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
        self._history: list[Step] = []
        self._waiting: list[tuple[str, float, Sequence[Entry]]] = []
        self._settled_at = monotonic()

    def open(self, families: Sequence[Variables], tables: Sequence[Cells]) -> None:
        """Start from one family for each variable."""
        self.entries = self._priced(list(map(Entry, families, tables)))
        self._family_bits = [entry.bits for entry in self.entries]
        header = header_bits(len(families), self._sizes, self._base)
        self._bits = header + sum(self._family_bits)

    def prepare(
        self, families: Sequence[Variables], tables: Sequence[Cells]
    ) -> list[Entry]:
        """Return the entries for a round's attempts."""
        entries = list(map(Entry, families, tables))
        if self._limit < inf:
            return self._priced(entries)
        if monotonic() > self._settled_at + _REPORT_SECONDS:
            self.settle()
        return entries

    def attempt(self, move: str, gain: float, entries: Sequence[Entry]) -> bool:
        """Replace families, unless that takes the model to the limit."""
        if self._limit == inf:
            self._waiting.append((move, gain, entries))
        elif not self._book(move, gain, entries):
            return False
        for entry in entries:
            self.entries[entry.family[-1]] = entry
        return True

    def settle(self) -> tuple[Step, ...]:
        """Price and report the steps that wait, and return all steps so far."""
        priced = iter(self._priced([e for *_, step in self._waiting for e in step]))
        for move, gain, entries in self._waiting:
            self._book(move, gain, list(islice(priced, len(entries))))
        self._waiting, self._settled_at = [], monotonic()
        return tuple(self._history)

    def _book(self, move: str, gain: float, entries: Sequence[Entry]) -> bool:
        bits = self._bits + sum(
            entry.bits - self._family_bits[entry.family[-1]] for entry in entries
        )
        accepted = bits < self._limit
        if accepted:
            self._bits = bits
            for entry in entries:
                self._family_bits[entry.family[-1]] = entry.bits
        names = self._settings.named(entries[0].family)
        step = Step(move, names, float(gain), bits, self._budget, accepted)
        self._history.append(step)
        if self._on_step is not None:
            self._on_step(step)
        return accepted

    def _priced(self, entries: Sequence[Entry]) -> list[Entry]:
        # Smoothing is chosen later, and its bits depend only on its length.
        marginals = [
            Marginal(family, round_to_base(table, self._base), (0,) * (len(family) - 1))
            for family, table, _ in entries
        ]
        bits = stored_bits(marginals, self._sizes, self._base).tolist()
        return [Entry(*e[:2], n) for e, n in zip(entries, bits, strict=True)]
