"""Choose the marginals of a classifier.

The target comes first. Features that help enter with it, and take further parents
where the classifier's residuals show an interaction. The other features are modelled
without the target.
"""

from collections.abc import Sequence

import numpy as np

from ...counting import Indicators, Rows, count_tables, group_sums
from ...counting.block import CellNumbering
from ...tables import EXPONENTS, Conditional
from ..climbing import Ancestry, Move
from ..deepening import deepen
from ..planning import deepening_cells
from ..settings import Variables
from ..workspace import WATCHED_STATES, Workspace, in_batches
from .evidence import K, USUAL_EXPONENT, Evidence
from .sums import Floats, Logits, residual_moments

_ROUNDS = K("ROUNDS", 5)
_FIRST_STEPS = K("IT0", 10)
_LATER_STEPS = K("IT", 6)
# Interactions are sought among this many of the most informative features.
_INTERACTING_FEATURES = 128
_LINK_COST = K("TH", 2.0)
_CELL_PRECISION = K("LAM", 1.0)
_CAP = K("CAP", 2.0)
_MAX_CELLS = 2**16


def plan_classifier(workspace: Workspace, tuning: Rows) -> dict[int, float]:
    """Plan the cover, and return the exponent of each feature that has the target."""
    search = _ClassSearch(workspace, tuning)
    search.start()
    if search.families:
        search.grow()
        search.commit_links()
    graph = workspace.graph
    order = [variable for variable in graph.order() if variable != search.target]
    others = [variable for variable in order if variable not in search.families]
    deepen(workspace, [*order, search.target], deepening_cells(workspace), others)
    return {
        child: exponent
        for child, exponent in zip(search.families, search.exponents, strict=True)
    }


