"""What the stages of a search share."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from ...rows import Rows, StateCounts, Variables, whole_rows
from ..smoothing import Conditional, smooth_conditionals
from .criteria import Criterion
from .extensions import Extensions
from .graph import Graph
from .ledger import FamilyTable, Ledger


@dataclass
class Workspace:
    """The rows, the criterion, and the cover found so far with its tables and bits."""

    rows: Rows
    criterion: Criterion
    graph: Graph
    ledger: Ledger
    max_cells: int
    conditionals: dict[Variables, Conditional] = field(default_factory=dict)

    @cached_property
    def states(self) -> StateCounts:
        """How common each state is."""
        tables = (entry.counts for entry in self.ledger.entries)
        return StateCounts(
            [t if t.ndim == 1 else t.reshape(-1, t.shape[-1]).sum(0) for t in tables]
        )

    @cached_property
    def extensions(self) -> Extensions:
        """What counts families against candidate parents."""
        return Extensions(self.rows, self.states)

    @property
    def n_rows(self) -> int:
        """The number of rows that the weights stand for."""
        return whole_rows(self.rows.weight, self.rows.unit)

    @property
    def rounding_error(self) -> float:
        """A gain too small to tell from none, on which a search could go in circles."""
        return 1e-6 + 1e-12 * self.n_rows

    def smoothed(self, children: Sequence[int]) -> dict[int, Conditional]:
        """Smooth variables' tables as they would be at full precision."""
        known, entries = self.conditionals, [self.ledger.entries[c] for c in children]
        new = {f: table / self.rows.unit for f, table in entries if f not in known}
        known.update(zip(new, smooth_conditionals(list(new.values())), strict=True))
        return {family[-1]: known[family] for family, _ in entries}

    def attempt(self, move: str, gain: float, entries: Sequence[FamilyTable]) -> bool:
        """Change families in the graph if the ledger accepts their bits."""
        accepted = self.ledger.attempt(move, gain, entries)
        if accepted:
            for entry in entries:
                self.conditionals.pop(self.graph.family(entry.family[-1]), None)
                self.graph.set_family(entry.family)
        return accepted
