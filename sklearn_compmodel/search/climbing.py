"""Hill climbing by add, remove and reverse moves, many in each round over the rows."""

from collections.abc import Iterator
from heapq import heapify, heappop, heapreplace
from itertools import islice
from typing import NamedTuple

import numpy as np

from ..counting import count_tables
from .gains import Gains
from .graph import Graph
from .settings import Variables
from .workspace import Workspace
import os

_PATIENCE = float(os.environ.get("THETA", 0.3))

_SMALLEST_GAIN = 1e-6


class Move(NamedTuple):
    """A change to the link between a child and another variable."""

    kind: str
    gain: float
    other: int
    child: int


class Ancestry:
    """Tests moves for cycles, with each variable's ancestors as bits of an integer."""

    def __init__(self, graph: Graph) -> None:
        self.parents = list(graph.parents)
        self.ancestors = [0] * len(graph)
        for child in graph.order():
            for parent in self.parents[child]:
                self.ancestors[child] |= self.ancestors[parent] | 1 << parent

    def allows(self, move: Move) -> bool:
        if move.kind == "add":
            return not self.ancestors[move.other] >> move.child & 1
        return move.kind == "remove" or not any(
            self.ancestors[parent] >> move.other & 1
            for parent in self.parents[move.child]
            if parent != move.other
        )

    def record(self, move: Move) -> None:
        """Note a new link. Old ones stay, so any of the moves may still be rejected."""
        if move.kind == "remove":
            return
        parent, child = move.other, move.child
        if move.kind == "reverse":
            parent, child = child, parent
        gained = self.ancestors[parent] | 1 << parent
        if gained & ~self.ancestors[child]:
            self.ancestors[child] |= gained
            for variable, ancestors in enumerate(self.ancestors):
                if ancestors >> child & 1:
                    self.ancestors[variable] = ancestors | gained


def climb(workspace: Workspace, max_cells: int) -> None:
    """Change links until no move gains, or the bits allow none."""
    graph = workspace.graph
    gains = Gains(workspace, max_cells)
    changed = list(range(len(graph)))
    full: set[int] = set()
    while True:
        if changed:
            gains.refresh(changed)
        moves = list(_compatible_moves(graph, gains.matrix, full))
        if not moves:
            return
        results = [_families_after(graph, move) for move in moves]
        families = [family for result in results for family in result]
        tables = count_tables(workspace.rows, families)
        priced = iter(workspace.ledger.price(families, tables))
        changed = []
        for move, result in zip(moves, results, strict=True):
            entries = list(islice(priced, len(result)))
            if not _keeps_structure(graph, move):
                continue
            children = [family[-1] for family in result]
            if workspace.attempt(move.kind, move.gain, entries):
                changed.extend(children)
            else:
                full.update(children)


def _families_after(graph: Graph, move: Move) -> list[Variables]:
    _, _, other, child = move
    if move.kind == "add":
        return [(*graph.parents[child], other, child)]
    without = tuple(member for member in graph.family(child) if member != other)
    if move.kind == "remove":
        return [without]
    return [(*graph.parents[other], child, other), without]


def _keeps_structure(graph: Graph, move: Move) -> bool:
    if move.kind == "add":
        joinable = graph.joinable(graph.parents[move.child])
        return joinable is None or move.other in joinable
    if move.kind == "reverse" and graph.decomposable:
        return False
    return graph.can_unlink(move.other, move.child)


def _moves_of(graph: Graph, gains: np.ndarray, child: int) -> Iterator[Move]:
    """Yield the moves that gain by changing a variable's parents, best first."""
    parents, row = graph.parents[child], gains[child].copy()
    kinds = {}
    for parent in parents:
        # A parent's own gain from this child is that of adding it.
        reverses = gains[parent, child] > 0 and not graph.decomposable
        kinds[parent] = "reverse" if reverses else "remove"
        row[parent] += gains[parent, child] if reverses else 0
    gaining = np.flatnonzero(row > _SMALLEST_GAIN)
    for other in gaining[np.argsort(-row[gaining], kind="stable")].tolist():
        yield Move(kinds.get(other, "add"), float(row[other]), other, child)
    # In case a cycle rules their reversal out.
    for parent, kind in kinds.items():
        if kind == "reverse" and gains[child, parent] > _SMALLEST_GAIN:
            yield Move("remove", float(gains[child, parent]), parent, child)


def _compatible_moves(
    graph: Graph, gains: np.ndarray, full: set[int]
) -> Iterator[Move]:
    """Yield the best moves that change no family twice and make no cycle.

    A family that has just changed may offer a better move in the next round, so moves
    far weaker than the round's best wait.
    """
    ancestry = Ancestry(graph)
    queue = []
    for child in range(len(graph)):
        moves = _moves_of(graph, gains, child)
        if (move := next(moves, None)) is not None:
            queue.append((-move.gain, child, move, moves))
    heapify(queue)
    busy = set(full)
    threshold = None
    while queue:
        _, child, move, moves = queue[0]
        if threshold is not None and move.gain < threshold:
            return
        touched = {child, move.other} if move.kind == "reverse" else {child}
        if child in busy:
            heappop(queue)
        elif touched & full or not (
            ancestry.allows(move) and _keeps_structure(graph, move)
        ):
            if (move := next(moves, None)) is None:
                heappop(queue)
            else:
                heapreplace(queue, (-move.gain, child, move, moves))
        else:
            heappop(queue)
            if not touched & busy:
                if threshold is None:
                    threshold = _PATIENCE * move.gain
                busy |= touched
                ancestry.record(move)
                yield move
