"""Sums of per-row losses and residuals, in fixed point so that they are exact."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array, csr_array

from ...hashing import content_keys
from ...rows import Block, CellNumbering, Indicators, Rows, exact_dtype
from ..structure.criteria import Floats

_LOSS_SCALE = 2**16
_RESIDUAL_SCALE = 2**5
# Tuning reads the rows about a hundred times, and gains little from more than these.
_TUNING_RECORDS = 2**17


@dataclass(frozen=True)
class Logits:
    """Class log-odds as a sum over tables, with each row left out of its own class.

    `terms` and `own_terms` hold a value for each cell and then each class. The latter
    is added only to a row's true class.
    """

    numbering: CellNumbering
    log_prior: Floats
    terms: Floats
    own_terms: Floats


def tuning_rows(rows: Rows) -> Rows:
    """Return the rows, or a share chosen by their features if they are very many."""
    share = _TUNING_RECORDS / int(rows.multiplicities()[1].sum())
    return rows if share > 0.5 else rows.transform(_share_of, share)


def _share_of(block: Block, share: float) -> tuple[NDArray, NDArray[np.int64]]:
    kept = np.flatnonzero(content_keys(block.codes[:, :-1]) < int(share * 2**64))
    return block.codes.T.take(kept, axis=1).T, block.weights[kept]


def loss_and_gradients(rows: Rows, logits: Logits) -> tuple[float, Floats, Floats]:
    """Return the log loss of the classes, and its gradient in both kinds of term."""
    scale = _LOSS_SCALE * rows.unit
    loss, gradient, own_gradient = rows.total(_loss_and_gradients, logits)
    return float(loss) / scale, gradient / scale, own_gradient / scale


def _memberships(block: Block, numbering: CellNumbering) -> tuple:
    """Return (rows x cells) and (rows x cells and classes) matrices, and transposes."""
    n_rows, n_cells, n_classes = (
        len(block.codes),
        numbering.offsets[-1],
        block.sizes[-1],
    )
    cells = np.empty((n_rows, len(numbering)), dtype=np.int32)
    for run, numbers in block.cell_numbers(numbering):
        cells[:, run] = numbers.T + np.int32(numbering.offsets[run.start])
    own_cells = cells * n_classes + block.codes[:, -1:]
    ones = np.ones(cells.size)
    starts = np.arange(n_rows + 1, dtype=np.int32) * len(numbering)
    shared = csr_array((ones, cells.ravel(), starts), shape=(n_rows, n_cells))
    own = csr_array(
        (ones, own_cells.ravel(), starts), shape=(n_rows, n_cells * n_classes)
    )
    truth = block.codes[:, -1].astype(np.intp) * n_rows + np.arange(n_rows)
    return shared, own, shared.T, own.T, truth


def _residuals(
    block: Block, logits: Logits, memberships: tuple
) -> tuple[Floats, Floats]:
    """Return each row's loss, and (classes x rows) probabilities less the truth."""
    shared, own, _, _, truth = memberships
    terms = logits.terms.reshape(-1, len(logits.log_prior))
    scores = np.add((shared @ terms).T, logits.log_prior[:, None], order="C")
    scores.ravel()[truth] += own @ logits.own_terms
    scores -= scores.max(axis=0)
    losses = -scores.ravel()[truth]
    np.exp(scores, out=scores)
    # Row by row, since NumPy would add in another order for a block of one row.
    totals = sum(scores)
    losses += np.log(totals)
    scores /= totals
    scores.ravel()[truth] -= 1
    return losses, scores


def _loss_and_gradients(block: Block, logits: Logits) -> list[Floats]:
    memberships = block.kept(_memberships, logits.numbering)
    losses, residuals = _residuals(block, logits, memberships)
    _, _, shared, own, truth = memberships
    residuals = np.rint(residuals * _LOSS_SCALE) * block.weights
    return [
        (np.rint(losses * _LOSS_SCALE) * block.weights).sum(),
        (shared @ residuals.T).ravel(),
        own @ residuals.ravel()[truth],
    ]


def residual_moments(
    rows: Rows, logits: Logits, numbering: CellNumbering, columns: Indicators
) -> NDArray[np.float64]:
    """Sum the residuals, and their squares, by cell, class and indicator.

    The result is (cells x classes x 2 x 1 + indicators), and starts with the sum over
    all rows. Of two classes only the first is returned, as the other mirrors it.
    """
    sums = rows.total(_residual_moments, logits, numbering, columns)
    sums /= np.array([[_RESIDUAL_SCALE], [_RESIDUAL_SCALE**2]]) * rows.unit
    return sums


def _residual_moments(
    block: Block, logits: Logits, numbering: CellNumbering, columns: Indicators
) -> Floats:
    _, residuals = _residuals(block, logits, block.kept(_memberships, logits.numbering))
    if len(residuals) == 2:
        residuals = residuals[:1]
    n_classes = len(residuals)
    # Most residuals round to nothing, and cost nothing.
    rounded = np.rint(residuals.T * _RESIDUAL_SCALE)
    row, label = np.nonzero(rounded)
    found = rounded[row, label]
    moments = np.stack([found, found**2], axis=1) * block.weights[row, None]
    dtype = exact_dtype(moments[:, 1].sum())
    indicators = block.kept(Block.indicators, columns, dtype)
    starts = 2 * np.searchsorted(row, np.arange(len(block.codes) + 1)).astype(np.int32)
    slots = (2 * label[:, None] + np.arange(2)).astype(np.int32).ravel()
    entries, row = moments.astype(dtype).ravel(), np.repeat(row, 2)
    sums = np.empty((numbering.offsets[-1] * n_classes * 2, 1 + len(columns)))
    offsets = numbering.offsets * n_classes * 2
    for run, cells in block.cell_numbers(numbering):
        for table, numbers in enumerate(cells, run.start):
            first = numbering.offsets[table] - numbering.offsets[run.start]
            places = (numbers.take(row) - np.int32(first)) * (2 * n_classes) + slots
            start, stop = offsets[table : table + 2]
            shape = (stop - start, len(block.codes))
            found = csc_array((entries, places, starts), shape) @ indicators
            sums[start:stop] = found[:, : sums.shape[1]]
    return sums.reshape(-1, n_classes, 2, 1 + len(columns))
