"""Warn of blanks that are answers themselves, which no fill should replace."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import columns
from ..columns.encoding import columns_of
from ..domain import Domain, abridged, gaps_of
from ..exceptions import warn
from ..search.terms.skips import tally_answers

# Rows times columns times columns with gaps, which is about a second's work.
_MOST_STEPS = 2**30
_MOST_ROWS = 50_000
# A state shuts a question off if it has at most this share of the answers due...
_STRAY_ANSWERS = 0.02
# ...and so many were due, in it and in all such states, that this is no chance.
_DUE_IN_A_STATE, _DUE_IN_ALL = 5, 20
# A filter is worth naming only if it explains so many of the blanks.
_SHARE_OF_BLANKS = 0.25
_N_SHOWN = 50


def warn_of_blanks(
    domain: Domain, codes: NDArray[Any], weights: columns.Weights
) -> None:
    """Name tick boxes, write-in answers and questions that only some were asked."""
    rows = np.ones(len(codes)) if weights.values is None else weights.values
    is_gap = gaps_of(domain, codes) & (rows > 0)[:, None]
    n_guessable = np.array([column.n_guessable for column in columns_of(domain)])
    has_gaps = is_gap.any(axis=0)
    if forced := [
        domain.names[j] for j in np.flatnonzero(has_gaps & (n_guessable == 1))
    ]:
        warn(
            f"Every gap will get the same value in {len(forced)} column(s) that have "
            f"only one, or only rare ones ('{columns.OTHER}'): {abridged(forced)}. If "
            "a blank means 'not ticked' or 'nothing to add', write that in first, as "
            "with fillna('no'), or leave those columns out."
        )
    asked = np.flatnonzero(has_gaps & (n_guessable > 1))
    n_rows = min(_MOST_ROWS, _MOST_STEPS // (len(domain) * len(asked) + 1))
    some = slice(None, None, 1 + len(codes) // n_rows)
    filters = _filters(codes[some], is_gap[some], rows[some] / weights.unit, asked)
    if pairs := [f"{domain.names[j]!r} (from {domain.names[i]!r})" for j, i in filters]:
        warn(
            f"The blanks of {len(pairs)} column(s) follow from another answer, so "
            f"filling them invents answers: {', '.join(pairs[:_N_SHOWN])}"
            f"{', ...' * (len(pairs) > _N_SHOWN)}. Write 'not asked' in those blanks "
            "first, or leave the columns out."
        )


def _filters(
    codes: NDArray[Any], is_gap: NDArray[Any], rows: NDArray[Any], asked: NDArray[Any]
) -> list[tuple[int, int]]:
    """Return the columns that some answers shut off, each with the column of those."""
    if not (len(asked) and rows.any()):
        return []
    is_answered = 1.0 - is_gap[:, asked]
    rates = rows @ is_answered / rows.sum()
    best, filters = _SHARE_OF_BLANKS * (1 - rates) * rows.sum(), np.full(len(asked), -1)
    for i, states in enumerate(codes.T):
        totals, answers = tally_answers(
            states.clip(0), rows * ~is_gap[:, i], is_answered
        )
        due = totals * rates
        is_shut = (answers <= _STRAY_ANSWERS * due) & (due >= _DUE_IN_A_STATE)
        n_shut = (totals * is_shut).sum(axis=0)
        is_better = (n_shut > best) & (n_shut * rates >= _DUE_IN_ALL)
        best[is_better], filters[is_better] = n_shut[is_better], i
    return [(j, i) for j, i in zip(asked, filters, strict=True) if i >= 0]
