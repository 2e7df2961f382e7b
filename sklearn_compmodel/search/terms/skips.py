"""Keep skip patterns tight: those who never fly answer no question about flying.

Smoothing leaves a row or two in each cell that is empty. That costs the likelihood next
to nothing, but over fifty questions many made-up respondents would break the pattern.
"""

from __future__ import annotations

from collections.abc import Iterator
from math import log

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from ..._typing import Matrix
from ...domain import Domain
from ...factors import NO_CONTRAST
from ...rows.sample import Sample
from ..settings import Settings, partners_of
from .offsets import Offsets
from .solution import Rule

# A pattern that is not at least this much likelier than chance is left to the tables.
_LEAST_ODDS = 2
# Records times pairs of variables, which takes about a second. Wider tables use fewer.
_WORK = 2**31


def skip_rules(
    offsets: Offsets, sample: Sample, settings: Settings
) -> dict[int, list[Rule]]:
    """Return coefficients that empty the cells in which a skipped question is answered.

    They go to whichever comes later: the question, or the *gate* that skips it.
    """
    domain, rank, contrasts = settings.variables, offsets.rank, offsets.contrasts
    banned = partners_of(settings.forbidden)
    n_pairs = len(domain) * sum(bool(variable.missing_state) for variable in domain)
    sample = sample.first(max(_WORK // n_pairs, 1))
    rules: dict[int, list[Rule]] = {}
    guarded: dict[tuple[int, int], NDArray[np.bool_]] = {}
    for gate, state, question, odds in _patterns(domain, offsets, sample):
        if question in banned.get(gate, ()):
            continue
        gap = domain[question].missing_state
        assert gap is not None
        ends = [(gate, state), (question, gap)]
        if is_gate_last := rank[gate] > rank[question]:
            ends.reverse()
        (parent, cause), (child, effect) = ends
        rows = (sample.codes[:, parent] == cause) != is_gate_last
        # Gates come in sets that all say the same. One rule for each row is enough.
        done = guarded.setdefault((child, effect), np.zeros(len(rows), bool))
        if (rows & ~done).any():
            done |= rows
            output = int(contrasts.indicators(child, effect) - contrasts.starts[child])
            given = int(contrasts.indicators(parent, cause))
            own = rules.setdefault(child, [])
            own.append(Rule(given, output, log(1 + odds)))
            if is_gate_last:
                own.append(Rule(NO_CONTRAST, output, -log(1 + odds)))
    return rules


def tally_answers(
    states: NDArray[np.integer], weights: Matrix, answered: Matrix
) -> tuple[Matrix, Matrix]:
    """Return a column of each state's rows, and their answers to each question."""
    marks = csr_array((weights, (states.astype(np.int32), np.arange(len(states)))))
    return marks.sum(axis=1)[:, None], marks @ answered


def _patterns(
    domain: Domain, offsets: Offsets, sample: Sample
) -> Iterator[tuple[int, int, int, float]]:
    """Yield gates, their states, the questions that they skip, and the odds of that.

    The surest come first. Where a state empties many questions, even a rare answer that
    it lacks is taken to be skipped.
    """
    variables = np.array(list(offsets.parents))
    questions = [v for v in variables.tolist() if domain[v].missing_state]
    gaps = [domain[v].missing_state for v in questions]
    answered = (sample.codes[:, questions] != gaps).astype(np.float32)
    weights, sizes = sample.weights, offsets.contrasts.sizes[variables]
    rates, found = weights @ answered / weights.sum(), []
    cost = log(max(sizes.sum() * len(questions), 1))
    for gate in variables.tolist():
        rows, answers = tally_answers(sample.codes[:, gate], weights, answered)
        due, is_empty = rows * rates * (np.array(questions) != gate), answers == 0
        # If rates vary freely between groups, a cell is empty by chance 1 / (1 + due).
        telling = due / (1 + due)
        shares = (is_empty - 1 + telling).sum(axis=1).clip(0) / (
            telling.sum(axis=1) + 1
        )
        odds = (shares / (1 - shares))[:, None] * (1 + due) * is_empty * (due > 0)
        odds[(due * is_empty).max(axis=1) < cost] = 0
        for state, at in np.argwhere(odds > _LEAST_ODDS).tolist():
            found.append((float(odds[state, at]), gate, state, questions[at]))
    for surety, gate, state, question in sorted(found, reverse=True):
        yield gate, state, question, surety
