"""Choose the marginals of a classifier.

The target comes first. Features that help enter with it, and take further parents
where the classifier's residuals show an interaction. The other features are modelled
without the target.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...rows import Rows, Variables, count_tables
from ...tables import EXPONENTS, Conditional
from ..ledger import Counts
from ..structure.deepening import association_order, deepen
from ..structure.workspace import Workspace
from .evidence import USUAL_EXPONENT, Evidence
from .interactions import Interactions, stand_out
from .sums import Floats, Logits

_ROUNDS = 5
_FIRST_STEPS = 10
_LATER_STEPS = 6
# Interactions are sought among this many of the most informative features.
_INTERACTING_FEATURES = 128
# Links that cannot affect the class are not worth a search of more features than this.
_LINKED_FEATURES = 2000
_FEATURE_COST = 0.7
# The group of features that are not clearly informative, and what it must gain to stay.
_FAINT, _FAINT_COST = -1, 1.0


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
        wanted = [*exponents, *association_order(workspace)]
        order = [v for v in workspace.graph.order_near(wanted) if v != target]
        deepen(workspace, [*order, target], [v for v in order if v in others])
    return exponents


def _first_trials(workspace: Workspace) -> list[list[_Trial]]:
    """Start a list of trials for each feature that may have the target, best first."""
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
    return [[trial] for trial in trials]


def _grow(workspace: Workspace, tuning: Rows, trials: list[list[_Trial]]) -> Floats:
    """Add parents to many families at once while the loss falls. Return exponents."""
    log_prior = np.log(
        workspace.smoothed([workspace.ledger.entries[-1].counts])[0].root
    )

    def evidence_of(chosen: Sequence[_Trial]) -> Evidence:
        families, counts, smoothed, _ = zip(*chosen, strict=True)
        tables = [table / tuning.unit for table in counts]
        return Evidence(tuning, log_prior, families, tables, smoothed)

    current = [history[0] for history in trials]
    features = [trial.family[-1] for trial in current[:_INTERACTING_FEATURES]]
    evidence = evidence_of(current)
    # Features that may be noise share an exponent, or each would fit its own luck.
    gains = np.array([trial.gain for trial in current])
    is_clear = stand_out(gains - _FEATURE_COST, len(current))
    interactions = Interactions(workspace, tuning, features, ~is_clear)
    groups = np.where(is_clear, np.arange(len(current)), _FAINT)
    start = np.where(is_clear, USUAL_EXPONENT / 2, EXPONENTS[0])
    exponents, loss = evidence.fit_exponents(start, groups, _FIRST_STEPS)
    for _ in range(_ROUNDS):
        logits, is_faint = evidence.logits(exponents), groups == _FAINT
        grown = _next_trials(workspace, interactions, logits, current, is_faint)
        if not grown:
            break
        current = [grown.get(rank, trial) for rank, trial in enumerate(current)]
        ranks, start, regrouped = list(grown), exponents.copy(), groups.copy()
        start[ranks], regrouped[ranks] = start[ranks].clip(USUAL_EXPONENT / 2), ranks
        deeper = evidence_of(current)
        refitted, new_loss = deeper.fit_exponents(start, regrouped, _LATER_STEPS)
        if new_loss >= loss:
            break
        evidence, exponents, groups, loss = deeper, refitted, regrouped, new_loss
        for rank, trial in grown.items():
            trials[rank].append(trial)
    exponents[groups != _FAINT] = _gathered(exponents[groups != _FAINT])
    without_faint = np.where(groups == _FAINT, 0, exponents)
    kept, dropped = (evidence.loss_and_slopes(e)[0] for e in (exponents, without_faint))
    return exponents if kept < dropped - _FAINT_COST else without_faint


def _gathered(exponents: Floats) -> Floats:
    """Give exponents that are too small to store to a few of their features.

    Many copies of a feature share its weight, and would otherwise all be dropped.
    """
    is_small = exponents < EXPONENTS[0]
    n_kept = np.rint(np.cumsum(exponents * is_small) / EXPONENTS[0])
    return np.where(is_small, np.diff(n_kept, prepend=0) * EXPONENTS[0], exponents)


def _next_trials(
    workspace: Workspace,
    interactions: Interactions,
    logits: Logits,
    current: Sequence[_Trial],
    is_faint: NDArray[np.bool_],
) -> dict[int, _Trial]:
    """Give families their most promising further parent."""
    families = [trial.family for trial in current[:_INTERACTING_FEATURES]]
    links = interactions.links(logits, families, is_faint[: len(families)])
    grown = [family for family, _ in links.values()]
    tables = count_tables(workspace.rows, grown)
    before = [current[rank].smoothed for rank in links]
    smoothed = workspace.extended(tables, before, as_evidence=True)
    return {
        rank: _Trial(family, table, conditional, gain)
        for (rank, (family, gain)), table, conditional in zip(
            links.items(), tables, smoothed, strict=True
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
        if exponent > EXPONENTS[0] / 2 or not grown.can_unlink(target, child):
            kept[child] = exponent
            steps += [t for t in history if t.family != graph.family(child)]
    entries = workspace.ledger.prepare(
        [t.family for t in steps], [t.counts for t in steps]
    )
    for trial, entry in zip(steps, entries, strict=True):
        workspace.attempt("add", trial.gain, [entry])
    return kept
