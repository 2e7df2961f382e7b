"""What a variable's children say of its states.

A child's *news* is how likely all that is known of it and after it would be in each of
its states. It passes that on to a parent as the log-likelihood of each of the parent's
states, with its logits otherwise as they are on average over some trial particles.
"""

from __future__ import annotations

from collections.abc import Mapping
from itertools import groupby
from math import prod

import numpy as np

from .._typing import Floats
from ..factors import Network
from .arrays import TINY, Codes, padded, starts_of

# The product of two such exponentials stays within floating point.
_MAX_EFFECT = 300


def scaled(logs: Floats) -> Floats:
    """Return exponentials, of which the largest along the first axis is 1."""
    return np.exp(logs - logs.max(axis=0))


class TermLinks:
    """The children that depend on a parent by pairwise terms alone.

    Attributes
    ----------
    effects : ndarray of shape (n_child_states, n_states)
        What the parent adds to the logits of one child after another.
    """

    def __init__(self, effects: list[Floats], n_states: int) -> None:
        parts = [e * min(1, _MAX_EFFECT / (np.abs(e).max() + TINY)) for e in effects]
        self.effects, stop = np.vstack([np.zeros((0, n_states)), *parts]), 0
        self._groups = []
        for size, alike in groupby(map(len, parts)):
            run = slice(stop, stop := stop + size * len(list(alike)))
            factors = np.exp(self.effects[run]).reshape(-1, size, n_states)
            self._groups.append((run, factors.transpose(0, 2, 1)))

    def hear(self, logits: Floats, news: Floats) -> Floats:
        """Return (n_states, n_rows) logs, given the logits without these effects."""
        weights = np.exp(np.minimum(logits, _MAX_EFFECT))
        news = news * weights
        logs = np.zeros((self.effects.shape[1], logits.shape[1]))
        for run, factors in self._groups:
            shape = len(factors), -1, logits.shape[1]
            ratios = factors @ news[run].reshape(shape)
            ratios /= factors @ weights[run].reshape(shape) + TINY
            logs += np.log(np.maximum(ratios, TINY, out=ratios), out=ratios).sum(axis=0)
        return logs


class TableLink:
    """A child whose table holds the parent, with any pairwise terms between them.

    The tightest links are such, and a table and its terms may all but cancel. So they
    are heard as one.

    Parameters
    ----------
    table : ndarray of shape (n_child_steps, n_contexts)
        The child's table, out of logarithms.
    effects : ndarray of shape (n_child_states, n_states), or None
    """

    def __init__(
        self,
        network: Network,
        parent: int,
        child: int,
        table: Floats,
        effects: Floats | None,
    ) -> None:
        self._network, self._parent, self.child = network, parent, child
        self._table, step_of = table, network.step_of[child]
        shape, parents = network.log_tables[child].shape, network.table_parents[child]
        self._stride = np.intp(prod(shape[parents.index(parent) + 1 : -1]))
        if effects is None:
            effects = np.zeros((len(step_of), 1))
        else:
            # With the child's constant, each state's effects peak where it puts the
            # child. Only what is far from there then underflows.
            effects = effects + network.constant_effects(child)[:, None]
        self._effects = effects - effects.max(axis=0)
        # Each step's states, padded with one that counts for nothing.
        starts = starts_of(np.bincount(step_of))
        self._members = padded(np.arange(len(step_of)), starts, -1).T
        factors = np.exp(self._effects[self._members]) * (self._members >= 0)[..., None]
        self._factors = factors.transpose(0, 2, 1)

    def hear(
        self, states: Mapping[int, Codes], seen: Floats, logits: Floats, news: Floats
    ) -> Floats:
        """Return (n_states, n_rows) logs.

        Parameters
        ----------
        states : mapping of int to ndarray of shape (n_trials, n_rows)
            The table's parents. The likelihood is averaged over the other ones.
        seen : ndarray of shape (n_states, n_rows)
            The share of the trials in each of the parent's states.
        logits, news : ndarray of shape (n_child_states, n_rows)
            The logits are only read if the child has terms.
        """
        network, parent, child = self._network, self._parent, self.child
        contexts = network.contexts(child, states, states[parent].shape)
        if child in network.terms:
            logs = network.log_tables[child].reshape(-1, len(self._table))
            logits = logits - logs[contexts].mean(axis=0).T[network.step_of[child]]
            logits -= self._effects @ seen[: self._effects.shape[1]]
        elif child in network.log_shares:
            logits = logits + network.log_shares[child][:, None]
        weights = scaled(logits)
        both = self._factors @ np.hstack([weights * news, weights])[self._members]

        others = contexts - self._stride * network.steps(parent, states[parent])
        others = others[: None if len(states) > 1 else 1, None]
        cells = others + self._stride * network.step_of[parent][:, None]
        found = self._table.take(cells, axis=1)
        likely, total = (
            np.einsum("tpsr,tsr->psr", found, b) for b in np.split(both, 2, 2)
        )
        return np.log((likely / (total + TINY)).mean(axis=0) + TINY)
