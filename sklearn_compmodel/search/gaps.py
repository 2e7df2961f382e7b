"""Learn from rows with gaps, by drawing the gaps and learning in turn.

Each round learns from rows that the last round's model has completed. Draws are seeded
by a row's content and weights are whole numbers, so nothing depends on how the rows
are arranged.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from math import ceil, inf, log

import numpy as np
from scipy.special import chdtri

from .. import coding
from ..domain import Domain, Variable
from ..hashing import content_keys, scramble
from ..inference.arrays import Codes, starts_of
from ..inference.elimination import rows_with_gaps
from ..inference.rows import RowInference
from ..model import CompositionalModel
from ..rows import Block, Cells, Rows, count_states, distinct_records
from ..tables import Marginal
from .budget import Step
from .learning import learn
from .settings import Settings
from .spending import Learned

# Far below those of predictions: a fit reads each row many times, for one draw.
_ROW_COST = 2**14
_WORK = 1 / 8

# The first draws are independent, which weakens each link. Rounds go on until about
# this share of it is still lost, or for as long as a fit may take.
_BLUR = 0.02
_MAX_ROUNDS = 30
_USUAL_ROUNDS = 8
_FALSE_DRIFT = 0.001

# A short table is completed several times over, so that luck leaves less of a mark.
_DRAWS_PER_ROW = 16
_DRAWN_CELLS = 2**19
# Completed rows are counted in floating point, which is exact up to here.
_MAX_WEIGHT = 2**53
_N_HASH_SLOTS = 2**18


def learn_with_gaps(
    rows: Rows,
    settings: Settings,
    on_step: Callable[[Step], None] | None = None,
    data_bits: int | None = None,
) -> Learned:
    """Learn a model of rows whose gaps are summed out.

    `on_step` follows the last search, which is the one that the history records.
    """
    if data_bits is None:
        n_symbols = np.add(rows.sizes, rows.has_gaps).tolist()
        data_bits = coding.data_bits(n_symbols, *rows.multiplicities())
    states = [tuple(range(size)) for size in rows.sizes]
    domain = settings.domain or Domain(tuple(map(Variable, settings.names, states)))
    known, (draws, per_row) = rows.total(_count_known), _draws_per_slot(rows)
    model = CompositionalModel.from_marginals(
        [Marginal((v,), -(-n // rows.unit)) for v, n in enumerate(known) if n.any()],
        domain,
    )
    # The models that only fill gaps have no budget or target.
    free = replace(
        settings, target=None, base=None, max_bits_ratio=inf, criterion="predictive"
    )
    completed, n_rounds = (
        _completed(rows, model, draws, 0),
        _n_rounds(known, rows.weight),
    )
    counts = count_states(completed)
    for done in range(1, _MAX_ROUNDS + 1):
        learned = learn(completed, free, None, data_bits)
        model = CompositionalModel.from_marginals(learned.factors, domain)
        completed = _completed(rows, model, draws, done)
        earlier, counts = counts, count_states(completed)
        # Gaps that crowd into one group of rows take longer. Their drift shows, and
        # goes on for a while after it has sunk below the noise of the draws.
        if _drifts(earlier, counts, completed.unit / per_row):
            n_rounds = max(n_rounds, 2 * done)
        if done >= n_rounds:
            break
    return learn(completed, settings, on_step, data_bits)


def _count_known(block: Block) -> list[Cells]:
    tables = [np.zeros(size + 1, np.int64) for size in block.sizes]
    for table, column in zip(tables, block.codes.T, strict=True):
        np.add.at(table, column, block.weights)  # gaps go to the last cell
    return [table[:-1] for table in tables]


def _n_rounds(known: Sequence[Cells], weight: int) -> int:
    """Each round restores a link in proportion to the rows that show both its ends."""
    shares = sorted(counts.sum() / weight for counts in known if counts.any())
    lost = float(np.clip(1 - np.prod(shares[:2]), _BLUR, 1 - _BLUR))
    return min(ceil(log(_BLUR) / log(lost)), _USUAL_ROUNDS)


def _drifts(earlier: Sequence[Cells], later: Sequence[Cells], draw: float) -> bool:
    """Say whether any column has moved by more than draws of some weight would."""
    moves = [
        ((a - b) ** 2.0 / (a + b + draw)).sum()
        for a, b in zip(earlier, later, strict=True)
    ]
    limits = chdtri(list(map(len, later)), _FALSE_DRIFT / len(later))
    return bool((moves > limits * draw).any())


def _draws_per_slot(rows: Rows) -> tuple[Cells, float]:
    """Say, by the hash of a record with gaps, into how many draws it is split.

    One draw for a record that occurs a hundred times would look like a dependence
    among its gaps. Each number is a power of two, so that weights divide evenly.
    The number of draws for each row is returned too.
    """
    repeats = rows.total(_weigh_slots) / rows.unit
    per_row = min(_DRAWS_PER_ROW, _DRAWN_CELLS / len(rows.sizes) / repeats.sum())
    repeats = np.minimum(repeats * per_row, _MAX_WEIGHT // rows.weight).clip(1)
    return 2 ** np.log2(repeats).astype(np.int64), per_row


def _weigh_slots(block: Block) -> Cells:
    incomplete = rows_with_gaps(block.codes)
    slots = content_keys(block.codes)[incomplete] % _N_HASH_SLOTS
    weights = np.zeros(_N_HASH_SLOTS, np.int64)
    np.add.at(weights, slots, block.weights[incomplete])
    return weights


def _completed(rows: Rows, model: CompositionalModel, draws: Cells, seed: int) -> Rows:
    inference = RowInference(model.network, _ROW_COST, _WORK)
    return rows.transform(_complete, inference, draws, seed, scale=int(draws.max()))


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
    filled = inference.completed(codes.take(record, axis=1).T, keys)
    return filled, (weights * (draws.max() // n_draws))[record]
