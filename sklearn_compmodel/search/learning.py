"""The search from end to end: plan a cover, then store it within the budget."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from math import fsum

from .. import coding
from ..exceptions import UnacceptableModelError
from ..factors import Factor
from ..rows import Counts, Rows
from ..tables import Marginal
from .allocation import Allocation, allocate
from .budget import Budget, OnStep, Step
from .settings import Settings
from .storing import TableOffer
from .structure import Plan, plan_tables


@dataclass(frozen=True)
class Learned:
    """A model's factors, with the record of how they were found.

    `shortfall` is a warning for the user, if the budget left no room for dependence.
    """

    factors: tuple[Factor, ...]
    plan: Plan
    data_bits: int
    history: tuple[Step, ...]
    shortfall: str | None = None

    @property
    def marginals(self) -> tuple[Marginal, ...]:
        """The tables among the factors."""
        return tuple(f for f in self.factors if isinstance(f, Marginal))

    @property
    def counts(self) -> Counts:
        """The exact table of each marginal of the plan."""
        return self.plan.counts

    def with_counts(self, counts: Counts) -> "Learned":
        """Return the same with other exact tables."""
        return replace(self, plan=self.plan._replace(counts=counts))

    @property
    def stop_reason(self) -> str:
        """Whether the budget rejected a step."""
        return "converged" if all(s.accepted for s in self.history) else "budget"


def learn(
    rows: Rows, settings: Settings, on_step: OnStep = None, data_bits: int | None = None
) -> Learned:
    """Learn a model of rows without gaps. `data_bits` defaults to the rows' own."""
    if data_bits is None:
        data_bits = coding.data_bits(rows.sizes, *rows.multiplicities())
    budget = Budget(settings, rows.sizes, data_bits)
    plan = plan_tables(rows, budget, on_step)
    return _afford(plan, budget)


def refit(
    learned: Learned, counts: Counts, data_bits: int, settings: Settings
) -> Learned:
    """Apply precision and the budget again to a plan whose tables have changed."""
    sizes = [1] * len(settings.names)
    for variables, table in zip(counts.scopes, counts.tables, strict=True):
        for variable, size in zip(variables, table.shape, strict=True):
            sizes[variable] = size
    budget = Budget(settings, tuple(sizes), data_bits)
    return _afford(learned.plan._replace(counts=counts), budget)


def _afford(plan: Plan, budget: Budget) -> Learned:
    """Store a plan whole if it fits, and else as much of it as does."""
    tables = TableOffer(plan, budget)
    whole = tables.whole()
    move = "merge" if len(whole) < len(plan.counts.scopes) else "complete"
    last = budget.step(move, (), 0.0, budget.bits(whole))
    if last.accepted:
        return Learned(tuple(whole), plan, budget.data_bits, _closed(plan, last))

    found = allocate(tables.slots(), budget)
    lost_links = found is None or (_links(whole) and not _links(found.factors))
    factors, history, _ = found or _last_resort(tables, budget)
    if all(step.accepted for step in history):
        history.append(last._replace(move="complete"))
    # Constants are modelled exactly by nothing at all.
    warns = lost_links and max(budget.sizes) > 1
    shortfall = _shortfall(tables, factors, budget) if warns else None
    return Learned(tuple(factors), plan, budget.data_bits, tuple(history), shortfall)


def _closed(plan: Plan, last: Step) -> tuple[Step, ...]:
    """End the history of a plan that fits. Its last steps may fit only as a whole."""
    kept = list(takewhile(lambda s: s.bits < last.budget or not s.accepted, plan.steps))
    if last.move == "merge" or len(kept) < len(plan.steps):
        kept.append(last._replace(gain=fsum(s.gain for s in plan.steps[len(kept) :])))
    return tuple(kept)


def _links(factors: Sequence[Factor]) -> bool:
    return any(isinstance(f, Marginal) and len(f.variables) > 1 for f in factors)


def _last_resort(tables: TableOffer, budget: Budget) -> Allocation:
    """Lower the user's base, and then leave variables uniform."""
    settings = budget.settings
    if settings.cover is not None or settings.required:
        base = 1 if settings.base is None else tables.full_base
        what = "required pairs need" if settings.cover is None else "cover needs"
        raise UnacceptableModelError(
            f"The {what} {budget.bits(tables.least(base)):,} bits at base {base:,}, "
            f"but {budget.rule}. Ask for smaller marginals, lower base or raise "
            "max_bits_ratio."
        )
    return (
        allocate(tables.last_resorts(may_drop=False), budget)
        or allocate(tables.last_resorts(may_drop=True), budget)
        or Allocation([], [], 0.0)
    )


def _shortfall(tables: TableOffer, factors: Sequence[Factor], budget: Budget) -> str:
    independence = tables.least(tables.full_base)
    bases = [factor.base for factor in factors if isinstance(factor, Marginal)]
    outcome = ""
    if n_dropped := len(independence) - len(bases):
        outcome = f" {n_dropped} of {len(independence)} variables are left uniform."
    elif min(bases) < tables.full_base:
        outcome = " Their precision is lowered."
    return (
        f"The bit budget admits no dependence between the variables: {budget.rule}, "
        f"and independent variables at base {tables.full_base:,} take "
        f"{budget.bits(independence):,}.{outcome} Use more rows or raise "
        "max_bits_ratio."
    )
