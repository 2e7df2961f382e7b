"""Choose the marginals of a classifier.

The target comes first. Features that help enter with it, and take further parents
where the classifier's residuals show an interaction. The other features are modelled
without the target.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...counting import Rows, count_tables
from ...tables import EXPONENTS, Conditional
from ..deepening import association_order, deepen
from ..ledger import Counts
from ..settings import Variables
from ..workspace import Workspace
from .evidence import USUAL_EXPONENT, Evidence
from .interactions import Interactions
from .sums import Floats, Logits

_ROUNDS = 5
_FIRST_STEPS = 10
_LATER_STEPS = 6
# Interactions are sought among this many of the most informative features.
_INTERACTING_FEATURES = 128
# Links that cannot affect the class are not worth a search of more features than this.
_LINKED_FEATURES = 2000
_LINK_COST = 3.0
_CELLS_PER_ROW = 2
_FEWEST_CELLS, _MOST_CELLS = 2**8, 2**16


class _Trial(NamedTuple):
    """A family with the target, and the gain of the link that made it."""

    family: Variables
    counts: Counts
    smoothed: Conditional
    gain: float


def plan_classifier(workspace: Workspace, tuning: Rows) -> dict[int, float]:
    """Plan the cover, and return the exponent of each feature that has the target."""
    target = len(workspace.graph) - 1
    trials = _first_trials(workspace)
    exponents = {}
    if trials:
        fitted = _grow(workspace, tuning, trials)
        exponents = _commit(workspace, trials, fitted)
    others = set(range(target)).difference(exponents)
    if others and target <= _LINKED_FEATURES:
        # Last in the order, the target is a candidate parent of none of them.
        order = [v for v in association_order(workspace) if v != target]
        deepen(workspace, [*order, target], [v for v in order if v in others])
    return exponents


def _first_trials(workspace: Workspace) -> list[list[_Trial]]:
    """Start a list of trials for each feature that may need the target, best first."""
    graph = workspace.graph
    target = len(graph) - 1
    families = []
    for child in graph.order():
        parents = graph.parents[child]
        if target in parents:
            families.append(graph.family(child))
        elif graph.admissible(graph.family(child), 2**20)[target] and not (
            graph.decomposable and parents
        ):
            families.append((*parents, target, child))
    tables = count_tables(workspace.rows, families)
    before = workspace.smoothed(
        [workspace.ledger.entries[f[-1]].counts for f in families]
    )
    trials = [
        _Trial(family, table, new, new.fit - old.fit)
        for family, table, new, old in zip(
            families, tables, workspace.smoothed(tables), before, strict=True
        )
    ]
    # Features with required links stay in front, so that those links point forward.
    trials.sort(key=lambda t: -np.inf if graph.neighbours[t.family[-1]] else -t.gain)
    return [
        [trial]
        for rank, trial in enumerate(trials)
        if rank < _INTERACTING_FEATURES
        or trial.gain > 0
        or graph.neighbours[trial.family[-1]]
    ]


def _grow(workspace: Workspace, tuning: Rows, trials: list[list[_Trial]]) -> Floats:
    """Add parents to many families at once while the loss falls. Return exponents."""
    log_prior = np.log(
        workspace.smoothed([workspace.ledger.entries[-1].counts])[0].root
    )

    def evidence_of(chosen: Sequence[_Trial]) -> Evidence:
        families, _, smoothed, _ = zip(*chosen, strict=True)
        return Evidence(tuning, log_prior, families, smoothed)

    current = [history[0] for history in trials]
    features = [trial.family[-1] for trial in current[:_INTERACTING_FEATURES]]
    interactions = Interactions(workspace, tuning, features)
    evidence = evidence_of(current)
    start = np.full(len(current), USUAL_EXPONENT / 2)
    exponents, loss = evidence.fit_exponents(start, _FIRST_STEPS)
    for _ in range(_ROUNDS):
        grown = _next_trials(
            workspace, interactions, evidence.logits(exponents), current
        )
        if not grown:
            break
        current = [grown.get(rank, trial) for rank, trial in enumerate(current)]
        evidence = evidence_of(current)
        start = exponents.copy()
        start[list(grown)] = start[list(grown)].clip(USUAL_EXPONENT / 2)
        refitted, new_loss = evidence.fit_exponents(start, _LATER_STEPS)
        if new_loss >= loss:
            break
        exponents, loss = refitted, new_loss
        for rank, trial in grown.items():
            trials[rank].append(trial)
    return exponents


def _next_trials(
    workspace: Workspace,
    interactions: Interactions,
    logits: Logits,
    current: Sequence[_Trial],
) -> dict[int, _Trial]:
    """Give families their most promising parent among the better features."""
    families = [trial.family for trial in current[:_INTERACTING_FEATURES]]
    features = [family[-1] for family in families]
    graph = workspace.graph.with_families(families)
    max_cells = np.clip(_CELLS_PER_ROW * workspace.n_rows, _FEWEST_CELLS, _MOST_CELLS)
    allowed = np.tril([graph.may_join(f, max_cells)[features] for f in families], -1)
    ranks = np.flatnonzero(allowed.any(axis=1))
    if not len(ranks):
        return {}
    gains = interactions.gains(logits, [families[rank] for rank in ranks]) - _LINK_COST
    gains[~allowed[ranks]] = 0
    links = [
        (
            rank,
            (*families[rank][:-1], features[row.argmax()], features[rank]),
            row.max(),
        )
        for rank, row in zip(ranks.tolist(), gains, strict=True)
        if row.max() > 0
    ]
    tables = count_tables(workspace.rows, [family for _, family, _ in links])
    before = [current[rank].smoothed for rank, _, _ in links]
    smoothed = workspace.extended(tables, before, as_evidence=True)
    return {
        rank: _Trial(family, table, conditional, gain)
        for (rank, family, gain), table, conditional in zip(
            links, tables, smoothed, strict=True
        )
    }


def _commit(
    workspace: Workspace, trials: list[list[_Trial]], exponents: Floats
) -> dict[int, float]:
    """Enter the links of the features that help into the graph and the ledger."""
    graph = workspace.graph
    target = len(graph) - 1
    grown = graph.with_families(history[-1].family for history in trials)
    kept, steps = {}, []
    for history, exponent in zip(trials, exponents.tolist(), strict=True):
        child = history[0].family[-1]
        helps = exponent > EXPONENTS[0] / 2 and history[-1].gain > 0
        if helps or not grown.can_unlink(target, child):
            kept[child] = exponent
            steps += [t for t in history if t.family != graph.family(child)]
    entries = workspace.ledger.price(
        [t.family for t in steps], [t.counts for t in steps]
    )
    for trial, entry in zip(steps, entries, strict=True):
        workspace.attempt("add", trial.gain, [entry])
    return kept
