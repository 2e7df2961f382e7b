"""Learn from rows with gaps, by drawing the gaps and learning in turn.

Each round learns from rows that the last round's model has completed. Draws are seeded
by a row's content and weights are whole numbers, so nothing depends on how the rows
are arranged.
"""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil, inf, log
from typing import Any, NamedTuple

import numpy as np

from .._typing import Floats
from ..domain import Domain, Variable
from ..hashing import content_keys, scramble
from ..inference.arrays import Codes, Indices, starts_of
from ..inference.elimination import rows_with_gaps
from ..inference.rows import RowInference
from ..model import CompositionalModel
from ..rows import Block, CountTable, Rows, distinct_records
from ..tables import Marginal
from .budget import OnStep, bits_of
from .learning import learn
from .settings import Settings
from .spending import Learned

# Far below those of predictions: a fit reads each row many times, for one draw.
_ROW_COST = 2**14
_WORK = 1 / 8

# The first draws are independent, which weakens each link. Rounds go on until about
# this share of it is still lost.
_BLUR = 0.02
# Each round takes as long as a fit, so only a table of few cells may have many.
_USUAL_ROUNDS, _MOST_ROUNDS, _ROUND_CELLS = 6, 30, 2**18
# In which groups of rows gaps crowd is looked up for the columns that have most.
_WATCHED_COLUMNS = 16
# A group in which fewer rows are known has nothing to restore.
_FEW_ROWS = 10
# More rows would hardly change the draws that a working model makes.
_WORKING_ROWS = 2**15

# A record that repeats so often is drawn as many times for each of its rows. Copies of
# a rarer one would pass for evidence: on short tables they made fills worse.
_FEW_REPEATS = 4
# Further draws of all repeated records together, which bounds their time.
_MAX_DRAWS = 2**16
# Completed rows are counted in floating point, which is exact up to here.
_MAX_WEIGHT = 2**53
# Records are weighed by slots of their hash: so many that few heavy ones share one.
_N_SLOTS = 2**18


class _Draws(NamedTuple):
    """How records are completed. It goes by their hash, so all partitions agree.

    Attributes
    ----------
    counts : ndarray of shape (n_slots,)
        The draws of a record with gaps. 0 leaves the slot's records out.
    weights : ndarray of shape (n_slots,)
        The factor of a record's weight, which its draws divide evenly.
    scale : int
        The factor of the unit.
    """

    counts: CountTable
    weights: CountTable
    scale: int


