"""Answers for rows of codes, with gaps summed out: exactly where that is cheap."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from .._typing import Floats
from ..domain import GAP
from ..factors import Network
from ..hashing import Keys, uniforms
from .arrays import Codes, Indices, Mask, log, log_sum, pick
from .elimination import ListedRows, rows_with_gaps, with_state
from .estimates import Completions, gap_chances

MAX_ROW_COST = 2**20
"""The most table cells that an exact sum over one row's gaps may read."""


class RowInference:
    """A network, laid out to be read for many rows at once.

    Rows go to elimination if the conditionals can be listed. Those that it finds too
    costly, or else all with gaps, are summed by weighted completions.

    Parameters
    ----------
    network : Network
    limit : int
        The cells that elimination may read for a row, and that terms may be listed in.
    work : float
        A factor of the number of completions.
    """

    def __init__(
        self, network: Network, limit: int = MAX_ROW_COST, work: float = 1
    ) -> None:
        self.network, self._limit = network, limit
        self.completions = Completions(network, work)
        self._sizes = network.domain.sizes
        # Without terms, a state within its step is independent of all else.
        self._log_shares = {} if network.terms else network.log_shares

    @cached_property
    def listed(self) -> ListedRows | None:
        """The conditionals as tables: in steps if there are no terms."""
        network, variables = self.network, range(len(self._sizes))
        if not network.terms:
            return ListedRows(network.tables, self._limit)
        if sum(map(network.n_cells, variables)) > self._limit // 4:
            return None
        return ListedRows(list(map(network.listed, variables)), self._limit)

    def _in_steps(self, codes: Codes) -> Codes:
        steps = codes.copy(order="F") if self._log_shares else codes
        for v in self._log_shares.keys() & range(codes.shape[1]):
            steps[:, v] = np.append(self.network.step_of[v], [GAP, GAP])[codes[:, v]]
        return steps

    def _known_shares(self, codes: Codes) -> Iterator[tuple[int, Floats]]:
        for v, shares in self._log_shares.items():
            yield v, np.append(shares, [0, 0])[codes[:, v]]

    def _unlisted(self, codes: Codes) -> Mask:
        """Return a mask of the rows that are left to completions, to begin with."""
        left = np.zeros(len(codes), bool)
        if self.listed is None:
            left[rows_with_gaps(codes)] = True
        return left

    def log_probability(self, codes: Codes) -> Floats:
        """Return the log-probability of each row's known cells."""
        left = self._unlisted(codes)
        if self.listed:
            logs = self.listed.log_probability(self._in_steps(codes), left)
            logs += sum(shares for _, shares in self._known_shares(codes))
        else:
            logs = np.empty(len(codes))
            logs[~left] = self.network.log_probability(_rows(codes, ~left))
        for rows, particles, _ in self.completions(codes, left):
            logs[rows] = particles.log_totals
        return logs

    def log_cells(self, codes: Codes) -> Floats:
        """Return each variable's share of `log_probability`, variables first."""
        left = self._unlisted(codes)
        if self.listed:
            logs = self.listed.log_cells(self._in_steps(codes), left)
            for v, shares in self._known_shares(codes):
                logs[v] += shares
        else:
            logs = np.empty(codes.shape[::-1])
            logs[:, ~left] = self.network.log_probabilities(_rows(codes, ~left))
        for rows, particles, _ in self.completions(codes, left):
            gaps, states = codes[rows].T < 0, particles.states
            each = self.network.log_probabilities(states.reshape(len(gaps), -1).T)
            each = np.where(particles.shares > 0, each.reshape(states.shape), 0)
            means = np.einsum("vrp,rp->vr", each, particles.shares) * ~gaps
            # What it costs to steer the gaps goes to the cells that depend on them.
            heirs = ~gaps & [gaps[list(p)].any(axis=0) for p in self.network.parents]
            rest = particles.log_totals - means.sum(axis=0)
            logs[:, rows] = means + heirs * rest / heirs.sum(axis=0).clip(1)
        return logs

    def log_posterior(self, codes: Codes, target: int) -> Floats:
        """Return the log-probabilities of a variable's states, given the rest."""
        left = np.zeros(len(codes), bool)
        if self.listed:
            logs = self.listed.log_posterior(self._in_steps(codes), target, left)
            if target in self._log_shares:
                logs = logs[:, self.network.step_of[target]] + self._log_shares[target]
        elif self.completions.is_parent[target]:
            logs, left = np.empty((len(codes), self._sizes[target])), ~left
        else:
            left[rows_with_gaps(codes.T[list(self.network.parents[target])].T)] = True
            logs = np.empty((self._sizes[target], len(codes))).T
            logs[~left] = self.network.log_conditional(_rows(codes, ~left), target)
        if left.any():
            asked = with_state(codes, len(self._sizes), target, GAP)
            for rows, particles, is_exact in self.completions(asked, left):
                at, size = np.arange(len(rows)), self._sizes[target]
                logs[rows] = log(gap_chances(particles, target, size, at, is_exact)).T
        by_state = np.ascontiguousarray(logs.T)
        by_state -= log_sum(by_state)
        return by_state.T

    def marginals(self, codes: Codes) -> Iterator[tuple[Indices, Indices, Floats]]:
        """Yield rows, variables and probabilities of all gaps, states first."""
        left = self._unlisted(codes)
        if self.listed:
            for found in self.listed.marginals(self._in_steps(codes), left):
                yield from self._in_states(*found)
        for rows, particles, is_exact in self.completions(codes, left):
            gaps = codes[rows].T < 0
            for v in np.flatnonzero(gaps.any(axis=1)).tolist():
                at, size = np.flatnonzero(gaps[v]), self._sizes[v]
                chances = gap_chances(particles, v, size, at, is_exact)
                yield rows[at], np.full(len(at), v), chances

    def _in_states(
        self, rows: Indices, variables: Indices, chances: Floats
    ) -> Iterator[tuple[Indices, Indices, Floats]]:
        """Share the probabilities of steps out among their states."""
        plain = np.ones(len(rows), bool)
        for v in self._log_shares.keys() & np.unique(variables).tolist():
            plain &= ~(at := variables == v)
            shares = np.exp(self._log_shares[v])[:, None]
            yield (
                rows[at],
                variables[at],
                chances[:, at][self.network.step_of[v]] * shares,
            )
        if plain.any():
            yield rows[plain], variables[plain], chances[:, plain]

    def completed(self, codes: Codes, keys: Keys) -> Codes:
        """Draw each row's gaps given its other cells. Its key decides the draw."""
        left, n_variables = self._unlisted(codes), len(self._sizes)
        if self.listed:
            filled = self.listed.completed(self._in_steps(codes), keys, left)
            for v, shares in self._log_shares.items():
                steps, step_of = filled[:, v], self.network.step_of[v]
                # Each step's shares add up to 1, so step i spans i to i + 1.
                points = steps + uniforms(keys, n_variables + v)
                states = np.exp(shares).cumsum()[:-1].searchsorted(points, "right")
                states = np.minimum(states, step_of.searchsorted(steps, "right") - 1)
                filled[:, v] = np.where(codes[:, v] < 0, states, codes[:, v])
        else:
            filled = codes.copy(order="F")
        for rows, particles, _ in self.completions(codes, left, keys):
            chosen = pick(particles.shares.T, uniforms(keys[rows], n_variables))
            filled[rows] = particles.states[:, np.arange(len(rows)), chosen].T
        return filled


def _rows(codes: Codes, chosen: Mask) -> Codes:
    return codes if chosen.all() else codes.T.compress(chosen, axis=1).T
