"""Learn from rows with gaps, by expectation and maximisation.

The search for a cover needs whole rows, so it sees gaps filled by draws from the
model so far. The cover's tables are then fitted to expected counts, in which nothing
is drawn. Draws are seeded by a row's content and counts are whole numbers, so neither
depends on how the rows are arranged.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from math import inf, sqrt

import numpy as np

from .. import coding
from ..domain import Domain, Variable
from ..hashing import content_keys, scramble
from ..inference.arrays import Codes, starts_of
from ..inference.filling import count_in_expectation, draw_completions
from ..inference.rows import RowInference, rows_with_gaps
from ..model import CompositionalModel
from ..rows import Block, Cells, Counts, Rows, Variables, distinct_records
from ..tables import Marginal
from .budget import Step
from .learning import Learned, learn, refit
from .settings import Settings

# Far below the limit for predictions, because a fit reads every row many times.
MAX_FITTED_ROW_COST = 2**14

# Each search undoes part of the blur that the first, independent draws leave.
_SEARCHES_PER_GAP_SHARE = 8
_MAX_STEPS = 30
# Steps end once no probability moves by this over the root of the row count, which
# is a fifth of the largest standard error.
_TOLERANCE = 0.1

_SHARES_OF_A_ROW = 2**16
_MAX_COUNT = 2**62
# Completed rows are counted in floating point, which is exact up to here.
_MAX_WEIGHT = 2**53

_N_HASH_SLOTS = 2**18
_MAX_DRAWS = 2**17
_FEW_REPEATS = 4


def learn_with_gaps(
    rows: Rows, settings: Settings, on_step: Callable[[Step], None] | None = None
) -> Learned:
    """Learn a model of rows whose gaps are summed out.

    `on_step` follows the last search, which is the one that the history records.
    """
    n_symbols = np.add(rows.sizes, rows.has_gaps).tolist()
    data_bits = coding.data_bits(n_symbols, *rows.multiplicities())
    draws = _draws_per_slot(rows)
    model = _working_model(rows, settings, draws, data_bits)
    learned = learn(_completed(rows, model, draws, 0), settings, on_step, data_bits)
    counts = expected_counts(rows, model, learned.counts.scopes)
    return refit(learned, counts, data_bits, settings)


def expected_counts(
    rows: Rows, model: CompositionalModel, scopes: Sequence[Variables]
) -> Counts:
    """Return tables of the rows' expected counts."""
    inference = model.row_inference(MAX_FITTED_ROW_COST)
    n_shares = min(_SHARES_OF_A_ROW, _MAX_COUNT >> rows.weight.bit_length())
    tables = rows.total(_count, inference, scopes, n_shares)
    return Counts(scopes, tables, rows.unit * n_shares)


def _count(
    block: Block, inference: RowInference, scopes: Sequence[Variables], n_shares: int
) -> list[Cells]:
    return count_in_expectation(inference, block.codes, block.weights, scopes, n_shares)


def _working_model(
    rows: Rows, settings: Settings, draws: Cells, data_bits: int
) -> CompositionalModel:
    """Return a model whose only job is to fill gaps. It has no budget or target."""
    settings = replace(
        settings, target=None, base=None, max_bits_ratio=inf, criterion="predictive"
    )
    states = [tuple(range(size)) for size in rows.sizes]
    domain = Domain(tuple(map(Variable, settings.names, states)))
    known = rows.total(_count_known)
    marginals = [
        Marginal((variable,), -(-counts // rows.unit))
        for variable, counts in enumerate(known)
        if counts.any()
    ]
    model = CompositionalModel.from_marginals(marginals, domain)
    n_searches = 1
    if settings.cover is None:
        gap_share = 1 - np.mean([counts.sum() for counts in known]) / rows.weight
        n_searches += int(_SEARCHES_PER_GAP_SHARE * gap_share)
    tolerance = _TOLERANCE / sqrt(rows.weight / rows.unit)

    for search in range(n_searches, 0, -1):
        learned = learn(
            _completed(rows, model, draws, search), settings, None, data_bits
        )
        model = CompositionalModel.from_marginals(learned.marginals, domain)
        for _ in range(_MAX_STEPS if search == 1 else 1):
            earlier = learned.counts
            counts = expected_counts(rows, model, earlier.scopes)
            learned = refit(learned, counts, data_bits, settings)
            model = CompositionalModel.from_marginals(learned.marginals, domain)
            if _largest_move(earlier, counts) < tolerance:
                break
    return model


def _count_known(block: Block) -> list[Cells]:
    tables = [np.zeros(size + 1, np.int64) for size in block.sizes]
    for table, column in zip(tables, block.codes.T, strict=True):
        np.add.at(table, column, block.weights)  # gaps go to the last cell
    return [table[:-1] for table in tables]


def _largest_move(earlier: Counts, later: Counts) -> float:
    pairs = zip(earlier.tables, later.tables, strict=True)
    return max(np.abs(a / a.sum() - b / b.sum()).max() for a, b in pairs)


def _draws_per_slot(rows: Rows) -> Cells:
    """Say, by the hash of a record with gaps, into how many draws it is split.

    One draw for a record that occurs a hundred times would look like a dependence
    among its gaps. Each number is a power of two, so that weights divide evenly.
    """
    repeats = rows.total(_weigh_slots) / rows.unit
    repeats *= _MAX_DRAWS / max(_MAX_DRAWS, repeats.sum())
    repeats = np.minimum(repeats, _MAX_WEIGHT // rows.weight)
    repeats[repeats < _FEW_REPEATS] = 1
    return 2 ** np.log2(repeats).astype(np.int64)


def _weigh_slots(block: Block) -> Cells:
    incomplete = rows_with_gaps(block.codes)
    slots = content_keys(block.codes)[incomplete] % _N_HASH_SLOTS
    weights = np.zeros(_N_HASH_SLOTS, np.int64)
    np.add.at(weights, slots, block.weights[incomplete])
    return weights


def _completed(rows: Rows, model: CompositionalModel, draws: Cells, seed: int) -> Rows:
    inference, scale = model.row_inference(MAX_FITTED_ROW_COST), int(draws.max())
    return rows.transform(_complete, inference, draws, seed, scale=scale)


def _complete(
    block: Block, inference: RowInference, draws: Cells, seed: int
) -> tuple[Codes, Cells]:
    radices = [size + 1 for size in block.sizes]
    firsts, weights = distinct_records(block.codes, radices, block.weights)
    codes = block.codes.T.take(firsts, axis=1)
    keys = content_keys(codes.T)
    n_draws = np.where(codes.min(axis=0) < 0, draws[keys % _N_HASH_SLOTS], 1)
    record = np.repeat(np.arange(len(keys)), n_draws)
    draw = np.arange(len(record)) - starts_of(n_draws)[record]
    keys = scramble(scramble(keys, seed)[record], draw)
    filled = draw_completions(inference, codes.take(record, axis=1).T, keys)
    return filled, (weights * (draws.max() // n_draws))[record]
