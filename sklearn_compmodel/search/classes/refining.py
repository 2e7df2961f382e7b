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
from .sums import Floats

_EXPONENT_STEPS = 8
_SMALLEST_DIVISOR = 0.15
_LARGEST_TILT = 1.0


def refine(
    rows: Rows, drafts: Sequence[Draft], marginals: Sequence[Marginal]
) -> tuple[list[Marginal], list[Marginal], float]:
    """Return the marginals with refitted exponents, and then with tilted cells too.

    Only the second list may take more bits than `marginals` do. Last comes the loss
    that it saves, which rounding to a low base can make negative.
    """
    places = [at for at, draft in enumerate(drafts) if draft.exponent is not None]
    families = [drafts[at].variables for at in places]
    counts = [drafts[at].counts / rows.unit for at in places]
    classes = next(m for m in marginals if m.variables == (len(rows.sizes) - 1,))
    log_prior = np.log(smooth_conditionals([classes.numerators])[0].root)

    def evidence_of(
        model: Sequence[Marginal], left_out: Sequence[Floats] | None
    ) -> Evidence:
        numerators = [model[at].numerators for at in places]
        strengths = [model[at].smoothing for at in places]
        smoothed = smooth_conditionals(numerators, strengths, left_out)
        return Evidence(rows, log_prior, families, smoothed)

    evidence = evidence_of(marginals, counts)
    start = EXPONENTS[[marginals[at].smoothing[-1] for at in places]]
    codes = list(
        map(nearest_exponent, evidence.fit_exponents(start, _EXPONENT_STEPS)[0])
    )
    exponents = EXPONENTS[codes]

    tempered, tilted = list(marginals), list(marginals)
    for at, code, table in zip(
        places, codes, _tilted(evidence, exponents, counts), strict=True
    ):
        marginal = marginals[at]
        tempered[at] = replace(marginal, smoothing=(*marginal.smoothing[:-1], code))
        tilted[at] = replace(
            tempered[at], numerators=round_to_base(table, marginal.base)
        )
    before, after = (
        evidence_of(m, None).loss_and_slopes(exponents)[0] for m in (tempered, tilted)
    )
    return tempered, tilted, before - after


def _tilted(
    evidence: Evidence, exponents: Floats, counts: Sequence[Floats]
) -> list[Floats]:
    """Move counts between a feature's states, as far as that lowers the loss."""
    cells = evidence.flatten(counts)
    tilts = evidence.fit_tilts(exponents, cells)
    change = evidence.logits(exponents, tilts).terms - evidence.logits(exponents).terms
    # The exponent will scale whatever is done to the counts.
    change /= np.maximum(exponents, _SMALLEST_DIVISOR).repeat([c.size for c in counts])
    shares = cells * np.exp(change.clip(-_LARGEST_TILT, _LARGEST_TILT))
    shares *= evidence.context_totals(cells) / evidence.context_totals(shares).clip(
        1e-9
    )
    return evidence.unflatten(shares)
