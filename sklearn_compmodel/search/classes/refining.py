"""Tune a classifier's stored tables for the likelihood of the class."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...counting import Rows
from ...tables import (
    EXPONENTS,
    Marginal,
    nearest_exponent,
    round_to_base,
    smooth_conditionals,
)
from ..storing import Draft
from .evidence import Evidence

_EXPONENT_STEPS = 8
_SMALLEST_DIVISOR = 0.15
_LARGEST_TILT = 1.0


def refine(
    rows: Rows, drafts: Sequence[Draft], marginals: Sequence[Marginal]
) -> tuple[list[Marginal], list[Marginal], float]:
    """Return the marginals with refitted exponents, and then with tilted cells too.

    Only the second list may take more bits than `marginals` do.
    """
    tempered, tilted = list(marginals), list(marginals)
    places = [at for at, draft in enumerate(drafts) if draft.exponent is not None]
    counts = [drafts[at].counts for at in places]
    conditionals = smooth_conditionals(
        [marginals[at].numerators for at in places],
        [marginals[at].smoothing for at in places],
        counts,
        rows.unit,
    )
    classes = next(m for m in marginals if m.variables[0] == len(rows.sizes) - 1)
    log_prior = np.log(smooth_conditionals([classes.numerators])[0].root)
    families = [drafts[at].variables for at in places]
    evidence = Evidence(rows, log_prior, families, conditionals)
    start = EXPONENTS[[marginals[at].smoothing[-1] for at in places]]
    codes = [nearest_exponent(e) for e in evidence.fit_exponents(start, _EXPONENT_STEPS)[0]]
    exponents = EXPONENTS[codes]

    cells = evidence.flatten(counts)
    tilts, gain = evidence.fit_tilts(exponents, cells)
    # The exponent will scale whatever is done to the counts.
    divisors = np.repeat(np.maximum(exponents, _SMALLEST_DIVISOR), [c.size for c in counts])
    change = evidence.logits(exponents, tilts).terms - evidence.logits(exponents).terms
    shares = cells * np.exp(np.clip(change / divisors, -_LARGEST_TILT, _LARGEST_TILT))
    shares *= evidence.context_totals(cells) / np.maximum(evidence.context_totals(shares), 1e-9)
    for at, code, table in zip(places, codes, evidence.unflatten(shares), strict=True):
        marginal = marginals[at]
        tempered[at] = replace(marginal, smoothing=(*marginal.smoothing[:-1], code))
        tilted[at] = replace(tempered[at], numerators=round_to_base(table, marginal.base))
    return tempered, tilted, gain
