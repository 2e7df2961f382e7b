"""The cover as a grid of variables against marginals."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from ..estimator.state import fitted_state
from .canvas import (
    Display,
    label_rows,
    legend_above,
    list_inches,
    short_names,
    size_in_points,
)


class PersegramDisplay(Display):
    """Variables against the marginals that hold them, in order of composition.

    A square marks where a variable first enters, and a circle each later use. Terms
    are far more than tables, so they are dots in the column of the table they refine.

    Parameters
    ----------
    cover : sequence of tuple of str
        The variables of each marginal.
    names : sequence of str
        All variables. Those in no marginal get an empty row.
    is_term : sequence of bool, default=None
        Which entries of `cover` are terms. By default, none.

    Attributes
    ----------
    entries_, reuses_, terms_ : matplotlib PathCollection
        The squares, the circles and the dots.
    ax_, figure_
        The axes and their figure.

    Examples
    --------
    >>> display = PersegramDisplay([("a", "b"), ("b", "c")], ["a", "b", "c"]).plot()
    >>> display.reuses_.get_offsets().tolist()
    [[2.0, 1.0]]
    """

    def __init__(
        self,
        cover: Sequence[Sequence[str]],
        names: Sequence[str],
        is_term: Sequence[bool] | None = None,
    ) -> None:
        self.cover = cover
        self.names = names
        self.is_term = is_term

    @classmethod
    def from_estimator(cls, estimator: BaseEstimator, *, ax: Any = None) -> Self:
        """Draw the cover of a fitted estimator.

        Parameters
        ----------
        estimator : CompositionalModelEstimator
            A fitted estimator. Of a pipeline, pass the last step.
        ax : matplotlib Axes, default=None
            Where to draw. By default, in a new figure.

        Returns
        -------
        PersegramDisplay
        """
        model = fitted_state(estimator).model
        is_term = [entry.is_term for entry in model.entries]
        return cls(model.cover, model.domain.names, is_term).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw on `ax`, or in a new figure."""
        tables: list[Sequence[str]] = []
        dots: set[tuple[int, str]] = set()
        for at, entry in enumerate(self.cover):
            if self.is_term is not None and self.is_term[at]:
                dots.update((len(tables), name) for name in entry)
            else:
                tables.append(entry)
        rows: dict[str, int] = {}
        entries: tuple[list[int], list[int]] = [], []
        reuses: tuple[list[int], list[int]] = [], []
        for number, marginal in enumerate(tables, start=1):
            for name in marginal:
                xs, ys = reuses if name in rows else entries
                xs.append(number)
                ys.append(rows.setdefault(name, len(rows)))
        spans = [[rows[name] for name in marginal] for marginal in tables]
        for name in self.names:
            rows.setdefault(name, len(rows))
        short = dict(zip(self.names, short_names(self.names), strict=True))
        labels = [short[name] for name in rows]

        n_columns = max(len(tables), 1)
        # A wide figure is shrunk to fit a page or a notebook, and its labels with it.
        width = min(max(list_inches(n_columns), 4), 9) + 0.07 * max(map(len, labels))
        ax = self._open(ax, width, list_inches(len(rows)))
        label_rows(ax, labels)
        across, down = size_in_points(ax)
        area = max(1, min(7, 1.5 * across / n_columns, 0.8 * down / len(rows))) ** 2
        numbers = range(1, len(spans) + 1)
        ax.vlines(numbers, list(map(min, spans)), list(map(max, spans)), "0.6", lw=0.7)
        self.entries_ = ax.scatter(
            *entries, area, "C0", marker="s", label="enters", zorder=3
        )
        self.reuses_ = ax.scatter(
            *reuses, area, "white", edgecolors="C1", label="is used again", zorder=3
        )
        points = sorted((number, rows[name]) for number, name in dots)
        self.terms_ = ax.scatter(
            *np.reshape(points, (-1, 2)).T,
            area / 4,
            "0.45",
            linewidths=0,
            label="is in its terms" if dots else None,
        )
        ax.set(xlim=(0.3, n_columns + 0.7), xlabel="Marginal, in order of composition")
        ax.locator_params(axis="x", integer=True, min_n_ticks=1)
        ax.grid(axis="y", color="0.93")
        ax.set_axisbelow(True)
        legend_above(ax)
        return self
