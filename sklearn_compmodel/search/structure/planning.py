"""The planners of tables. Each takes rows and a budget, and returns a `Plan`."""

from collections.abc import Mapping, Sequence
from math import prod
from types import MappingProxyType
from typing import NamedTuple

from ...exceptions import UnacceptableModelError
from ...rows import Counts, Rows, Variables, thinned
from ...tables import MAX_TABLE_CELLS
from ..budget import Budget, OnStep, Step
from ..smoothing import Conditional
from .climbing import climb
from .criteria import Criterion, PredictiveCriterion
from .deepening import association_order, deepen
from .graph import Graph
from .ledger import Ledger
from .workspace import Workspace

# Past this, weighing every move of every family costs more than it finds.
_CLIMBING_VARIABLES = 300
# In a graph with this many parents a variable, deepening finds more, and sooner.
_CROWDED = 3
# A sketch on one record in 16 costs little. Under 2,000 it misleads the climb.
_SKETCH_STEP, _FEWEST_SKETCHED = 16, 2000
# A table may have a cell for each row. But the tiniest data can still link two scales,
# and the longest do not make a model too large to sum over.
_FEWEST_CELLS, _MOST_CELLS = 2**6, 2**15


class Plan(NamedTuple):
    """A cover before the budget has had its say.

    Attributes
    ----------
    counts : Counts
        The exact tables, in the order of composition.
    n_optional : sequence of int
        How many of each table's last parents may be given up for bits.
    steps : sequence of Step
        How they were found.
    smoothed : mapping
        The conditionals of those exact tables that the planner has had to smooth.
    """

    counts: Counts
    n_optional: Sequence[int]
    steps: Sequence[Step] = ()
    smoothed: Mapping[Variables, Conditional] = MappingProxyType({})


def plan_tables(rows: Rows, budget: Budget, on_step: OnStep = None) -> Plan:
    """Plan a cover of rows without gaps."""
    planner = _search if budget.settings.cover is None else _users_cover
    return planner(rows, budget, on_step)


def _users_cover(rows: Rows, budget: Budget, on_step: OnStep) -> Plan:
    """Check a user's cover for size, and add the variables that it leaves out."""
    cover = list(budget.settings.cover or ())
    for variables in cover:
        n_cells = prod(rows.sizes[variable] for variable in variables)
        if n_cells > MAX_TABLE_CELLS:
            raise UnacceptableModelError(
                f"The marginal {budget.settings.named(variables)} in cover has "
                f"{n_cells:,} cells, past the limit of {MAX_TABLE_CELLS:,}."
            )
    covered = set().union(*cover)
    cover += [(v,) for v in range(len(rows.sizes)) if v not in covered]
    return Plan(Counts.of(rows, cover), [0] * len(cover))


def _search(rows: Rows, budget: Budget, on_step: OnStep) -> Plan:
    """Find a table for each variable, of its parents and then itself.

    The paper's criterion always gains, so the budget must stop it. The predictive one
    stops by itself, and the allocator then knows what each bit would buy.
    """
    workspace = _workspace(rows, budget, on_step)
    graph, ledger = workspace.graph, workspace.ledger
    if (graph.sizes > 1).sum() > 1:
        _link(workspace, budget)
    order = graph.order()
    scopes, tables = zip(*(ledger.entries[child] for child in order), strict=True)
    n_optional = [len(graph.parents[v]) - graph.n_required[v] for v in order]
    counts = Counts(scopes, tables, rows.unit)
    return Plan(counts, n_optional, ledger.settle(), workspace.conditionals)


def _workspace(rows: Rows, budget: Budget, on_step: OnStep = None) -> Workspace:
    """Start with no links but those that are required."""
    is_predictive = budget.settings.is_predictive
    graph = Graph(rows.sizes, budget.settings)
    families = [graph.family(child) for child in range(len(graph))]
    start = Counts.of(rows, families)
    ledger = Ledger(start, budget, not is_predictive, on_step)
    criterion = (
        PredictiveCriterion(rows.unit, rows.weight, rows.sizes)
        if is_predictive
        else Criterion(rows.unit)
    )
    max_cells = max(start.n_rows, _FEWEST_CELLS) if is_predictive else _MOST_CELLS
    return Workspace(rows, criterion, graph, ledger, min(max_cells, _MOST_CELLS))


def _sketch(rows: Rows, budget: Budget) -> Workspace | None:
    """Climb on a sample of many records, which shows the strong links as well."""
    # Uneven weights make records worth fewer rows, and the sample goes by weight.
    worth = min(rows.multiplicities()[1].sum(), rows.weight / rows.unit)
    if worth < _SKETCH_STEP * _FEWEST_SKETCHED:
        return None
    sketch = _workspace(thinned(rows, _SKETCH_STEP), budget)
    climb(sketch, _CROWDED)
    return sketch


def _link(workspace: Workspace, budget: Budget) -> None:
    """Give each variable the parents that the criterion favours."""
    graph = workspace.graph
    if len(graph) > _CLIMBING_VARIABLES:
        order = association_order(workspace)
        deepen(workspace, order, order)
    elif budget.settings.is_predictive:
        climb(workspace, _CROWDED, _sketch(workspace.rows, budget))
        order = graph.order()
        deepen(workspace, order, [child for child in order if graph.parents[child]])
    else:
        climb(workspace)
