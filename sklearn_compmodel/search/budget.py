"""The stopping rule: a step is taken only if the model stays below the budget."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import inf
from typing import NamedTuple

from ..coding import data_bits, model_bits
from ..factors import Factor
from ..rows import Rows, Variables
from .settings import Settings


class Step(NamedTuple):
    """One entry of `history_`.

    Attributes
    ----------
    move : str
        What was tried, such as ``"add"``, ``"remove"``, ``"reverse"`` or ``"refine"``.
    variables : tuple of str
        The marginal that the step gives.
    gain : float
        The step's gain under the criterion, in nats over all rows.
    bits : int
        The model's bits with the step.
    budget : float
        The bits that the model must stay below.
    accepted : bool
        False if the step was rejected for its bits.
    """

    move: str
    variables: tuple[str, ...]
    gain: float
    bits: int
    budget: float
    accepted: bool


OnStep = Callable[[Step], None] | None


@dataclass(frozen=True)
class Budget:
    """The bits that a model of some rows must stay below."""

    settings: Settings
    sizes: tuple[int, ...]
    data_bits: int

    @property
    def limit(self) -> float:
        """The number of bits that is too many."""
        ratio = self.settings.max_bits_ratio
        return ratio if ratio == inf else ratio * self.data_bits

    @property
    def rule(self) -> str:
        """The limit in words."""
        return (
            f"a model must stay below {self.limit:,.0f} bits (max_bits_ratio="
            f"{self.settings.max_bits_ratio:g} times the data's {self.data_bits:,})"
        )

    def full_base(self, n_rows: int) -> int:
        """Return the highest base that a model of so many rows may have."""
        return min(self.settings.base or n_rows, n_rows)

    def bits(self, factors: Sequence[Factor]) -> int:
        """Return what a whole model takes."""
        return model_bits(factors, self.sizes)

    def step(self, move: str, variables: Variables, gain: float, bits: int) -> Step:
        """Judge a step after which the model has so many bits."""
        names, limit = self.settings.named(variables), self.limit
        return Step(move, names, float(gain), int(bits), limit, bool(bits < limit))


def bits_of(rows: Rows) -> int:
    """Return the bits of the data. A gap is one more symbol of its column."""
    n_symbols = (rows.has_gaps + rows.sizes).tolist()
    return data_bits(n_symbols, *rows.multiplicities())
