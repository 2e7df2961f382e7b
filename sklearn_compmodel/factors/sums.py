"""The terms of some variables, laid out as a few matrix products."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._typing import Floats, Numbers
from .contrasts import Contrasts
from .design import BLOCK_ENTRIES, Inputs
from .stored import MAX_DEGREE, Terms

BLOCK_ROWS = 2**11
"""Enough rows to hide Python's calls, and few enough to stay in the cache."""


class Product(NamedTuple):
    """What some inputs add to a run of outputs."""

    inputs: Inputs
    weights: Floats  # (n_outputs, n_inputs)
    outputs: slice

    def add_to(self, sums: Floats, states: NDArray[Any]) -> None:
        """Add to (outputs x rows) sums, for (variables x rows) states."""
        step = max(BLOCK_ROWS, BLOCK_ENTRIES // (1 + self.inputs.n_dense))
        for start in range(0, states.shape[1], step):
            rows = slice(start, start + step)
            self.inputs.add_to(
                sums[self.outputs, rows], self.weights, states[:, rows].T
            )


class TermSums(NamedTuple):
    """How to add up the terms of some children.

    Attributes
    ----------
    products : dict
        The product that is due before each child's turn, if there is one.
    outputs : dict
        Each child's rows among the sums.
    """

    products: dict[int, Product]
    outputs: dict[int, slice]
    n_outputs: int

    @classmethod
    def of(
        cls, blocks: Sequence[Terms], contrasts: Contrasts, ranks: Numbers | None = None
    ) -> TermSums:
        """Lay terms out for rows that are known, or else drawn in the order `ranks`.

        Known rows take one product. Drawn rows are halved again and again: before the
        middle of each run of children, its first half is multiplied into its second.
        So products stay large, though each child waits for the one before it.
        """
        ends = np.cumsum([0, *(len(terms.outputs) for terms in blocks)]).tolist()
        outputs = {t.child: slice(*ends[at : at + 2]) for at, t in enumerate(blocks)}
        due: dict[int, list[tuple[int, NDArray[np.bool_]]]] = {}
        for at, terms in enumerate(blocks):
            turns = np.zeros(len(terms.inputs), int)
            if ranks is not None:
                last = np.append(ranks, -1)[contrasts.variables(terms.inputs)].max(1)
                ready = ranks[list(outputs)].searchsorted(last, side="right")
                # The roundest turn from the input's first to the child's own.
                low = np.frexp((ready - 1).clip(0) ^ at)[1].clip(1) - 1
                turns = (at >> low << low) * (ready > 0)
            for turn in np.unique(turns).tolist():
                due.setdefault(turn, []).append((at, turns == turn))

        products = {}
        for turn, parts in due.items():
            listed = np.vstack([blocks[at].inputs[chosen] for at, chosen in parts])
            distinct, places = _distinct(listed, contrasts)
            inputs = Inputs(contrasts, distinct)
            places = np.argsort(inputs.order)[places]
            weights = np.zeros((ends[-1], len(distinct)))
            for at, chosen in parts:
                columns, places = np.split(places, [chosen.sum()])
                rows = weights[ends[at] : ends[at + 1]]
                np.add.at(rows.T, columns, blocks[at].coefficients[chosen])
            run = slice(ends[parts[0][0]], ends[parts[-1][0] + 1])
            products[blocks[turn].child] = Product(inputs, weights[run].copy(), run)
        return cls(products, outputs, ends[-1])


def _distinct(
    inputs: NDArray[Any], contrasts: Contrasts
) -> tuple[NDArray[Any], Numbers]:
    """Return the distinct inputs, the smoothest last, and each one's place there."""
    is_smooth = (contrasts.ranges(inputs.clip(0))[0] < 0) & (inputs >= 0)
    order = np.lexsort([*inputs.T, is_smooth.sum(axis=1)])
    steps = np.diff(inputs[order], axis=0, prepend=np.full((1, MAX_DEGREE), -2))
    is_new = steps.any(axis=1)
    return inputs[order[is_new]], (is_new.cumsum() - 1)[np.argsort(order)]
