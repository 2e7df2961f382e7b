"""Tell each gap what the known cells after it say, so that draws aim at them.

A gap hears from each of its children how likely the child's own news would be in each
of the gap's states, with the child's other parents as a few trial particles have them.
Guides only steer the draws: the weights make up for whatever they get wrong.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from itertools import groupby
from math import prod, sqrt
from typing import Any, NamedTuple

import numpy as np

from ..factors import Network
from ..hashing import Keys, scramble
from .arrays import TINY, Codes, Floats, Indices, Mask, log, starts_of, tally
from .particles import Particles, draw_particles

# Trial particles of a row. Half as many lose accuracy, and twice as many gain little.
N_TRIALS = 8
# How far each sweep moves the guides. Full steps would swing between two causes.
_STEPS = (0.8, 0.7, 0.7, 0.5, 0.5, 0.5, 0.5, 0.5)
# A row has sweep i only if its log-weights have a variance of i**2 times this.
_SPREAD = 0.15
# Or if its beliefs have just leapt by so many nats, since they may have overshot to
# where all trials agree.
_LEAP = 5
# Keeps a state within reach though a table's zeros rule it out in all the trials.
_FLOOR = 1e-12
# The product of two such exponentials stays within floating point.
_MAX_EFFECT = 300
# Entries of a work array that stays in the cache.
_BLOCK_ENTRIES = 2**17
# Stands for the infinite surprise of a particle that a zero has ruled out.
_DEAD = 1e9


class Links(NamedTuple):
    """How a variable's states move the logits of its children, by pairwise terms.

    Attributes
    ----------
    in_tables : dict
        For each child whose table holds it, the (n_child_states, n_states) effects.
        They have one column of zeros if there are none.
    slots : ndarray of shape (n_slots,)
        The other children's states, among those of all variables.
    effects : ndarray of shape (n_slots, n_states)
    groups : list
        For such children of one size, their run of slots and the exponentials of
        their effects, as (n_children, n_states, size).
    """

    in_tables: dict[int, Floats]
    slots: Indices
    effects: Floats
    groups: list[tuple[slice, Floats]]


class Guide:
    """A network's links, laid out from each parent to its children."""

    def __init__(self, network: Network, work: float) -> None:
        self._network, self._spread = network, _SPREAD / sqrt(work)
        self._starts = starts_of(np.array(network.domain.sizes))
        self._runs = list(map(slice, self._starts[:-1], self._starts[1:]))
        self._tables = [
            np.exp(logs).reshape(-1, logs.shape[-1]).T + _FLOOR
            for logs in network.log_tables
        ]
        self._children: list[list[int]] = [[] for _ in network.order]
        for child in sorted(network.order, key=network.domain.sizes.__getitem__):
            for parent in network.parents[child]:
                self._children[parent].append(child)
        self._links: dict[int, Links] = {}

    def __call__(
        self,
        codes: Codes,
        keys: Keys,
        allowed: Mapping[int, Floats] = {},
        needed: Collection[int] | None = None,
        n_trials: int = N_TRIALS,
    ) -> tuple[dict[int, Floats], Floats]:
        """Return guides for (variables x rows) codes, and how well they do.

        The last is the variance of each row's log-weights in its final trial.
        """
        news = np.ones((self._starts[-1], len(keys)))
        for v, run in enumerate(self._runs):
            if needed is None or v in needed:
                states = np.arange(run.stop - run.start)[:, None]
                news[run] = (codes[v] < 0) | (codes[v] == states)
        for v, shares in allowed.items():
            news[self._runs[v]] *= shares[:, None]
        rows, spreads = np.arange(len(keys)), np.zeros(len(keys))
        leaps = np.zeros(len(keys))
        for sweep in range(len(_STEPS) + 1):
            own = news.take(rows, axis=1)
            logits = np.zeros_like(own)
            trial = draw_particles(
                self._network,
                np.repeat(codes[:, rows, None], n_trials, axis=2),
                scramble(keys[rows], sweep),
                self._by_variable(own),
                allowed=allowed,
                needed=needed,
                mean_logits=self._by_variable(logits, self._network.terms),
            )
            spreads[rows] = trial.log_weights.clip(-_DEAD).var(axis=1)
            is_open = (spreads[rows] >= self._spread * sweep**2) | (leaps > _LEAP)
            if sweep == len(_STEPS) or not is_open.any():
                break
            leaps = self._sweep(trial, is_open, own, logits, allowed, _STEPS[sweep])
            news[:, rows], rows, leaps = own, rows[is_open], leaps[is_open]
        return self._by_variable(news), spreads

    def _by_variable(self, values: Floats, chosen: Any = None) -> dict[int, Floats]:
        chosen = self._network.order if chosen is None else chosen
        return {v: values[self._runs[v]] for v in chosen}

    def _sweep(
        self,
        trial: Particles,
        is_open: Mask,
        news: Floats,
        logits: Floats,
        allowed: Mapping[int, Floats],
        step: float,
    ) -> Floats:
        """Renew the news of the open rows' gaps, from the last variable back.

        Returns the largest divergence in each row between a gap's old and new beliefs.
        """
        leaps = np.zeros(len(is_open))
        for v, (drawn, chances) in reversed(trial.chances.items()):
            if not len(rows := drawn[is_open[drawn]]):
                continue
            links, run = self._links_of(v), self._runs[v]
            seen = tally(trial.states[v, rows], len(chances)) / chances.shape[2]
            cells = links.slots[:, None] * news.shape[1] + rows
            apart = logits.take(cells) - links.effects @ seen
            logs = _from_terms(links, apart, news.take(cells))
            logs += self._from_tables(v, rows, trial, seen, news, logits)
            if v in allowed:
                logs += log(allowed[v])[:, None]
            old = np.log(news[run, rows] + TINY)
            move = step * (logs - old)
            news[run, rows] = _scaled(old + move)
            before = chances.mean(axis=2)[:, is_open[drawn]]
            after = _scaled(np.log(before + TINY) + move)
            after /= after.sum(axis=0)
            leap = np.einsum("sr,sr->r", after - before, move.clip(-_DEAD))
            leaps[rows] = np.maximum(leaps[rows], leap)
            # Earlier gaps need not explain again what this one now explains.
            logits.put(cells, apart + links.effects @ after)
        return leaps

    def _from_tables(
        self,
        parent: int,
        rows: Indices,
        trial: Particles,
        seen: Floats,
        news: Floats,
        logits: Floats,
    ) -> Floats:
        """Return what a parent hears from the children whose tables hold it."""
        network, logs = self._network, np.zeros_like(seen)
        size, n_trials = len(seen), trial.states.shape[2]
        for child, effects in self._links[parent].in_tables.items():
            run = self._runs[child]
            cost = max(effects.size, n_trials * size * len(self._tables[child]))
            step = max(1, _BLOCK_ENTRIES // cost)
            for at in (
                slice(start, start + step) for start in range(0, len(rows), step)
            ):
                states = {
                    v: trial.states[v, rows[at]].T for v in network.table_parents[child]
                }
                apart = logits[run, rows[at]] - (effects @ seen[: effects.shape[1], at])
                logs[:, at] += self._from_table(
                    parent, child, states, apart, news[run, rows[at]]
                )
        return logs

    def _from_table(
        self,
        parent: int,
        child: int,
        states: dict[int, Codes],
        logits: Floats,
        news: Floats,
    ) -> Floats:
        """Return what a child tells a parent of its table, as (n_states, n_rows).

        `logits` are the child's mean ones, without the parent's terms. The table's
        other parents are averaged over their (n_trials, n_rows) `states`.
        """
        network, table = self._network, self._tables[child]
        contexts = network.contexts(child, states, states[parent].shape)
        step_of, shape = network.step_of[child], network.log_tables[child].shape
        if child in network.terms:
            logits -= (
                network.log_tables[child]
                .reshape(-1, shape[-1])[contexts]
                .mean(0)
                .T[step_of]
            )
        elif child in network.log_shares:
            logits += network.log_shares[child][:, None]
        logits = logits[:, None] + self._links[parent].in_tables[child][:, :, None]
        weights = _scaled(logits)
        both = np.stack([weights * news[:, None], weights], axis=1)
        if child in network.log_shares:
            in_step = step_of == np.arange(len(table))[:, None]
            both = (in_step @ both.reshape(len(both), -1)).reshape(-1, *both.shape[1:])

        stride = np.intp(prod(shape[list(states).index(parent) + 1 : -1]))
        contexts -= stride * network.steps(parent, states[parent])
        others = contexts[: None if len(states) > 1 else 1, None]
        found = table.take(others + stride * network.step_of[parent][:, None], axis=1)
        likely, total = np.einsum("tpsr,tbsr->bpsr", found, both)
        return np.log((likely / total).mean(axis=0) + TINY)

    def _links_of(self, parent: int) -> Links:
        if parent not in self._links:
            network, size = self._network, self._network.domain.sizes[parent]
            found = network.pair_effects(parent, self._children[parent])
            in_tables = {
                child: found.pop(child, np.zeros((network.domain.sizes[child], 1)))
                for child in self._children[parent]
                if parent in network.table_parents[child]
            }
            slots = np.r_[0:0, *(self._runs[child] for child in found)]
            parts = [
                e * min(1, _MAX_EFFECT / (np.abs(e).max() + TINY))
                for e in found.values()
            ]
            effects, groups, stop = np.vstack([np.zeros((0, size)), *parts]), [], 0
            for width, members in groupby(map(len, parts)):
                run = slice(stop, stop := stop + width * len(list(members)))
                factors = np.exp(effects[run]).reshape(-1, width, size)
                groups.append((run, factors.transpose(0, 2, 1)))
            self._links[parent] = Links(in_tables, slots, effects, groups)
        return self._links[parent]


def _scaled(logs: Floats) -> Floats:
    return np.exp(logs - logs.max(axis=0))


def _from_terms(links: Links, logits: Floats, news: Floats) -> Floats:
    """Return what terms tell a parent, given its children's logits without them."""
    weights = np.exp(np.minimum(logits, _MAX_EFFECT))
    news *= weights
    logs = np.zeros((links.effects.shape[1], logits.shape[1]))
    for run, factors in links.groups:
        shape = len(factors), -1, logits.shape[1]
        ratios = factors @ news[run].reshape(shape)
        ratios /= factors @ weights[run].reshape(shape) + TINY
        logs += np.log(np.maximum(ratios, TINY, out=ratios), out=ratios).sum(axis=0)
    return logs
