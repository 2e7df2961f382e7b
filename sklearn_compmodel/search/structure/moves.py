"""Changes to a graph's links, and the test that keeps them free of cycles."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .graph import Graph


class Move(NamedTuple):
    """A change to the link between a child and another variable."""

    gain: float
    kind: str
    other: int
    child: int


class Ancestry:
    """Tests moves for cycles, with each variable's ancestors as bits of an integer."""

    def __init__(self, graph: Graph) -> None:
        self._parents = graph.parents
        self._ancestors = [0] * len(graph)
        for child in graph.order():
            for parent in graph.parents[child]:
                self._ancestors[child] |= self._ancestors[parent] | 1 << parent

    def descendants(self, of: Sequence[int] | slice = slice(None)) -> NDArray[np.bool_]:
        """Return a matrix whose rows mark the descendants of some variables."""
        n = len(self._ancestors)
        packed = b"".join(a.to_bytes((n + 7) // 8, "little") for a in self._ancestors)
        rows = np.frombuffer(packed, dtype=np.uint8).reshape(n, -1)
        byte, bit = np.divmod(np.arange(n)[of], 8)
        return (rows[:, byte] >> bit.astype(np.uint8) & 1).view(bool).T

    def allows(self, move: Move) -> bool:
        """Say whether a move makes no cycle."""
        if move.kind == "add":
            return not self._ancestors[move.other] >> move.child & 1
        return move.kind == "remove" or not any(
            self._ancestors[parent] >> move.other & 1
            for parent in self._parents[move.child]
            if parent != move.other
        )

    def record(self, move: Move) -> None:
        """Note a new link. Old ones stay, as any of the moves may yet be rejected."""
        if move.kind == "remove":
            return
        parent, child = move.other, move.child
        if move.kind == "reverse":
            parent, child = child, parent
        gained, bit = self._ancestors[parent] | 1 << parent, 1 << child
        if gained & ~self._ancestors[child]:
            self._ancestors = [a | gained if a & bit else a for a in self._ancestors]
            self._ancestors[child] |= gained
