"""Hill climbing by add, remove and reverse moves, many in each round over the rows."""

from collections.abc import Iterator
from itertools import islice
from math import inf

import numpy as np
from numpy.typing import NDArray

from ..._typing import Floats
from ...rows import Variables
from .gains import Appraiser
from .graph import Graph
from .ledger import FamilyTable
from .moves import Ancestry, Move
from .ordering import from_predecessors, starting_order
from .workspace import Workspace


def climb(
    workspace: Workspace, crowded: float = inf, sketch: Workspace | None = None
) -> None:
    """Change links until none gains or fits the bits.

    It starts from the best tree, or from the links of a `sketch` on fewer rows.
    Once most variables have `crowded` parents, no family grows further than that.
    """
    graph = workspace.graph
    appraiser = Appraiser(workspace)
    if sketch is None:
        families = [graph.family(variable) for variable in range(len(graph))]
        _, gains = appraiser.appraise(families)
        workspace.criterion.price_links(gains.max(axis=1))
    else:
        families = [entry.family for entry in sketch.ledger.entries]
        tables, gains = appraiser.appraise(
            families, _may_grow(sketch.graph, families, crowded)
        )
        _adopt(workspace, sketch, list(map(FamilyTable, families, tables)))
    gains = _charged(workspace, families, gains)
    # Variables whose best move was too dear.
    full: set[int] = set()
    moves = [] if sketch else _tree_moves(graph, gains)
    while moves := moves or list(_compatible_moves(graph, gains, full)):
        results = [_families_after(graph, move) for move in moves]
        families = [family for result in results for family in result]
        may_grow = _may_grow(graph, families, crowded)
        tables, new_gains = appraiser.appraise(families, may_grow)
        new_gains = _charged(workspace, families, new_gains)
        outcomes = zip(map(FamilyTable, families, tables), new_gains, strict=True)
        for move, result in zip(moves, results, strict=True):
            entries, rows = zip(*islice(outcomes, len(result)), strict=True)
            children = [family[-1] for family in result]
            if not _keeps_structure(graph, move):
                continue
            if workspace.attempt(move.kind, move.gain, entries):
                gains[children] = rows
            else:
                full.update(children)
        moves = []


def _may_grow(graph: Graph, families: list[Variables], crowded: float) -> list[bool]:
    is_crowded = 2 * sum(len(p) >= crowded for p in graph.parents) > len(graph)
    return [not is_crowded or len(family) <= crowded for family in families]


def _adopt(workspace: Workspace, sketch: Workspace, entries: list[FamilyTable]) -> None:
    """Take a sketch's prices, and its families as one step each."""
    criterion, before = workspace.criterion, list(workspace.ledger.entries)
    criterion.surprise = sketch.criterion.surprise
    old, new = (
        criterion.table_scores([e.counts for e in s]) for s in (before, entries)
    )
    for child in sketch.graph.order():
        if n_links := len(entries[child].family) - len(before[child].family):
            gain = new[child] - old[child] - n_links * criterion.link_cost
            workspace.attempt("add", gain, [entries[child]])


def _charged(workspace: Workspace, families: list[Variables], gains: Floats) -> Floats:
    """Take a link's cost off each addition, and credit it to each removal."""
    cost = workspace.criterion.link_cost
    rows = [at for at, family in enumerate(families) for _ in family[:-1]]
    gains[rows, [parent for family in families for parent in family[:-1]]] += 2 * cost
    return gains - cost - workspace.rounding_error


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


def _tree_moves(graph: Graph, gains: Floats) -> list[Move]:
    """Link each variable without parents to its best predecessor, best links first."""
    earlier = from_predecessors(gains, starting_order(graph, gains))
    moves = [
        Move(float(earlier[child, other]), "add", other, child)
        for child, other in enumerate(earlier.argmax(axis=1).tolist())
        if earlier[child, other] > 0 and not graph.parents[child]
    ]
    return sorted(moves, reverse=True)


def _candidates(
    graph: Graph, gains: Floats, descendants: NDArray[np.bool_]
) -> list[Move]:
    """List the moves that gain, with only the best addition to each family."""
    children = np.repeat(np.arange(len(graph)), list(map(len, graph.parents)))
    parents = np.array([p for parents in graph.parents for p in parents], dtype=int)
    additions = np.where(descendants, -np.inf, gains)
    additions[children, parents] = -np.inf
    if graph.decomposable:
        additions[~graph.may_join(range(len(graph)))] = -np.inf
    removals = gains[children, parents]
    options = [
        ("remove", removals, parents, children),
        ("reverse", removals + gains[parents, children], parents, children),
    ]
    everyone, best = np.arange(len(graph)), additions.argmax(axis=1)
    options.append(("add", additions[everyone, best], best, everyone))
    return [
        Move(gain, kind, other, child)
        for kind, *columns in options
        for gain, other, child in zip(
            *(column[columns[0] > 0].tolist() for column in columns),
            strict=True,
        )
    ]


def _compatible_moves(graph: Graph, gains: Floats, full: set[int]) -> Iterator[Move]:
    """Yield the best moves that change no family twice and make no cycle."""
    ancestry = Ancestry(graph)
    busy: set[int] = set()
    for move in sorted(_candidates(graph, gains, ancestry.descendants()), reverse=True):
        touched = {move.child, move.other} if move.kind == "reverse" else {move.child}
        if (
            touched <= busy
            or touched & full
            or not (ancestry.allows(move) and _keeps_structure(graph, move))
        ):
            continue
        # If a reversal must wait for one of its ends, the other waits with it.
        if not touched & busy:
            ancestry.record(move)
            yield move
        busy |= touched
