"""Tell each gap what the known cells after it say, so that draws aim at them.

A few trial particles are drawn, and a sweep from the last variable back lets each gap
hear from its children. What it hears is its guide in the next trial. Guides only steer
the draws: the weights make up for whatever they get wrong, such as ignoring products.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from math import sqrt
from typing import Any, NamedTuple

import numpy as np

from .._typing import Floats
from ..factors import Network
from ..hashing import Keys, scramble
from .arrays import TINY, Codes, Indices, Mask, log, starts_of, tally
from .links import TableLink, TermLinks, scaled
from .particles import Particles, draw_particles

# Trial particles of a row. Half as many lose accuracy, and twice as many gain little.
N_TRIALS = 8
# How far each sweep moves the guides. Full steps would swing between two causes.
_STEPS = (0.8, 0.7, 0.7, 0.5, 0.5, 0.5, 0.5, 0.5)
# A row has sweep i only if its log-weights have a variance of i**2 times this.
_SPREAD = 0.15
# Each gap adds some that no sweep removes, so beyond so many the bar rises with them.
_MANY_GAPS = 32
# A row also goes on if its beliefs have just leapt by so many nats, since they may
# have overshot to where all trials agree.
_LEAP = 5
# Keeps a state within reach though a table's zeros rule it out in all the trials.
_FLOOR = 1e-12
# Entries of a work array that stays in the cache.
_BLOCK_ENTRIES = 2**17
# Stands for the infinite surprise of a particle that a zero has ruled out.
_DEAD = 1e9


class _Links(NamedTuple):
    """A parent's children. `slots` are the states of those in `terms`."""

    tables: list[TableLink]
    terms: TermLinks
    slots: Indices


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
        self._links: dict[int, _Links] = {}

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
        enough = self._spread * np.maximum((codes < 0).sum(axis=0) / _MANY_GAPS, 1)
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
            is_open = (spreads[rows] >= enough[rows] * sweep**2) | (leaps > _LEAP)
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
            apart = logits.take(cells) - links.terms.effects @ seen
            logs = links.terms.hear(apart, news.take(cells))
            for link in links.tables:
                logs += self._from_table(link, rows, trial.states, seen, news, logits)
            if v in allowed:
                logs += log(allowed[v])[:, None]
            old = np.log(news[run, rows] + TINY)
            move = step * (logs - old)
            news[run, rows] = scaled(old + move)
            before = chances.mean(axis=2)[:, is_open[drawn]]
            after = scaled(np.log(before + TINY) + move)
            after /= after.sum(axis=0)
            leap = np.einsum("sr,sr->r", after - before, move.clip(-_DEAD))
            leaps[rows] = np.maximum(leaps[rows], leap)
            # Earlier gaps need not explain again what this one now explains.
            logits.put(cells, apart + links.terms.effects @ after)
        return leaps

    def _from_table(
        self,
        link: TableLink,
        rows: Indices,
        states: Codes,
        seen: Floats,
        news: Floats,
        logits: Floats,
    ) -> Floats:
        """Hear a child's table, a few rows at a time."""
        run, parents = self._runs[link.child], self._network.table_parents[link.child]
        n_entries = len(self._tables[link.child]) * states.shape[2] * len(seen)
        logs, step = np.empty_like(seen), max(1, _BLOCK_ENTRIES // n_entries)
        for start in range(0, len(rows), step):
            at = slice(start, start + step)
            own = {v: states[v, rows[at]].T for v in parents}
            logs[:, at] = link.hear(
                own, seen[:, at], logits[run, rows[at]], news[run, rows[at]]
            )
        return logs

    def _links_of(self, parent: int) -> _Links:
        if parent not in self._links:
            network, children = self._network, self._children[parent]
            effects = network.pair_effects(parent, children)
            tables = [
                TableLink(network, parent, v, self._tables[v], effects.pop(v, None))
                for v in children
                if parent in network.table_parents[v]
            ]
            terms = TermLinks(list(effects.values()), network.domain.sizes[parent])
            slots = np.r_[0:0, *(self._runs[child] for child in effects)]
            self._links[parent] = _Links(tables, terms, slots)
        return self._links[parent]
