"""The table of each variable's family, and the steps that led to them."""

from collections.abc import Sequence
from itertools import islice
from time import monotonic
from typing import NamedTuple

from ...coding import header_bits, stored_bits
from ...rows import Counts, CountTable, Variables
from ...tables import Marginal, round_to_base
from ..budget import Budget, OnStep, Step

# Progress is reported about this often. It has no bearing on the result.
_REPORT_SECONDS = 0.1


class FamilyTable(NamedTuple):
    """A family with its exact table."""

    family: Variables
    counts: CountTable


class Ledger:
    """Keeps the bits of a plan as it grows.

    Only if it `binds` can the budget reject a step. Otherwise bits are for the record,
    and steps wait to be priced many at a time.
    """

    def __init__(
        self, start: Counts, budget: Budget, binds: bool, on_step: OnStep = None
    ) -> None:
        self.entries = list(map(FamilyTable, start.scopes, start.tables))
        self._budget, self._binds, self._on_step = budget, binds, on_step
        self._base = budget.full_base(start.n_rows)
        self._bits = header_bits(len(self.entries), budget.sizes, self._base)
        self._family_bits: list[int] = []
        self._unpriced = list(self.entries)
        self._history: list[Step] = []
        self._waiting: list[tuple[str, float, Sequence[FamilyTable]]] = []
        self._settled_at = monotonic()

    def attempt(self, move: str, gain: float, entries: Sequence[FamilyTable]) -> bool:
        """Replace families, unless the budget rejects that."""
        self._waiting.append((move, gain, entries))
        self._unpriced += entries
        is_due = self._binds or monotonic() > self._settled_at + _REPORT_SECONDS
        if is_due and not self.settle()[-1].accepted:
            return False
        for entry in entries:
            self.entries[entry.family[-1]] = entry
        return True

    def settle(self) -> Sequence[Step]:
        """Price and report the steps that wait, and return all steps so far."""
        if not self._waiting:
            return self._history
        # Smoothing is chosen later, and its bits depend only on its length.
        marginals = [
            Marginal(family, round_to_base(table, self._base), (0,) * (len(family) - 1))
            for family, table in self._unpriced
        ]
        prices = iter(stored_bits(marginals, self._budget.sizes, self._base).tolist())
        if not self._family_bits:
            self._family_bits = list(islice(prices, len(self.entries)))
            self._bits += sum(self._family_bits)
        for move, gain, entries in self._waiting:
            new = {entry.family[-1]: next(prices) for entry in entries}
            bits = self._bits + sum(n - self._family_bits[v] for v, n in new.items())
            step = self._budget.step(move, entries[0].family, gain, bits)
            if not self._binds:
                step = step._replace(accepted=True)
            if step.accepted:
                self._bits = bits
                for child, n in new.items():
                    self._family_bits[child] = n
            self._history.append(step)
            if self._on_step is not None:
                self._on_step(step)
        self._waiting, self._unpriced, self._settled_at = [], [], monotonic()
        return self._history