def learn_with_gaps(
    rows: Rows,
    settings: Settings,
    on_step: OnStep = None,
    data_bits: int | None = None,
) -> Learned:
    """Learn a model of rows whose gaps are summed out.

    `on_step` follows the last search, which is the one that the history records.
    """
    if data_bits is None:
        data_bits = bits_of(rows)
    states = [tuple(range(size)) for size in rows.sizes]
    domain = settings.domain or Domain(tuple(map(Variable, settings.names, states)))
    known, slots = rows.total(_count_known), rows.total(_weigh_slots) / rows.unit
    model = CompositionalModel.from_marginals(
        [Marginal((v,), -(-n // rows.unit)) for v, n in enumerate(known) if n.any()],
        domain,
    )
    # The models that only fill gaps have no budget or target.
    free = replace(
        settings, target=None, base=None, max_bits_ratio=inf, criterion="predictive"
    )
    draws = _plan_draws(rows, slots, _WORKING_ROWS)
    n_cells = np.count_nonzero(slots[0]) * len(rows.sizes)
    most = int(np.clip(_ROUND_CELLS // n_cells, _USUAL_ROUNDS, _MOST_ROUNDS))
    for seed in range(min(_n_rounds(rows, known), most), 0, -1):
        learned = learn(_completed(rows, model, draws, seed), free, None, data_bits)
        model = CompositionalModel.from_marginals(learned.factors, domain)
    completed = _completed(rows, model, _plan_draws(rows, slots, inf), 0)
    return learn(completed, settings, on_step, data_bits)


def _count_known(block: Block) -> list[CountTable]:
    tables = [np.zeros(size + 1, np.int64) for size in block.sizes]
    for table, column in zip(tables, block.codes.T, strict=True):
        np.add.at(table, column, block.weights)  # gaps go to the last cell
    return [table[:-1] for table in tables]


def _count_gaps(block: Block, columns: Indices) -> CountTable:
    """Return, for each state of each variable, the weight of some columns' gaps."""
    gaps = (block.codes[:, columns] < 0) * block.weights[:, None]
    tables = [np.zeros((size + 1, len(columns)), np.int64) for size in block.sizes]
    rows = np.flatnonzero(gaps.any(axis=1))
    for table, column in zip(tables, block.codes.T, strict=True):
        np.add.at(table, column[rows], gaps[rows])
    return np.vstack([table[:-1] for table in tables])


def _n_rounds(rows: Rows, known: Sequence[CountTable]) -> int:
    """Return the rounds that it takes for the first draws to be all but forgotten.

    A round restores a link in proportion to the rows that show both its ends, and
    a group's shares in proportion to its rows that are known.
    """
    shares = np.array([counts.sum() for counts in known]) / rows.weight
    gappiest = np.argsort(np.where(shares > 0, shares, 2), kind="stable")
    gaps = rows.total(_count_gaps, gappiest[:_WATCHED_COLUMNS]) / rows.unit
    sizes = np.concatenate(known)[:, None] / rows.unit
    crowded = gaps / (sizes + _FEW_ROWS) * (sizes - gaps >= _FEW_ROWS)
    lost = np.clip(
        max(1 - shares[gappiest[:2]].prod(), crowded.max()), _BLUR, 1 - _BLUR
    )
    return max(2, ceil(log(_BLUR) / log(lost)))


def _weigh_slots(block: Block) -> CountTable:
    """Return the weight of each slot's rows: of all, and of those with gaps."""
    slots = content_keys(block.codes) % _N_SLOTS
    weights, incomplete = np.zeros((2, _N_SLOTS), np.int64), rows_with_gaps(block.codes)
    np.add.at(weights[0], slots, block.weights)
    np.add.at(weights[1], slots[incomplete], block.weights[incomplete])
    return weights


def _plan_draws(rows: Rows, slots: Floats, most_rows: float) -> _Draws:
    """Plan to complete the rows, or a sample of them if there are too many.

    One draw for a record that occurs a hundred times would look like a dependence
    among its gaps. All factors are powers of two, so that weights divide evenly.
    """
    room = max(1, _MAX_WEIGHT // rows.weight)
    # A slot is heavy if one record, and not chance, has filled it.
    is_heavy = slots[0] >= _FEW_REPEATS * max(1, np.median(slots[0]))
    thinning = int(_power_of_two(min(slots[0, ~is_heavy].sum() / most_rows, room)))
    repeats = slots[1] * is_heavy
    repeats *= min(_FEW_REPEATS, _MAX_DRAWS / (repeats.sum() + 1))
    counts = _power_of_two(np.minimum(repeats, room // thinning))
    scale = int(counts.max()) * thinning
    counts[~is_heavy & (np.arange(_N_SLOTS) % thinning > 0)] = 0
    weights = np.where(is_heavy, scale // thinning, scale)
    return _Draws(counts, weights, scale)


def _power_of_two(values: Any) -> Any:
    return 2 ** np.log2(np.maximum(values, 1)).astype(np.int64)


def _completed(rows: Rows, model: CompositionalModel, draws: _Draws, seed: int) -> Rows:
    inference = RowInference(model.network, _ROW_COST, _WORK)
    return rows.transform(_complete, inference, draws, seed, scale=draws.scale)


def _complete(
    block: Block, inference: RowInference, draws: _Draws, seed: int
) -> tuple[Codes, CountTable]:
    radices = [size + 1 for size in block.sizes]
    firsts, weights = distinct_records(block.codes, radices, block.weights)
    codes = block.codes.T.take(firsts, axis=1)
    keys = content_keys(codes.T)
    n_draws = draws.counts[slots := keys % _N_SLOTS]
    n_draws = np.where(codes.min(axis=0) < 0, n_draws, n_draws > 0)
    record = np.repeat(np.arange(len(keys)), n_draws)
    draw = np.arange(len(record)) - starts_of(n_draws)[record]
    keys = scramble(scramble(keys, seed)[record], draw)
    filled = inference.completed(codes.take(record, axis=1).T, keys)
    return filled, (weights * draws.weights[slots])[record] // n_draws[record]
