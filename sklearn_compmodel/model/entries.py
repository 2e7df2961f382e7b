"""The entries of a cover, and each one's share of what the model says of a row."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from .._typing import Floats
from ..domain import GAP, Domain
from ..factors import Contrasts, Network, Terms
from ..inference.arrays import Codes
from ..inference.elimination import with_state
from ..inference.rows import RowInference
from ..tables import newcomers


class Entry(NamedTuple):
    """A table or a term.

    Attributes
    ----------
    variables : tuple of int
        Positions in the domain. A term's child comes last.
    base : int or None
        None for a distribution that was not fitted.
    is_term : bool
    """

    variables: tuple[int, ...]
    base: int | None
    is_term: bool


class Cover:
    """Each table, followed by the terms of the variables that it brings in."""

    def __init__(
        self, tables: Sequence[Entry], terms_of: Mapping[int, Terms], domain: Domain
    ) -> None:
        self.entries: list[Entry] = []
        self._table_of = np.full(len(domain), -1)
        self._terms_of: dict[int, tuple[slice, list[int]]] = {}
        contrasts, scopes = Contrasts(domain), [table.variables for table in tables]
        # The last scope brings in the variables that no table holds.
        scopes.append(tuple(range(len(domain))))
        brought = map(list, map(compress, scopes, newcomers(scopes)))
        for source, children in enumerate(brought):
            self._table_of[children] = len(self.entries) if source < len(tables) else -1
            self.entries += tables[source : source + 1]
            for child in children:
                if terms := terms_of.get(child):
                    # A term over its child alone counts as part of the table.
                    others, start = contrasts.scopes(terms.inputs)[0], len(self.entries)
                    kept = [at for at, scope in enumerate(others) if scope]
                    self.entries += [
                        Entry((*others[at], child), terms.base, True) for at in kept
                    ]
                    self._terms_of[child] = slice(start, len(self.entries)), kept

    def log_terms(self, inference: RowInference, codes: Codes) -> Floats:
        """Return each entry's share of the rows' log-probabilities, entries first."""
        shares = self._blank(codes)
        np.add.at(shares, self._table_of, inference.log_cells(codes))
        for rows, states, weights in self._completions(inference, codes):
            for child in self._terms_of:
                known = weights * (codes[rows, child, None] >= 0)
                self._move(
                    shares,
                    rows,
                    child,
                    self._mean(inference.network, child, states, known),
                )
        return shares

    def log_odds_terms(
        self, inference: RowInference, codes: Codes, target: int, rivals: Codes
    ) -> Floats:
        """Return each entry's share of the log-odds of two states, entries first."""
        n_variables = len(self._table_of)
        if inference.completions.is_parent[target]:
            sides = (with_state(codes, n_variables, target, s) for s in rivals.T)
            shares = np.subtract(*(self.log_terms(inference, side) for side in sides))
        else:
            shares, asked = (
                self._blank(codes),
                with_state(codes, n_variables, target, GAP),
            )
            found = (
                self._completions(inference, asked) if target in self._terms_of else ()
            )
            for rows, states, weights in found:
                for sign, side in zip((1, -1), rivals[rows].T, strict=True):
                    states[target] = side[:, None]
                    self._move(
                        shares,
                        rows,
                        target,
                        sign * self._mean(inference.network, target, states, weights),
                    )
        logs = np.take_along_axis(inference.log_posterior(codes, target), rivals, 1)
        shares[self._table_of[target]] += logs[:, 0] - logs[:, 1] - shares.sum(axis=0)
        return shares

    def _blank(self, codes: Codes) -> Floats:
        return np.zeros((len(self.entries) + (self._table_of.min() < 0), len(codes)))

    def _completions(
        self, inference: RowInference, codes: Codes
    ) -> Iterator[tuple[Codes, Codes, Floats]]:
        chosen = np.full(len(codes), bool(self._terms_of))
        for rows, particles, _ in inference.completions(codes, chosen):
            yield rows, particles.states, particles.shares

    def _mean(
        self, network: Network, child: int, states: Codes, weights: Floats
    ) -> Floats:
        found = network.term_shares(child, states.reshape(len(states), -1))
        found = found[self._terms_of[child][1]].reshape(-1, *weights.shape)
        return np.einsum("trp,rp->tr", found, weights)

    def _move(self, shares: Floats, rows: Codes, child: int, amounts: Floats) -> None:
        """Move amounts from a child's table to its terms."""
        shares[self._terms_of[child][0], rows] += amounts
        shares[self._table_of[child], rows] -= amounts.sum(axis=0)
