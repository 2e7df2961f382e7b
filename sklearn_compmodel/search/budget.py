"""The stopping rule: turn a plan's exact tables into a model below the budget."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf

from ..coding import model_bits
from ..exceptions import UnacceptableModelError
from ..tables import Marginal
from .allocation import Allocation, Market, base_ladder, with_parents
from .ledger import Step
from .settings import Settings
from .storing import Draft, merge_contained, store, with_expectations
from .structure.graph import Graph

# With a target, bits go first to the marginals that hold it.
_WORTH_WITHOUT_TARGET = 0.01


@dataclass(frozen=True)
class Budget:
    """The bits that a model of some rows must stay below, and how to get there."""

    settings: Settings
    sizes: tuple[int, ...]
    unit: int
    data_bits: int

    @property
    def limit(self) -> float:
        """The number of bits that is too many."""
        ratio = self.settings.max_bits_ratio
        return ratio if ratio == inf else ratio * self.data_bits

    def store_whole(self, plan: Sequence[Draft]) -> tuple[list[Draft], list[Marginal]]:
        """Store a plan as it is, whatever that takes."""
        drafts = merge_contained(plan) if self.settings.cover is None else list(plan)
        tuned = self.settings.criterion == "predictive"
        return drafts, store(drafts, self.unit, tuned)[0]

    def allocate(self, plan: Sequence[Draft]) -> tuple[Allocation, str | None]:
        """Cut a plan down to the budget. Also return a warning, if one is due."""
        settings, full_base = self.settings, plan[0].base
        plan = with_expectations(plan, self.unit)
        if settings.cover is None:
            n_required = Graph(self.sizes, settings).n_required
            shapes = [
                [
                    with_parents(draft, n_parents)
                    for n_parents in range(
                        n_required[draft.variables[-1]], len(draft.variables)
                    )
                ]
                for draft in plan
            ]
        else:
            shapes = [[draft] for draft in plan]
        worth = [
            1.0
            if settings.target in (None, *draft.variables)
            else _WORTH_WITHOUT_TARGET
            for draft in plan
        ]
        ladder = base_ladder(full_base)
        bases = ladder if settings.base is None else [full_base]
        market = Market(shapes, bases, worth, self.unit, settings, self.sizes)
        found = market.buy(self.limit, may_drop=False)
        smallest = [drafts[0] for drafts in shapes]
        if found is not None:
            planned, kept = (
                any(len(draft.variables) > 1 for draft in drafts)
                for drafts in (plan, found.drafts)
            )
            lost = planned and not kept
            return found, self._shortfall(smallest, found) if lost else None
        if settings.cover is not None or settings.required:
            cheapest = [draft._replace(base=bases[0]) for draft in smallest]
            what = "required pairs need" if settings.cover is None else "cover needs"
            raise UnacceptableModelError(
                f"The {what} {self._bits(cheapest):,} bits at base {bases[0]:,}, but "
                f"{self._rule}. Ask for smaller marginals, lower base or raise "
                "max_bits_ratio."
            )
        market = Market(
            [[d] for d in smallest], ladder, worth, self.unit, settings, self.sizes
        )
        found = (
            market.buy(self.limit, may_drop=False)
            or market.buy(self.limit, may_drop=True)
            or Allocation([], [], [], 0.0)
        )
        is_exact = max(self.sizes) == 1
        return found, None if is_exact else self._shortfall(smallest, found)

    def rejection(self, marginals: Sequence[Marginal]) -> Step:
        """Return the step that records a whole plan as too dear."""
        bits = model_bits(marginals, self.sizes)
        return Step("complete", (), 0.0, bits, self.limit, accepted=False)

    @property
    def _rule(self) -> str:
        return (
            f"a model must stay below {self.limit:,.0f} bits (max_bits_ratio="
            f"{self.settings.max_bits_ratio:g} times the data's {self.data_bits:,})"
        )

    def _bits(self, drafts: Sequence[Draft]) -> int:
        return model_bits(store(drafts, self.unit, tuned=False)[0], self.sizes)

    def _shortfall(self, independence: Sequence[Draft], found: Allocation) -> str:
        n_dropped = len(independence) - len(found.drafts)
        outcome = ""
        if n_dropped:
            outcome = f" {n_dropped} of {len(independence)} variables are left uniform."
        elif any(draft.base < independence[0].base for draft in found.drafts):
            outcome = " Their precision is lowered."
        return (
            f"The bit budget admits no dependence between the variables: {self._rule}, "
            f"and independent variables at base {independence[0].base:,} take "
            f"{self._bits(independence):,}.{outcome} Use more rows or raise "
            "max_bits_ratio."
        )
