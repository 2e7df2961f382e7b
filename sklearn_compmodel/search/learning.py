"""The search from end to end: plan a cover, then store it within the budget."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import takewhile
from math import fsum, inf, prod

import numpy as np

from .. import coding
from ..exceptions import UnacceptableModelError
from ..rows import Counts, Rows, Variables, count_states, count_tables, whole_rows
from ..tables import MAX_TABLE_CELLS, Marginal, newcomers
from .budget import Budget
from .ledger import Ledger, Step
from .settings import Settings
from .storing import Draft
from .structure.criteria import Criterion, PredictiveCriterion
from .structure.graph import Graph
from .structure.planning import plan_density
from .structure.workspace import Workspace


@dataclass(frozen=True)
class Learned:
    """A model's marginals, with the record of how they were found.

    Attributes
    ----------
    counts : Counts
        The exact table of each marginal of the plan.
    planning : tuple of Step
        The steps that found the plan, before the budget had its say.
    shortfall : str or None
        A warning for the user, if the budget left no room for dependence.
    """

    marginals: tuple[Marginal, ...]
    counts: Counts
    planning: tuple[Step, ...]
    data_bits: int
    stop_reason: str
    history: tuple[Step, ...]
    shortfall: str | None


def learn(
    rows: Rows,
    settings: Settings,
    on_step: Callable[[Step], None] | None = None,
    data_bits: int | None = None,
) -> Learned:
    """Learn a model of rows without gaps. `data_bits` defaults to the rows' own."""
    if data_bits is None:
        data_bits = coding.data_bits(rows.sizes, *rows.multiplicities())
    budget = Budget(settings, rows.sizes, rows.unit, data_bits)
    if settings.cover is not None:
        cover = _completed(settings.cover, settings, rows.sizes)
        return _finish(Counts.of(rows, cover), (), budget)

    graph = Graph(rows.sizes, settings)
    criterion = Criterion(rows.unit)
    limit = budget.limit
    if settings.criterion == "predictive":
        # This criterion stops by itself. If its plan is too dear, `_finish` searches
        # within the plan, knowing what each bit would buy.
        criterion, limit = PredictiveCriterion(rows.unit, rows.weight, rows.sizes), inf
    base = _full_base(rows.weight, budget)
    ledger = Ledger(settings, rows.sizes, base, budget.limit, limit, on_step)
    families = [graph.family(child) for child in range(len(graph))]
    linked = iter(count_tables(rows, [f for f in families if len(f) > 1]))
    ledger.open(
        families,
        [
            next(linked) if len(family) > 1 else alone
            for family, alone in zip(families, count_states(rows), strict=True)
        ],
    )
    workspace = Workspace(rows, criterion, graph, ledger)
    if (graph.sizes > 1).sum() > 1:
        plan_density(workspace, settings.criterion == "predictive")
    order, tables, _ = zip(*(ledger.entries[v] for v in graph.order()), strict=True)
    return _finish(Counts(order, tables, rows.unit), ledger.settle(), budget)


def refit(
    learned: Learned,
    counts: Counts,
    data_bits: int,
    settings: Settings,
) -> Learned:
    """Apply precision and the budget again to a plan whose tables have changed."""
    sizes = np.ones(len(settings.names), dtype=int)
    for variables, table in zip(counts.scopes, counts.tables, strict=True):
        sizes[list(variables)] = table.shape
    budget = Budget(settings, tuple(sizes.tolist()), counts.unit, data_bits)
    return _finish(counts, learned.planning, budget)


def _full_base(weight: int, budget: Budget) -> int:
    n_rows = whole_rows(weight, budget.unit)
    return min(budget.settings.base or n_rows, n_rows)


def _completed(
    cover: Sequence[Variables], settings: Settings, sizes: Sequence[int]
) -> list[Variables]:
    """Check a user's cover for size, and add the variables that it leaves out."""
    for variables in cover:
        n_cells = prod(sizes[variable] for variable in variables)
        if n_cells > MAX_TABLE_CELLS:
            raise UnacceptableModelError(
                f"The marginal {settings.named(variables)} in cover has {n_cells:,} "
                f"cells, past the limit of {MAX_TABLE_CELLS:,}."
            )
    covered = set().union(*cover)
    return [*cover, *((v,) for v in range(len(sizes)) if v not in covered)]


def _closed(history: list[Step], merged: bool, bits: int, limit: float) -> list[Step]:
    """End the history of a plan that fits. Its last steps may fit only as a whole."""
    kept = list(takewhile(lambda s: s.bits < limit or not s.accepted, history))
    if merged or len(kept) < len(history):
        gain = fsum(step.gain for step in history[len(kept) :])
        kept.append(
            Step("merge" if merged else "complete", (), gain, bits, limit, True)
        )
    return kept


def _finish(counts: Counts, planning: tuple[Step, ...], budget: Budget) -> Learned:
    """Store a plan within the budget."""
    base = _full_base(counts.weight, budget)
    whole = [
        Draft(variables, is_new, table, base)
        for variables, is_new, table in zip(
            counts.scopes, newcomers(counts.scopes), counts.tables, strict=True
        )
    ]
    drafts, marginals = budget.store_whole(whole)
    bits = coding.model_bits(marginals, budget.sizes)
    history, shortfall = list(planning), None
    if bits >= budget.limit:
        found, shortfall = budget.allocate(whole)
        history = found.history
        if all(step.accepted for step in history):
            history.append(budget.rejection(marginals))
        drafts, marginals = found.drafts, found.marginals
    else:
        history = _closed(history, len(drafts) < len(whole), bits, budget.limit)
    converged = all(step.accepted for step in history)
    return Learned(
        marginals=tuple(marginals),
        planning=planning,
        counts=counts,
        data_bits=budget.data_bits,
        stop_reason="converged" if converged else "budget",
        history=tuple(history),
        shortfall=shortfall,
    )
