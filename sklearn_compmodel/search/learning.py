"""The search from end to end: plan a cover, then store it within the budget."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from math import fsum, inf, prod

import numpy as np

from .. import coding
from ..exceptions import UnacceptableModelError
from ..rows import Rows, Variables, count_states, count_tables, whole_rows
from ..tables import MAX_TABLE_CELLS, Marginal, nearest_exponent, newcomers
from .budget import Budget
from .classes import Refinement, plan_classifier, refine, refined, tuning_rows
from .ledger import Counts, Ledger, Step
from .settings import Settings
from .storing import Draft
from .structure.criteria import Criterion, PredictiveCriterion
from .structure.graph import Graph
from .structure.planning import plan_density
from .structure.workspace import Workspace


@dataclass(frozen=True)
class Plan:
    """A cover before the budget has had its say, and the steps that found it.

    `exponents` has an entry for each feature whose marginal is evidence of the class.
    """

    cover: tuple[Variables, ...]
    exponents: dict[int, int]
    history: tuple[Step, ...]
    refinements: dict[Variables, Refinement] = field(default_factory=dict)


@dataclass(frozen=True)
class Learned:
    """A model's marginals, with the record of how they were found.

    Attributes
    ----------
    counts : tuple of ndarray
        The exact table of each marginal of the plan.
    shortfall : str or None
        A warning for the user, if the budget left no room for dependence.
    """

    marginals: tuple[Marginal, ...]
    plan: Plan
    counts: tuple[Counts, ...]
    data_bits: int
    stop_reason: str
    history: tuple[Step, ...]
    shortfall: str | None

    @property
    def counted(self) -> tuple[Variables, ...]:
        """The variables of each table in `counts`."""
        return self.plan.cover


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
        return _finish(Plan(tuple(cover), {}, ()), count_tables(rows, cover), budget)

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
    exponents, tuning = {}, None
    if settings.target is not None and settings.criterion == "predictive":
        tuning = tuning_rows(rows)
        exponents = plan_classifier(workspace, tuning)
    elif (graph.sizes > 1).sum() > 1:
        plan_density(workspace, settings.criterion == "predictive")
    order, tables, _ = zip(*(ledger.entries[v] for v in graph.order()), strict=True)
    codes = {child: nearest_exponent(e) for child, e in exponents.items()}
    return _finish(Plan(order, codes, ledger.settle()), tables, budget, tuning)


def refit(
    learned: Learned,
    counts: Sequence[Counts],
    unit: int,
    data_bits: int,
    settings: Settings,
) -> Learned:
    """Apply precision and the budget again to a plan whose tables have changed."""
    sizes = np.ones(len(settings.names), dtype=int)
    for variables, table in zip(learned.counted, counts, strict=True):
        sizes[list(variables)] = table.shape
    budget = Budget(settings, tuple(sizes.tolist()), unit, data_bits)
    return _finish(learned.plan, counts, budget)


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


def _finish(
    plan: Plan, counts: Sequence[Counts], budget: Budget, tuning: Rows | None = None
) -> Learned:
    """Store a plan within the budget, refining it for the class if rows are given."""
    base = _full_base(int(counts[0].sum()), budget)
    whole = [
        Draft(variables, is_new, table, base, plan.exponents.get(variables[-1]))
        for variables, is_new, table in zip(
            plan.cover, newcomers(plan.cover), counts, strict=True
        )
    ]
    drafts, marginals = budget.store_whole(whole)
    bits = coding.model_bits(marginals, budget.sizes)
    history, shortfall = list(plan.history), None
    if bits >= budget.limit:
        found, shortfall = budget.allocate(whole)
        history = found.history
        if all(step.accepted for step in history):
            history.append(budget.rejection(marginals))
        drafts, marginals = found.drafts, found.marginals
    else:
        history = _closed(history, len(drafts) < len(whole), bits, budget.limit)
    gain = 0.0
    if tuning is not None and any(draft.exponent is not None for draft in drafts):
        refinements, gain = refine(tuning, drafts, marginals)
        plan = replace(plan, refinements=refinements)
    marginals = refined(drafts, marginals, plan.refinements, tilted=False)
    if any(factors is not None for _, factors in plan.refinements.values()):
        tilted = refined(drafts, marginals, plan.refinements, tilted=True)
        needed = coding.model_bits(tilted, budget.sizes)
        history.append(
            Step("tilt", (), float(gain), needed, budget.limit, needed < budget.limit)
        )
        if history[-1].accepted:
            marginals = tilted
    converged = all(step.accepted for step in history)
    return Learned(
        marginals=tuple(marginals),
        plan=plan,
        counts=tuple(counts),
        data_bits=budget.data_bits,
        stop_reason="converged" if converged else "budget",
        history=tuple(history),
        shortfall=shortfall,
    )
