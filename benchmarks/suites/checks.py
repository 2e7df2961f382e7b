"""`check_fit` on true and on poor models, and `rake` beside raked rows."""

from pathlib import Path

import numpy as np

from sklearn_compmodel import CompositionalModelEstimator, rake

from .. import data as sets
from ..harness import Table

# Made up, and far from the survey's own shares.
MARGINS = {
    "educ": {"College": 0.2, "Some college": 0.3, "High school or less": 0.5},
    "race": {"White": 0.5, "Black": 0.2, "Hispanic": 0.2, "Other/Mixed": 0.1},
    "gender": {"Male": 0.45, "Female": 0.55},
}


def _alarms(data: Path, quick: bool) -> Table:
    n_checks = 10 if quick else 200
    table = Table(
        "Alarms of `check_fit`",
        f"A model of the flying survey is checked on {n_checks} sets of 1,000 of its "
        "own draws, with log-normal weights of the given spread.",
        ["spread of weights", "share of checks that flag any table"],
    )
    X = sets.survey(data, "flying-etiquette").iloc[:, 1:]
    fitted = CompositionalModelEstimator().fit(X)
    for spread in (0.0, 0.8):
        flags = [
            fitted.check_fit(
                fitted.sample(1000, random_state=seed),
                sample_weight=np.random.default_rng(seed).lognormal(0, spread, 1000),
            ).n_flagged
            for seed in range(n_checks)
        ]
        table.add(spread, np.mean(np.array(flags) > 0))
    wages = sets.mixed(data, "gss_wages")
    # Left alone, even tables keep the pay gap, so there would be nothing to find.
    blind = CompositionalModelEstimator(
        structure="tables", forbidden=[("realrinc", "gender")]
    )
    check = blind.fit(wages).check_fit(wages)
    ranked = [set(each.names) for each in check]
    table.at_most(
        f'Rank of pay by gender among {len(check)} in `gss_wages`, with "tables" '
        "and that pair forbidden",
        ranked.index({"realrinc", "gender"}) + 1,
        5,
    )
    return table


def _raking(data: Path, quick: bool) -> Table:
    table = Table(
        "A raked model beside raked rows",
        "The weighted `nonvoters` survey and its model are both raked to made-up "
        "margins of education, race and gender. Each figure is the largest difference "
        "in the share of an answer.",
        ["question", "raked rows from rows", "raked model from raked rows"],
    )
    X = sets.survey(data, "nonvoters_data").iloc[:, 1:]
    weights = X.pop("weight")
    raked = rake(CompositionalModelEstimator().fit(X, sample_weight=weights), MARGINS)
    before = after = weights / weights.sum()
    for name in list(MARGINS) * 30:
        totals = after.groupby(X[name]).transform("sum")
        after = after * X[name].map(MARGINS[name]) / totals
    for name in ["voter_category", "income_cat", "Q5", "Q23", "Q26"][
        : 1 if quick else 5
    ]:
        found = raked.query(name)
        old, new = (
            np.array([w[X[name] == state].sum() for state in found.domain[0].states])
            for w in (before, after)
        )
        table.add(name, abs(new - old).max(), abs(found.probabilities - new).max())
    return table


def run(data: Path, quick: bool) -> list[Table]:
    return [_alarms(data, quick), _raking(data, quick)]
