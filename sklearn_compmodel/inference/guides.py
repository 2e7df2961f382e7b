"""Tell each gap what the known cells after it say, so that draws aim at them.

A gap hears from each of its children how likely the child's own news would be in each
of the gap's states, with the child's other parents as a few trial particles have them.
Guides only steer the draws: the weights make up for whatever they get wrong.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from functools import cached_property
from itertools import groupby
from math import prod
from typing import NamedTuple

import numpy as np

from ..factors import NO_CONTRAST, Network
from ..hashing import Keys, scramble
from .arrays import TINY, Codes, Floats, Indices, log, starts_of, tally
from .particles import Particles, draw_particles


class K:
    trial = 8
    damp = (1, 0.7, 0.5)
    write = 1
    temper = 1.0


# Keeps a state that the trial particles happen to rule out within reach.
_FLOOR = 1e-12
# Products of a few such exponentials stay within floating point.
_MAX_EFFECT = 100


class Effects(NamedTuple):
    """What a variable's states add, by pairwise terms, to its children's logits."""

    slots: Indices  # the children's states, among those of all variables
    logits: Floats  # (n_slots, n_states)
    # For children of one size: their slots, and (n_children, n_states, size) factors.
    groups: list[tuple[slice, Floats]]


class Guide:
    """A network's links, laid out from each parent to its children."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._starts = starts_of(np.array(network.domain.sizes))
        self._effects: dict[int, Effects] = {}
        self._table_children: list[list[int]] = [[] for _ in network.order]
        for child, parents in enumerate(network.table_parents):
            for parent in parents:
                self._table_children[parent].append(child)

    def __call__(
        self,
        codes: Codes,
        keys: Keys,
        allowed: Mapping[int, Floats] = {},
        needed: Collection[int] | None = None,
        n_trials: int | None = None,
    ) -> tuple[dict[int, Floats], Particles]:
        """Return guides for (variables x rows) codes, and trial particles of them."""
        network = self._network
        n_trials = n_trials or K.trial
        news = np.empty((self._starts[-1], codes.shape[1]))
        logits = np.zeros_like(news)
        guides = dict(enumerate(np.split(news, self._starts[1:-1])))
        for v, guide in guides.items():
            guide[:] = (codes[v] < 0) | (codes[v] == np.arange(len(guide))[:, None])
            if v in allowed:
                guide *= allowed[v][:, None]
            elif needed is not None and v not in needed:
                guide[:] = 1
        means = {
            v: logits[self._starts[v] : self._starts[v + 1]] for v in network.terms
        }

        def trial(salt: int) -> Particles:
            states = np.repeat(codes[:, :, None], n_trials, axis=2)
            return draw_particles(
                network,
                states,
                scramble(keys, salt),
                guides,
                allowed=allowed,
                needed=needed,
                mean_logits=means,
            )

        particles = trial(0)
        for sweep, step in enumerate(K.damp, 1):
            for v in reversed(particles.chances):
                at, chances = particles.chances[v]
                old = np.log(guides[v][:, at] + TINY)
                logs = np.zeros_like(old)
                for child in self._table_children[v]:
                    if needed is None or child in needed:
                        found = self._from_table(v, child, at, particles, guides, means)
                        logs += found[network.step_of[v]]
                effects = self._effects_of(v)
                cells = effects.slots[:, None] * news.shape[1] + at
                seen = tally(particles.states[v, at], len(old)) / n_trials
                apart = logits.take(cells) - effects.logits @ seen
                logs += _from_terms(effects, apart, news.take(cells))
                logs *= K.temper
                if v in allowed:
                    logs += log(allowed[v])[:, None]
                logs = step * logs + (1 - step) * old
                guides[v][:, at] = np.exp(logs - logs.max(axis=0))
                # Earlier gaps need not explain again what this one now explains.
                if K.write:
                    belief = np.log(chances.mean(axis=2) + TINY) + logs - old
                    belief = np.exp(belief - belief.max(axis=0))
                    logits.ravel()[cells] = apart + effects.logits @ (
                        belief / belief.sum(axis=0)
                    )
            particles = trial(sweep)
        return guides, particles

    def _from_table(
        self,
        parent: int,
        child: int,
        rows: Indices,
        particles: Particles,
        guides: Mapping[int, Floats],
        mean_logits: Mapping[int, Floats],
    ) -> Floats:
        """Return what a child's table tells a parent, as (n_steps, n_rows) logs."""
        network = self._network
        parents, table = network.table_parents[child], network.log_tables[child]
        states = {v: particles.states[v, rows] for v in parents}
        contexts = network.contexts(child, states, states[parent].shape)
        step_of, by_context = network.step_of[child], self._tables[child]
        if child in mean_logits:
            own = table.reshape(by_context.shape).take(contexts, axis=0).mean(axis=1)
            rest = mean_logits[child][:, rows] - own.T[step_of]
            rest = np.exp(rest - rest.max(axis=0))
        else:
            rest = np.exp(network.log_shares.get(child, np.zeros(len(step_of))))[
                :, None
            ]
        weights = np.stack(np.broadcast_arrays(rest * guides[child][:, rows], rest), 2)
        weights = np.add.reduceat(weights, np.flatnonzero(np.diff(step_of, prepend=-1)))

        axis = parents.index(parent)
        stride = np.intp(prod(table.shape[axis + 1 : -1]))
        contexts -= stride * network.steps(parent, states[parent])
        others = contexts[:, : None if len(parents) > 1 else 1, None]
        cells = others + stride * np.arange(table.shape[axis])
        found = by_context.take(cells.reshape(len(rows), -1), axis=0)
        sums = (found @ weights.transpose(1, 0, 2)).reshape(*cells.shape, 2)
        likelihoods = (sums[..., 0] / (sums[..., 1] + TINY)).mean(axis=1).T + TINY
        return np.log(likelihoods + _FLOOR * likelihoods.max(axis=0))

    @cached_property
    def _tables(self) -> list[Floats]:
        return [np.exp(t).reshape(-1, t.shape[-1]) for t in self._network.log_tables]

    @cached_property
    def _pairs(self) -> list[list[tuple[int, Indices]]]:
        """Each variable's children, by size, with the inputs that are its alone."""
        network = self._network
        pairs: list[list[tuple[int, Indices]]] = [[] for _ in network.order]
        for child in sorted(network.terms, key=network.domain.sizes.__getitem__):
            inputs = network.terms[child].inputs
            single = np.flatnonzero((inputs != NO_CONTRAST).sum(axis=1) == 1)
            # Inputs are sorted, so those of one variable lie together.
            owners = network.contrasts.variables(inputs[single, 0])
            parents, firsts = np.unique(owners, return_index=True)
            for parent, run in zip(parents, np.split(single, firsts)[1:], strict=True):
                pairs[parent].append((child, run))
        return pairs

    def _effects_of(self, parent: int) -> Effects:
        if parent not in self._effects:
            network, sizes = self._network, self._network.domain.sizes
            pairs, terms = self._pairs[parent], network.terms
            numbers = [terms[child].inputs[run, 0] for child, run in pairs]
            used = np.unique(np.concatenate([np.arange(0), *numbers]))
            values = network.contrasts.values(parent, used)
            slots, parts = [np.arange(0)], [np.zeros((0, sizes[parent]))]
            for (child, run), own in zip(pairs, numbers, strict=True):
                sums = terms[child].coefficients[run].T @ values[used.searchsorted(own)]
                parts.append(network.outputs[child] @ sums)
                slots.append(np.arange(*self._starts[child : child + 2]))
            logits = np.vstack(parts).clip(-_MAX_EFFECT, _MAX_EFFECT)
            groups, stop = [], 0
            for size, members in groupby(sizes[child] for child, _ in pairs):
                rows = slice(stop, stop := stop + size * len(list(members)))
                factors = np.exp(logits[rows]).reshape(-1, size, sizes[parent])
                groups.append((rows, factors.transpose(0, 2, 1)))
            self._effects[parent] = Effects(np.concatenate(slots), logits, groups)
        return self._effects[parent]


def _from_terms(effects: Effects, logits: Floats, news: Floats) -> Floats:
    """Return what terms tell a parent, given its children's logits without it."""
    weights = np.exp(logits.clip(-2 * _MAX_EFFECT, 2 * _MAX_EFFECT))
    news *= weights
    logs = np.zeros((effects.logits.shape[1], logits.shape[1]))
    for rows, factors in effects.groups:
        shape = len(factors), -1, logits.shape[1]
        ratios = factors @ news[rows].reshape(shape)
        ratios /= factors @ weights[rows].reshape(shape)
        logs += np.log(ratios + TINY).sum(axis=0)
    return logs
