"""The bits of each marginal against the bits of the data."""

from collections import Counter
from collections.abc import Sequence
from itertools import accumulate, compress
from typing import Any, Self

from sklearn.base import BaseEstimator

from ..estimator.state import fitted_state
from ..estimator.summary import bits_per_marginal
from ..model import CompositionalModel
from ..tables import newcomers
from .canvas import (
    LABEL_LENGTH,
    Display,
    label_rows,
    legend_above,
    list_inches,
    short_names,
)


class BitBudgetDisplay(Display):
    """The parts of a model laid end to end, on the way to the data's bits.

    Parameters
    ----------
    labels : sequence of str
        The name of each part.
    bits : sequence of int
        The bits of each part.
    data_bits : int
        The bits of the data.
    max_bits_ratio : float, default=1.0
        The budget as a share of `data_bits`. It is marked unless it is infinite.

    Attributes
    ----------
    bars_ : matplotlib BarContainer
        A bar for each part.
    ax_, figure_
        The axes and their figure.

    Examples
    --------
    >>> display = BitBudgetDisplay(["a", "b | a"], [20, 45], data_bits=400).plot()
    >>> [int(bar.get_x()) for bar in display.bars_]
    [0, 20]
    """

    def __init__(
        self,
        labels: Sequence[str],
        bits: Sequence[int],
        data_bits: int,
        max_bits_ratio: float = 1.0,
    ) -> None:
        self.labels = labels
        self.bits = bits
        self.data_bits = data_bits
        self.max_bits_ratio = max_bits_ratio

    @classmethod
    def from_estimator(cls, estimator: BaseEstimator, *, ax: Any = None) -> Self:
        """Draw the bits of a fitted estimator.

        Parameters
        ----------
        estimator : CompositionalModelEstimator
            A fitted estimator. Of a pipeline, pass the last step.
        ax : matplotlib Axes, default=None
            Where to draw. By default, in a new figure.

        Returns
        -------
        BitBudgetDisplay
        """
        state = fitted_state(estimator)
        bits = bits_per_marginal(state.model)
        return cls(
            ["(header)", *_marginal_labels(state.model)],
            [state.model.bits - sum(bits), *bits],
            state.data_bits,
            state.max_bits_ratio,
        ).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw on `ax`, or in a new figure."""
        width = 6.4 + 0.07 * max(map(len, self.labels))
        ax = self._open(ax, width, list_inches(len(self.bits)))
        font, step = label_rows(ax, self.labels)
        *starts, total = accumulate(self.bits, initial=0)
        self.bars_ = ax.barh(
            range(len(starts)), self.bits, left=starts, ec="C0", lw=0.5
        )
        if step == 1:
            ax.bar_label(
                self.bars_, map("{:,}".format, self.bits), padding=2, size=font
            )
        ax.axvspan(0, total, color="C0", alpha=0.12, label=f"model: {total:,}")
        ax.axvline(self.data_bits, color="0.2", label=f"data: {self.data_bits:,}")
        if self.max_bits_ratio not in (1, float("inf")):
            budget = self.max_bits_ratio * self.data_bits
            ax.axvline(budget, color="C3", ls="--", label=f"budget: {budget:,.0f}")
        ax.set_xlim(left=0)
        ax.set_xlabel("Bits, added up in order of composition")
        legend_above(ax)
        return self


def _marginal_labels(model: CompositionalModel) -> list[str]:
    """Name each marginal "new | earlier", or more briefly, and count its terms."""
    short = short_names(model.domain.names)
    cover = [marginal.variables for marginal in model.marginals]
    tables = accumulate(int(not entry.is_term) for entry in model.entries)
    n_entries = Counter(tables)
    labels: list[str] = []
    for variables, is_new in zip(cover, newcomers(cover), strict=True):
        names = [short[v] for v in variables]
        new = list(compress(names, is_new))
        earlier = [name for name in names if name not in new]
        label = " | ".join(", ".join(part) for part in (new, earlier) if part)
        if len(label) > LABEL_LENGTH and len(names) > 1:
            label = f"{(new + earlier)[0]} (+{len(names) - 1} more)"
        n_terms = n_entries[len(labels) + 1] - 1
        terms = f" and {n_terms:,} term{'s' * (n_terms > 1)}"
        labels.append(label + terms * (n_terms > 0))
    return labels
