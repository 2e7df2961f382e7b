"""Learn from rows with gaps, by expectation and maximisation.

The search for a cover needs whole rows, so it sees gaps filled by draws from the
model so far. The cover's tables are then fitted to expected counts, in which nothing
is drawn. Draws are seeded by a row's content and counts are whole numbers, so neither
depends on how the rows are arranged.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from math import inf

import numpy as np

from .. import coding
from ..counting import Block, Rows
from ..domain import Domain, Variable
from ..model import CompositionalModel
from ..model.arrays import Codes
from ..model.filling import (
    SHARES,
    Counts,
    content_keys,
    count_in_expectation,
    draw_completions,
    scramble,
)
from ..model.rows import RowInference
from ..tables import Marginal
from .learning import Learned, learn, refit
from .ledger import Step
from .settings import Settings, Variables

# Far below the limit for predictions, because a fit reads every row many times.
MAX_FITTED_ROW_COST = 2**14

_SEARCHES = 3
_STEPS_BETWEEN_SEARCHES = 2
_MAX_FINAL_STEPS = 30
# A step that moves less than this share of an average table's weight is the last.
_TOLERANCE = 2e-3


def learn_with_gaps(
    rows: Rows, settings: Settings, on_step: Callable[[Step], None] | None = None
) -> Learned:
    """Learn a model of rows whose gaps are summed out.

    `on_step` follows the last search, which is the one that the history records.
    """
    data_bits = coding.data_bits(rows.sizes + rows.has_gaps, *rows.multiplicities())
    domain = Domain(
        tuple(map(Variable, settings.names, map(tuple, map(range, rows.sizes))))
    )
    # The budget bounds the result, not the working models that lead to it.
    unbounded = replace(settings, base=None, max_bits_ratio=inf)
    model = _independence(rows, domain)
    for searches_left in reversed(range(_SEARCHES if settings.cover is None else 1)):
        inference = model.row_inference(MAX_FITTED_ROW_COST)
        completed = rows.transform(_complete, inference, searches_left)
        learned = learn(
            completed, settings, None if searches_left else on_step, data_bits
        )
        counts, unit = list(learned.counts), completed.unit
        working = refit(learned, counts, unit, data_bits, unbounded)
        model = CompositionalModel.from_marginals(working.marginals, domain)
        for _ in range(_STEPS_BETWEEN_SEARCHES if searches_left else _MAX_FINAL_STEPS):
            earlier = counts
            counts, unit = expected_counts(rows, model, learned.counted)
            working = refit(learned, counts, unit, data_bits, unbounded)
            model = CompositionalModel.from_marginals(working.marginals, domain)
            if _moved_share(earlier, counts) < _TOLERANCE:
                break
    return refit(learned, counts, unit, data_bits, settings)


def expected_counts(
    rows: Rows, model: CompositionalModel, scopes: Sequence[Variables]
) -> tuple[list[Counts], int]:
    """Return tables of the rows' expected counts, and the count of one row."""
    inference = model.row_inference(MAX_FITTED_ROW_COST)
    return rows.total(_count, inference, scopes), rows.unit * SHARES


def _count(
    block: Block, inference: RowInference, scopes: Sequence[Variables]
) -> list[Counts]:
    return count_in_expectation(inference, block.codes, block.weights, scopes)


def _complete(block: Block, inference: RowInference, seed: int) -> Codes:
    keys = scramble(content_keys(block.codes), seed)
    return draw_completions(inference, block.codes, keys)


def _independence(rows: Rows, domain: Domain) -> CompositionalModel:
    """Return the model in which each variable follows its own known cells."""
    marginals = [
        Marginal((variable,), -(-counts // rows.unit))
        for variable, counts in enumerate(rows.total(_count_known))
        if counts.any()
    ]
    return CompositionalModel.from_marginals(marginals, domain)


def _count_known(block: Block) -> list[Counts]:
    return [
        np.bincount(column[column >= 0], block.weights[column >= 0], size).astype(
            np.int64
        )
        for column, size in zip(block.codes.T, block.sizes, strict=True)
    ]


def _moved_share(earlier: Sequence[Counts], later: Sequence[Counts]) -> float:
    """Return the mean total variation distance between two lists of tables."""
    pairs = zip(earlier, later, strict=True)
    return (
        float(np.mean([np.abs(a / a.sum() - b / b.sum()).sum() for a, b in pairs])) / 2
    )
