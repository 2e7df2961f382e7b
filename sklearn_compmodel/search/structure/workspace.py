"""What the stages of a search share."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ...rows import WATCHED_STATES, Cells, Indicators, Rows, whole_rows
from ..smoothing import Conditional, extend_conditionals, smooth_conditionals
from .criteria import Criterion
from .extensions import Extensions
from .graph import Graph
from .ledger import Entry, Ledger


@dataclass
class Workspace:
    """The rows, the criterion, and the cover found so far with its tables and bits."""

    rows: Rows
    criterion: Criterion
    graph: Graph
    ledger: Ledger

    @cached_property
    def _state_counts(self) -> list[Cells]:
        tables = (entry.counts for entry in self.ledger.entries)
        return [table.reshape(-1, table.shape[-1]).sum(axis=0) for table in tables]

    @cached_property
    def ranked_states(self) -> list[NDArray[np.intp]]:
        """Each variable's states, commonest first."""
        return [np.argsort(-counts, kind="stable") for counts in self._state_counts]

    @cached_property
    def extensions(self) -> Extensions:
        """What counts families against candidate parents."""
        return Extensions(self.rows, self._state_counts)

    @property
    def n_rows(self) -> int:
        """The number of rows that the weights stand for."""
        return whole_rows(self.rows.weight, self.rows.unit)

    @property
    def rounding_error(self) -> float:
        """A gain too small to tell from none, on which a search could go in circles."""
        return 1e-6 + 1e-12 * self.n_rows

    def watched_states(self, variable: int) -> NDArray[np.intp]:
        """Return a variable's common states but the commonest, which they imply."""
        return self.ranked_states[variable][1:WATCHED_STATES]

    def indicators(self, variables: Sequence[int]) -> Indicators:
        """Return indicator columns for the watched states of variables, in turn."""
        states = [self.watched_states(variable) for variable in variables]
        return Indicators(
            np.repeat(np.array(variables, dtype=np.intp), [len(s) for s in states]),
            np.concatenate([np.empty(0, dtype=np.intp), *states]),
        )

    def smoothed(self, tables: Sequence[Cells]) -> list[Conditional]:
        """Smooth exact tables as they would be at full precision."""
        rows = [table / self.rows.unit for table in tables]
        return smooth_conditionals(rows)

    def extended(
        self,
        tables: Sequence[Cells],
        before: Sequence[Conditional],
    ) -> list[Conditional]:
        """Do as `smoothed`, given the result without each table's last parent."""
        rows = [table / self.rows.unit for table in tables]
        return extend_conditionals(rows, before)

    def attempt(self, move: str, gain: float, entries: Sequence[Entry]) -> bool:
        """Change families in the graph if the ledger accepts their bits."""
        accepted = self.ledger.attempt(move, gain, entries)
        if accepted:
            for entry in entries:
                self.graph.set_family(entry.family)
        return accepted
