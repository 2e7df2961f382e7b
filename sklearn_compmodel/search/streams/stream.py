"""The counts of the rows seen so far, and what a batch does to them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import inf, lcm, prod

import numpy as np
from numpy.typing import NDArray

from ... import coding, columns, search
from ...columns.weights import (
    MAX_TOTAL_WEIGHT,
    RELATIVE_UNIT,
    WeightTotals,
    merge_weight_totals,
)
from ...domain import Domain
from ...model import CompositionalModel
from ...rows import Counts, Rows
from ...tables import MAX_TABLE_CELLS
from ..gaps import expected_counts
from .tally import RecordTally

Moves = Sequence[NDArray[np.intp]]
"""For each variable, the new position of each of its old states."""


@dataclass(frozen=True)
class Stream:
    """What `partial_fit` needs of the rows seen so far.

    `n_seen` is the number of rows, which under relative weights are worth fewer.
    `fit` keeps no tally, so after it the tally holds only the later batches.
    `totals` are those of the weights as given; a fit on Dask leaves none.
    """

    learned: search.Learned
    settings: search.Settings
    has_gaps: NDArray[np.bool_]
    n_seen: int
    tally: RecordTally | None = None
    totals: WeightTotals | None = None


def widened(stream: Stream, sizes: tuple[int, ...], moves: Moves) -> Stream:
    """Make room for new states, which no earlier row had."""
    if sum(sizes) == sum(map(len, moves)):
        return stream
    counts, tables = stream.learned.counts, []
    for variables, old in zip(counts.scopes, counts.tables, strict=True):
        shape = [sizes[v] for v in variables]
        if prod(shape) > MAX_TABLE_CELLS:
            raise ValueError(
                "New categories would give the marginal "
                f"{stream.settings.named(variables)} {prod(shape):,} cells, past the "
                f"limit of {MAX_TABLE_CELLS:,}. Lower max_categories, or start again "
                "with a more typical first batch."
            )
        table = np.zeros(shape, np.int64)
        table[np.ix_(*(moves[v] for v in variables))] = old
        tables.append(table)
    return replace(
        stream,
        learned=stream.learned.with_counts(replace(counts, tables=tables)),
        tally=stream.tally and stream.tally.extended(sizes, moves),
    )


def advanced(
    stream: Stream, batch: columns.Fitted, rows: Rows, settings: search.Settings
) -> Stream:
    """Add the batch, and apply precision and the budget for all rows seen."""
    learned = stream.learned
    tally, earlier_bits = stream.tally, learned.data_bits
    before, now = stream.totals, batch.totals
    totals = before and now and merge_weight_totals([before, now])
    old_share, new_share, unit = 1.0, 1.0, learned.counts.unit
    n_seen = stream.n_seen + int(np.dot(*rows.multiplicities()))
    if before and now and totals and totals.n_fractional:
        n_seen = totals.n_positive
        # Relative weights compare across batches, so all rows share one scale.
        old_share = before.row_weight / totals.row_weight
        new_share = now.row_weight / totals.row_weight
        unit = lcm(unit, RELATIVE_UNIT)
        if not before.n_fractional and before.total > before.n_positive:
            tally, earlier_bits = None, 0  # The earlier weights were no repeats.
    tally = tallied(tally, batch, totals or now)
    has_gaps = stream.has_gaps | rows.has_gaps
    symbols = (rows.sizes + has_gaps).tolist()
    # More rows never take fewer bits, so both are lower bounds for all rows seen.
    data_bits = max(earlier_bits, coding.data_bits(symbols, *tally.multiplicities()))
    added = _count_batch(stream, batch.domain, rows, settings)
    unit = lcm(unit, added.unit)
    old_share *= unit // learned.counts.unit
    new_share *= unit // added.unit
    n_rows = (old_share * learned.counts.weight + new_share * added.weight) / unit
    if n_rows * unit > MAX_TOTAL_WEIGHT:
        raise ValueError(
            f"This batch would bring the stream to {n_rows:.3g} rows, past the "
            f"{MAX_TOTAL_WEIGHT / unit:.3g} that it can count exactly. Scale "
            "sample_weight down."
        )
    tables = [
        np.rint(old * old_share + new * new_share).astype(np.int64)
        for old, new in zip(learned.counts.tables, added.tables, strict=True)
    ]
    counts = Counts(added.scopes, tables, unit)
    learned = search.refit(learned, counts, data_bits, settings)
    return Stream(learned, settings, has_gaps, n_seen, tally, totals)


def _count_batch(
    stream: Stream, domain: Domain, rows: Rows, settings: search.Settings
) -> Counts:
    """Return the batch's tables. Gaps are shared out as expected."""
    learned = stream.learned
    if not rows.has_gaps.any():
        return Counts.of(rows, learned.counts.scopes)
    # The earlier counts, in the new domain and at full precision, know most.
    unlimited = replace(settings, base=None, max_bits_ratio=inf)
    guide = search.refit(learned, learned.counts, 1, unlimited)
    model = CompositionalModel.from_marginals(guide.marginals, domain)
    return expected_counts(rows, model, learned.counts.scopes)


def tallied(
    tally: RecordTally | None, batch: columns.Fitted, totals: WeightTotals | None
) -> RecordTally:
    """Return the tally with the batch's records, or a new one of them."""
    tally = tally or RecordTally.empty(batch.domain.sizes)
    values = batch.weights.values
    are_repeats = values is not None and not (totals and totals.n_fractional)
    return tally.add(batch.codes, values if are_repeats else 1)
