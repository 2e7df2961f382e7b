"""The search from end to end: plan a cover, then store it within the budget."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import inf, prod

import numpy as np

from .. import coding
from ..counting import Rows, count_tables
from ..exceptions import UnacceptableModelError
from ..tables import MAX_TABLE_CELLS, Marginal, newcomers
from .budget import Budget
from .criteria import Criterion, PredictiveCriterion
from .graph import Graph
from .ledger import Counts, Ledger, Step
from .planning import plan_density
from .settings import Settings, Variables
from .storing import Draft
from .workspace import Workspace


@dataclass(frozen=True)
class Learned:
    """A model's marginals, with the record of how they were found.

    Attributes
    ----------
    counted, counts
        The planned marginals and their exact tables, before the budget had its say.
    shortfall : str or None
        A warning for the user, if the budget left no room for dependence.
    """

    marginals: tuple[Marginal, ...]
    counted: tuple[Variables, ...]
    counts: tuple[Counts, ...]
    model_bits: int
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
        return _finish(cover, count_tables(rows, cover), [], budget)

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
    ledger.open(families, count_tables(rows, families))
    if (graph.sizes > 1).sum() > 1:
        plan_density(Workspace(rows, criterion, graph, ledger))
    families, tables, _ = zip(*(ledger.entries[v] for v in graph.order()), strict=True)
    return _finish(families, tables, ledger.history, budget)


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
    return _finish(learned.counted, counts, learned.history, budget)


def _full_base(weight: int, budget: Budget) -> int:
    n_rows = max(1, round(weight / budget.unit))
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


def _finish(
    cover: Sequence[Variables],
    counts: Sequence[Counts],
    history: Sequence[Step],
    budget: Budget,
) -> Learned:
    base = _full_base(int(counts[0].sum()), budget)
    plan = [
        Draft(variables, is_new, table, base)
        for variables, is_new, table in zip(
            cover, newcomers(cover), counts, strict=True
        )
    ]
    marginals, shortfall = budget.store_whole(plan), None
    bits = coding.model_bits(marginals, budget.sizes)
    history = list(history)
    if max([bits] + [step.bits for step in history if step.accepted]) >= budget.limit:
        found, shortfall = budget.allocate(plan, [1.0] * len(plan))
        history = found.history
        if all(step.accepted for step in history):
            history.append(budget.rejection(marginals))
        marginals = found.marginals
        bits = coding.model_bits(marginals, budget.sizes)
    elif len(marginals) < len(plan):
        history.append(Step("merge", (), 0.0, bits, budget.limit, accepted=True))
    converged = all(step.accepted for step in history)
    return Learned(
        marginals=tuple(marginals),
        counted=tuple(cover),
        counts=tuple(counts),
        model_bits=bits,
        data_bits=budget.data_bits,
        stop_reason="converged" if converged else "budget",
        history=tuple(history),
        shortfall=shortfall,
    )
