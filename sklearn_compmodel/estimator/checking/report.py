"""What `check_fit` returns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from textwrap import wrap
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from ..._optional import require
from ..._typing import Floats
from ...domain import Domain, Variable

# The chance that a true model has any table flagged, or a cell of one table starred.
_FALSE_ALARMS = 0.05
_N_SHOWN, _WIDTH, _LABEL_WIDTH = 10, 88, 24


@dataclass(frozen=True, eq=False, repr=False)
class CrossTab:
    """A two-way table of the data beside the model's. It prints as a table.

    Attributes
    ----------
    names : tuple of two str
        The variables of the rows and of the columns.
    labels : tuple of two tuples of str
        Their groups. A long scale is in ranges, and the rarest of over 12 categories
        are ``<rest>``.
    observed, modelled : ndarray of shape (n_rows, n_columns)
        Shares of the whole table.
    cell_z : ndarray of shape (n_rows, n_columns)
        By how many standard errors each observed share is above the modelled one.
    z : float
        The misfit of the whole table, in standard errors of its chi-square.
    """

    names: tuple[str, str]
    labels: tuple[tuple[str, ...], tuple[str, ...]]
    observed: Floats
    modelled: Floats
    cell_z: Floats
    z: float

    @property
    def misplaced(self) -> float:
        """The share of the rows that would have to move for the tables to agree."""
        return float(np.abs(self.observed - self.modelled).sum() / 2)

    def to_frame(self) -> Any:
        """Return a pandas frame of observed, modelled and z, with a row a cell."""
        pandas = require("pandas", "pandas")
        cells = {"observed": self.observed, "modelled": self.modelled, "z": self.cell_z}
        index = pandas.MultiIndex.from_tuples(product(*self.labels), names=self.names)
        return pandas.DataFrame({k: v.ravel() for k, v in cells.items()}, index)

    def __repr__(self) -> str:
        is_off = np.abs(self.cell_z) > -ndtri(_FALSE_ALARMS / 2 / self.cell_z.size)
        cells = np.char.mod("%.1f", 100 * self.observed).astype(object)
        cells += np.char.mod(" (%.1f)", 100 * self.modelled)
        cells += np.where(is_off, "*", " ")
        # The variable of more groups runs down the page.
        down, across = sorted((0, 1), key=lambda axis: -cells.shape[axis])
        columns = [
            [_clipped(label, _LABEL_WIDTH) + " ", *column]
            for label, column in zip(
                self.labels[across], cells.transpose(across, down), strict=True
            )
        ]
        columns = [[text.rjust(max(map(len, c))) for text in c] for c in columns]
        stubs = ["", *(_clipped(label, _LABEL_WIDTH) for label in self.labels[down])]
        lines = [
            f"Rows: {self.names[down]}",
            f"Columns: {self.names[across]}",
            "Percent observed (modelled); * is more than chance",
        ]
        for stub, *row in zip(stubs, *columns, strict=True):
            lines.append("  ".join([stub.ljust(max(map(len, stubs))), *row]).rstrip())
        return "\n".join(lines)

    def _finding(self) -> str:
        at = np.unravel_index(np.abs(self.cell_z).argmax(), self.cell_z.shape)
        cell = " and ".join(
            _clipped(labels[group], _LABEL_WIDTH)
            for labels, group in zip(self.labels, at, strict=True)
        )
        observed, modelled = self.observed[at], self.modelled[at]
        return f"{cell}: {observed:.1%} observed, {modelled:.1%} modelled"


class FitCheck(Sequence[CrossTab]):
    """Two-way tables of the data beside the model's, the worst first.

    It is a sequence of `CrossTab`, and prints as a report on the first ten. Flagged
    tables lead, by their chi-square for each degree of freedom. The rest follow by `z`.

    Attributes
    ----------
    n_flagged : int
        How many of the first tables are off by more than `limit`.
    limit : float
        The `z` that a true model's worst table passes in one check of 20.
    names : tuple of str
        The variables that were checked.
    """

    def __init__(
        self,
        labels: Mapping[str, tuple[str, ...]],
        observed: Floats,
        modelled: Floats,
        cell_z: Floats,
        n_left_out: int,
    ) -> None:
        self._domain = Domain(tuple(Variable(*item) for item in labels.items()))
        self.names, self._n_left_out = self._domain.names, n_left_out
        self._cells = observed, modelled, cell_z
        self._starts = np.cumsum([0, *self._domain.sizes])

        def by_table(cells: NDArray[Any]) -> Floats:
            starts = self._starts[:-1]
            return np.add.reduceat(np.add.reduceat(1.0 * cells, starts), starts, 1)

        freedom = (by_table(observed + modelled > 0) - 1).clip(1)
        chi_square = by_table(cell_z**2 * (1 - (observed + modelled) / 2))
        # Wilson and Hilferty's cube root is normal, and puts all sizes on one scale.
        variance = 2 / (9 * freedom)
        self._z = (np.cbrt(chi_square / freedom) - 1 + variance) / np.sqrt(variance)
        first, second = np.triu(by_table(observed) > 0, 1).nonzero()
        self.limit = float(-ndtri(_FALSE_ALARMS / max(len(first), 1)))
        z, per_cell = self._z[first, second], (chi_square / freedom)[first, second]
        self.n_flagged = int((z > self.limit).sum())
        # Once a misfit is certain its size matters, and z also grows with the cells.
        order = np.lexsort([-z, -per_cell * (z > self.limit)])
        self._pairs = np.column_stack([first, second])[order]

    def table(self, first: str, second: str) -> CrossTab:
        """Return the table of two variables.

        Parameters
        ----------
        first, second : str
            The names of the rows' and the columns' variables.

        Returns
        -------
        CrossTab
        """
        a, b = self._domain.positions([first, second])
        block = tuple(slice(*self._starts[v : v + 2]) for v in (a, b))
        observed, modelled, cell_z = (cells[block].copy() for cells in self._cells)
        labels: Any = self._domain[a].states, self._domain[b].states
        names = self.names[a], self.names[b]
        return CrossTab(names, labels, observed, modelled, cell_z, float(self._z[a, b]))

    @overload
    def __getitem__(self, rank: int) -> CrossTab: ...
    @overload
    def __getitem__(self, rank: slice) -> list[CrossTab]: ...
    def __getitem__(self, rank: int | slice) -> CrossTab | list[CrossTab]:
        if isinstance(rank, slice):
            return [self[at] for at in range(len(self))[rank]]
        return self.table(*(self.names[v] for v in self._pairs[rank]))

    def __len__(self) -> int:
        return len(self._pairs)

    def __repr__(self) -> str:
        lines = [
            f"{self.n_flagged:,} of {len(self):,} two-way tables are off by more than "
            f"chance (z > {self.limit:.1f})."
        ]
        if self._n_left_out:
            lines.append(
                f"Only {len(self.names):,} variables, picked at random, were checked. "
                f"Name any of the other {self._n_left_out:,} in `variables`."
            )
        lines.append(f"\n{'z':>6}  misplaced  table, and its worst cell")
        for table in self[:_N_SHOWN]:
            names = " by ".join(" ".join(name.split()) for name in table.names)
            first, *more = wrap(names, _WIDTH - 19)
            lines.append(f"{table.z:6.1f}  {table.misplaced:9.1%}  {first}")
            lines += [f"{'':19}{text}" for text in [*more, "  " + table._finding()]]
        return "\n".join(lines)


def _clipped(text: str, width: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= width else f"{text[: width - 13]}...{text[-10:]}"
