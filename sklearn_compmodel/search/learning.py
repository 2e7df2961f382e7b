"""The search from end to end: plan tables, refine them, and stay within the budget."""

from ..rows import Counts, Rows, in_steps
from .budget import Budget, OnStep, bits_of
from .refining import Refiner
from .settings import Settings
from .spending import Learned, Spender
from .steps import StepOffer
from .structure import Plan, plan_tables


def learn(
    rows: Rows, settings: Settings, on_step: OnStep = None, data_bits: int | None = None
) -> Learned:
    """Learn a model of rows without gaps. `data_bits` defaults to the rows' own."""
    if data_bits is None:
        data_bits = bits_of(rows)
    budget = Budget(settings, rows.sizes, data_bits)
    tabled = settings.for_tables()
    steps = StepOffer.of(rows, tabled)
    seen = in_steps(rows, steps.step_of(rows.sizes[: len(tabled.names)]))
    plan = plan_tables(seen, Budget(tabled, seen.sizes, data_bits), on_step)
    if settings.has_target_last:
        plan = _with_last(plan, Counts.of(rows, [(len(tabled.names),)]))
    refiner = Refiner(rows, settings) if settings.has_terms else None
    return Spender(plan, steps, budget).spend(refiner)


def _with_last(plan: Plan, last: Counts) -> Plan:
    scopes, tables = plan.counts.scopes, plan.counts.tables
    counts = Counts([*scopes, *last.scopes], [*tables, *last.tables], last.unit)
    return plan._replace(counts=counts, n_optional=[*plan.n_optional, 0])