class _ClassSearch:
    """The families that hold the target, on trial until their links are committed."""

    def __init__(self, workspace: Workspace, tuning: Rows) -> None:
        self._work, self._tuning = workspace, tuning
        self.target = len(workspace.graph) - 1
        self._max_cells = int(min(max(_CAP * workspace.n_rows, 256), _MAX_CELLS))
        self.families: dict[int, Variables] = {}
        self.exponents = np.empty(0)

    def start(self) -> None:
        """Give the target to each feature that may have it and may need it."""
        work, graph = self._work, self._work.graph
        families = {}
        for child in graph.order():
            if self.target in graph.parents[child]:
                families[child] = graph.family(child)
            elif graph.admissible(graph.family(child), 2**20)[self.target] and not (
                graph.decomposable and graph.parents[child]
            ):
                families[child] = (*graph.parents[child], self.target, child)
        tables = count_tables(work.rows, list(families.values()))
        before = [entry.counts for entry in work.ledger.entries]
        fits = [conditional.fit for conditional in work.smoothed(before)]
        smoothed = dict(zip(families, work.smoothed(tables), strict=True))
        self._information = {c: smoothed[c].fit - fits[c] for c in families}
        ranked = sorted(families, key=lambda child: -self._information[child])
        self._interacting = ranked[:_INTERACTING_FEATURES]
        self._tables = dict(zip(families, tables, strict=True))
        self._conditionals: dict[int, Conditional] = smoothed
        self._steps = [(self._information[c], families[c], self._tables[c]) for c in ranked]
        self.families = {
            child: families[child]
            for at, child in enumerate(ranked)
            if at < _INTERACTING_FEATURES
            or self._information[child] > 0
            or self.target in graph.parents[child]
        }
        self._log_prior = np.log(work.smoothed([before[self.target]])[0].root)

    def _evidence(self, families: dict[int, Variables], conditionals: dict[int, Conditional]) -> Evidence:
        return Evidence(
            self._tuning,
            self._log_prior,
            list(families.values()),
            [conditionals[child] for child in families],
        )

    def grow(self) -> None:
        """Add a parent to many families at a time, while the loss falls."""
        work = self._work
        evidence = self._evidence(self.families, self._conditionals)
        start = np.full(len(self.families), USUAL_EXPONENT / 2)
        self.exponents, loss = evidence.fit_exponents(start, _FIRST_STEPS)
        for _ in range(_ROUNDS):
            moves = self._promising_links(evidence.logits(self.exponents))
            if not moves:
                return
            grown = {
                child: (*self.families[child][:-1], other, child)
                for _, _, other, child in moves
            }
            tables = count_tables(work.rows, list(grown.values()))
            families = self.families | grown
            conditionals = self._conditionals | dict(zip(grown, work.smoothed(tables), strict=True))
            evidence = self._evidence(families, conditionals)
            is_grown = np.array([child in grown for child in families])
            start = np.where(is_grown, np.maximum(self.exponents, K("W0", 0.3)), self.exponents)
            exponents, new_loss = evidence.fit_exponents(start, _LATER_STEPS)
            if new_loss >= loss * (1 - K("REL", 0.0)) - K("GTH", 0.0) * len(moves):
                return
            self.families, self._conditionals = families, conditionals
            self.exponents, loss = exponents, new_loss
            self._steps += [
                (move.gain, grown[move.child], table)
                for move, table in zip(moves, tables, strict=True)
            ]

    def _promising_links(self, logits: Logits) -> list[Move]:
        """Return at most one new parent for each family, making no cycle."""
        graph = self._work.graph.with_families(self.families.values())
        candidates = np.array(self._interacting)
        allowed = {
            child: graph.admissible(graph.family(child), self._max_cells)[candidates]
            for child in self._interacting
        }
        children = [child for child in self._interacting if allowed[child].any()]
        if not children:
            return []
        gains = self._interaction_gains(logits, children) - _LINK_COST
        gains[~np.array([allowed[child] for child in children])] = 0
        ancestry, moves = Ancestry(graph), {}
        rank = {c: i for i, c in enumerate(self._interacting)}
        rows, columns = np.nonzero(gains > 0)
        order = np.argsort(-gains[rows, columns], kind="stable")
        for row, column in zip(rows[order].tolist(), columns[order].tolist(), strict=True):
            child, other = children[row], self._interacting[column]
            if child in moves or (K("FIXED", 0) and rank[other] > rank[child]):
                continue
            move = Move("add", gains[row, column], other, child)
            joinable = graph.joinable(graph.parents[child])
            if ancestry.allows(move) and (joinable is None or other in joinable):
                ancestry.record(move)
                moves[child] = move
        return list(moves.values())

    def _interaction_gains(self, logits: Logits, children: Sequence[int]) -> Floats:
        """Return the evidence that splitting a family by a feature explains residuals.

        It is the log Bayes factor of a Gaussian effect in each cell of the split.
        """
        work = self._work
        states = [work.ranked_states[v][:WATCHED_STATES] for v in self._interacting]
        owners = np.repeat(np.arange(len(states)), [len(s) for s in states])
        if not hasattr(self, "_columns"):
            self._columns = Indicators(np.take(self._interacting, owners), np.concatenate(states))
        families = [self.families[child] for child in children]
        costs = [2 * work.graph.n_cells(family) * len(owners) for family in families]
        gains = []
        for batch in in_batches(families, costs):
            scopes = [tuple(v for v in family if v != self.target) for family in batch]
            numbering = CellNumbering(scopes, work.rows.sizes)
            moments = residual_moments(self._tuning, logits, numbering, self._columns)
            table = np.repeat(np.arange(len(batch)), np.diff(numbering.offsets) * moments.shape[1])
            moments = moments.reshape(len(table), 2, -1)
            seen = np.flatnonzero(moments[:, 1, 0])
            sums, squares = moments[seen, 0].astype(np.float32), moments[seen, 1].astype(np.float32)
            share = squares[:, 1:] / squares[:, :1]
            excess = sums[:, 1:] - sums[:, :1] * share
            spread = squares[:, 1:] * (1 - share) + _CELL_PRECISION
            evidence = excess**2 / spread - np.log(spread / _CELL_PRECISION)
            gains.append(group_sums(evidence, table[seen], len(batch)) / 2)
        return group_sums(np.vstack(gains).T, owners, len(states)).T

    def commit_links(self) -> None:
        """Enter the links of the features that help into the graph and the ledger."""
        work, graph = self._work, self._work.graph
        trial = graph.with_families(self.families.values())
        helps = np.array(
            [
                not trial.can_unlink(self.target, child)
                or exponent > EXPONENTS[0] / 2
                and (self._information[child] > K("INFO", 0.0) or len(family) > 2)
                for (child, family), exponent in zip(self.families.items(), self.exponents, strict=True)
            ]
        )
        self.families = {c: f for (c, f), h in zip(self.families.items(), helps, strict=True) if h}
        self.exponents = self.exponents[helps]
        steps = [
            (gain, family, table)
            for gain, family, table in self._steps
            if family[-1] in self.families and family != graph.family(family[-1])
        ]
        entries = work.ledger.price([step[1] for step in steps], [step[2] for step in steps])
        for (gain, _, _), entry in zip(steps, entries, strict=True):
            work.attempt("add", gain, [entry])
