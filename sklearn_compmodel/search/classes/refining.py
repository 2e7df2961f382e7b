"""Tune a classifier's stored tables for the likelihood of the class."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ...rows import Rows, Variables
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


class Refinement(NamedTuple):
    """A table's exponent, and a factor to tilt each of its counts, if that pays."""

    exponent: int
    factors: Floats | None


def refined(
    drafts: Sequence[Draft],
    marginals: Sequence[Marginal],
    refinements: Mapping[Variables, Refinement],
    tilted: bool,
) -> list[Marginal]:
    """Give marginals their exponents, which takes no more bits, and perhaps tilts."""
    results = list(marginals)
    for at, (draft, marginal) in enumerate(zip(drafts, marginals, strict=True)):
        if draft.variables in refinements:
            exponent, factors = refinements[draft.variables]
            numerators = marginal.numerators
            # A stream may have brought new states since.
            if tilted and factors is not None and factors.shape == numerators.shape:
                numerators = round_to_base(draft.counts * factors, draft.base)
            smoothing = (*marginal.smoothing[:-1], exponent)
            results[at] = Marginal(marginal.variables, numerators, smoothing)
    return results


def refine(
    rows: Rows, drafts: Sequence[Draft], marginals: Sequence[Marginal]
) -> tuple[dict[Variables, Refinement], float]:
    """Tune the tables that hold the target. Also return the loss that tilts save."""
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
        return Evidence(rows, log_prior, families, numerators, smoothed)

    evidence = evidence_of(marginals, counts)
    # Each table's own exponent is known; what is left is to adapt them to rounding.
    groups = np.array([marginals[at].smoothing[-1] for at in places])
    start = EXPONENTS[groups]
    codes = list(
        map(nearest_exponent, evidence.fit_exponents(start, groups, _EXPONENT_STEPS)[0])
    )
    exponents = EXPONENTS[codes]

    found = dict(
        zip(
            families,
            map(Refinement, codes, _factors(evidence, exponents, counts)),
            strict=True,
        )
    )
    before, after = (
        evidence_of(refined(drafts, marginals, found, tilted), None).blended_loss(
            exponents, evidence.flatten(counts)
        )
        for tilted in (False, True)
    )
    if after >= before:  # Rounding to a low base can undo the tilts.
        return {f: Refinement(code, None) for f, (code, _) in found.items()}, 0.0
    return found, before - after


def _factors(
    evidence: Evidence, exponents: Floats, counts: Sequence[Floats]
) -> list[Floats]:
    """Return factors that move counts between a feature's states to lower the loss."""
    cells = evidence.flatten(counts)
    tilts = evidence.fit_tilts(exponents, cells)
    change = evidence.logits(exponents, tilts).terms - evidence.logits(exponents).terms
    # The exponent will scale whatever sets the classes' counts apart.
    common = evidence.class_means(change, cells)
    divisors = np.maximum(exponents, _SMALLEST_DIVISOR).repeat([c.size for c in counts])
    change = common + (change - common) / divisors
    factors = np.exp(change.clip(-_LARGEST_TILT, _LARGEST_TILT))
    before, after = (
        evidence.context_totals(c) + 1e-9 for c in (cells, cells * factors)
    )
    return evidence.unflatten(factors * before / after)
