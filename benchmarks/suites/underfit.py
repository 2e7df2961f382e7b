"""The underfit score as a bound, as a rule of estimation, and its cost."""

from functools import cache, partial
from itertools import product
from pathlib import Path

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from sklearn_compmodel import (
    CompositionalModelEstimator,
    log_likelihood_scorer,
    make_underfit_scorer,
)
from sklearn_compmodel.underfit import (
    overfit,
    predictiveness,
    underfit_estimate,
    underfit_score,
)

from .. import data as sets
from ..harness import Table, side_by_side

LEVELS = (0.05, 0.3)
ZIPF = 1 / np.arange(1, 21)
SOURCES = {  # the source, and a model that was fixed before seeing data
    "fair coin": ([0.5, 0.5], [0.6, 0.4]),
    "5 events": ([0.4, 0.3, 0.15, 0.1, 0.05], [0.3, 0.3, 0.2, 0.1, 0.1]),
    "20 events, Zipf": (ZIPF / ZIPF.sum(), ZIPF**1.5 / (ZIPF**1.5).sum()),
    "rare and costly": ([0.7, 0.29, 0.01], [0.7, 0.299999, 0.000001]),
}
CONCENTRATIONS = {"sparse": 0.2, "any": 1.0, "near uniform": 10.0}
RULES = ("Underfit", "Maximum likelihood", "Laplace", "Jeffreys", "Perks")


def run(data: Path, quick: bool) -> list[Table]:
    return [
        coverage(quick),
        class_coverage(quick),
        *comparison(quick),
        vector_timing(quick),
        score_timing(data, quick),
    ]


def coverage(quick: bool) -> Table:
    n_trials = 10 if quick else 300
    table = Table(
        "How often the score is a lower bound",
        f"The share of {n_trials} synthetic samples in which the score at one level is "
        "at most the true predictiveness; it should be 1 - alpha or more. The G-test "
        "scores a model fitted to the same sample (half a count added to each event). "
        "The profile test scores a model fixed beforehand. In *rare and costly* that "
        "model gives one in a million to an event of probability 0.01.",
        ["Source", "Rows"]
        + [f"{test}, alpha {a}" for test, a in product(("G", "Profile"), LEVELS)],
    )
    rng = np.random.default_rng(0)
    for name, n_rows in product(SOURCES, (20,) if quick else (5, 50, 1000)):
        source, fixed = SOURCES[name]
        samples = rng.multinomial(n_rows, source, n_trials)
        distinct, repeats = np.unique(samples, axis=0, return_counts=True)
        held = [
            [
                underfit_score(model, counts, aggression=alpha, test=test)
                <= predictiveness(model, source)
                for test, model in [("g", _add(counts, 0.5)), ("profile", fixed)]
                for alpha in LEVELS
            ]
            for counts in distinct
        ]
        table.add(name, n_rows, *np.average(held, axis=0, weights=repeats))
    error = np.sqrt(np.multiply(LEVELS, np.subtract(1, LEVELS)) / n_trials)
    table.note(f"Standard errors at the two levels: {error[0]:.3f} and {error[1]:.3f}.")
    margins = dict(zip(LEVELS, 2 * error, strict=True))
    for test, (alpha, margin) in product(("G", "Profile"), margins.items()):
        shares = table.column(f"{test}, alpha {alpha}")
        short = [
            f"{row[0]} at {row[1]} rows"
            for row, share in zip(table.rows, shares, strict=True)
            if share < 1 - alpha - margin
        ]
        table.note(
            f"{test}, alpha {alpha}, short by over two standard errors: "
            f"{'; '.join(short) or 'nowhere'}."
        )
    return table


def class_coverage(quick: bool) -> Table:
    n_trials = 10 if quick else 300
    table = Table(
        "How often a classifier's score is a lower bound",
        "A logistic regression is fitted to 200 synthetic rows. The share of "
        f"{n_trials} new samples in which its score is at most its geometric mean "
        "probability of the true class on a million rows.",
        ["Rows", *(f"alpha {alpha}" for alpha in LEVELS)],
    )
    rng = np.random.default_rng(0)

    def draw(n_rows: int) -> tuple[np.ndarray, np.ndarray]:
        X = rng.normal(size=(n_rows, 3))
        return X, rng.random(n_rows) < expit(X @ [2, -1, 0])

    classifier = LogisticRegression().fit(*draw(200))
    truth = np.exp(log_likelihood_scorer(classifier, *draw(10**6)))
    scorers = [make_underfit_scorer(aggression=alpha) for alpha in LEVELS]
    for n_rows in (5, 20, 100, 1000):
        samples = [draw(n_rows) for _ in range(n_trials)]
        held = [[s(classifier, X, y) <= truth for s in scorers] for X, y in samples]
        table.add(n_rows, *np.mean(held, axis=0))
    return table


def _add(counts: np.ndarray, pseudo_count: float) -> np.ndarray:
    return (counts + pseudo_count) / (counts + pseudo_count).sum()


@cache
def _estimate(sorted_counts: tuple[int, ...]) -> np.ndarray:
    return underfit_estimate(sorted_counts)


def _models(counts: np.ndarray) -> list[np.ndarray]:
    ranks = np.argsort(np.argsort(counts))
    ours = _estimate(tuple(np.sort(counts)))[ranks]
    return [ours, *(_add(counts, added) for added in (0, 1, 0.5, 1 / len(counts)))]


def comparison(quick: bool) -> list[Table]:
    n_trials = 3 if quick else 70
    rng = np.random.default_rng(0)
    sizes = [(5, 20)] if quick else product((2, 5, 20), (5, 20, 100))
    results = {}
    for (k, n_rows), kind in product(sizes, CONCENTRATIONS):
        trials = []
        for source in rng.dirichlet(np.full(k, CONCENTRATIONS[kind]), n_trials):
            counts = rng.multinomial(n_rows, source)
            trials.append(
                [
                    (predictiveness(model, source), overfit(model, counts, source))
                    for model in _models(counts)
                ]
            )
        results[k, n_rows, kind] = np.array(trials)

    method = (
        f"Each row draws {n_trials} synthetic sources from a symmetric Dirichlet "
        "distribution (parameter 0.2 for *sparse*, 1 for *any*, 10 for *near uniform*) "
        "and one sample from each, which all rules share. `underfit_estimate` has the "
        "uniform profile. Laplace adds 1 to each count, Jeffreys 1/2 and Perks 1/k, so "
        "Laplace is the Bayes rule for *any*. Higher is better."
    )
    tables = []
    for title, text, measure, merit in [
        ("mean predictiveness", method, lambda t: t[..., 0].mean(axis=0), np.positive),
        (
            "worst predictiveness",
            "The lowest predictiveness among the same trials. Higher is better.",
            lambda t: t[..., 0].min(axis=0),
            np.positive,
        ),
        (
            "mean overfit",
            "Mean overfit in the same trials. Nearer to 0 is counted as better.",
            lambda t: t[..., 1].mean(axis=0),
            lambda values: -abs(values),
        ),
    ]:
        columns = ["Events", "Rows", "Source", *RULES]
        table = Table(f"Rules of estimation: {title}", text, columns)
        for case, trials in results.items():
            table.add(*case, *measure(trials))
        merits = merit(np.array([table.column(rule) for rule in RULES]))
        for rule, rival in zip(RULES[1:], merits[1:], strict=True):
            wins, losses = (merits[0] > rival).sum(), (merits[0] < rival).sum()
            table.note(f"Underfit against {rule}: {wins} wins, {losses} losses.")
        tables.append(table)
    return tables


def vector_timing(quick: bool) -> Table:
    table = Table(
        "Time of underfit_score on 1,000 events",
        "Synthetic counts, the uniform profile, and Laplace's rule as the model. That "
        "is a hard case: each distinct count needs a search of its own.",
        ["Rows", "Distinct counts", "G-test, s", "Profile test, s"],
    )
    rng = np.random.default_rng(0)
    for n_rows in (1000,) if quick else (1000, 100_000, 10_000_000):
        counts = rng.multinomial(n_rows, rng.dirichlet(np.ones(1000)))
        score = partial(underfit_score, _add(counts, 1), counts)
        times = side_by_side({t: partial(score, test=t) for t in ("g", "profile")})
        table.add(n_rows, len(set(counts)), *(t.cpu_seconds for t in times.values()))
    table.at_most("Slowest, CPU seconds", max(max(r[2:]) for r in table.rows), 1)
    return table


def score_timing(data: Path, quick: bool) -> Table:
    n_rows = 5000 if quick else 100_000
    table = Table(
        "Time of score against score_samples",
        f"Milliseconds on {n_rows:,} synthetic rows, for a model fitted to 2,000 "
        "of them. For a classifier both calls get y.",
        ["Table", "score_samples", "score", "Ratio"],
    )
    rng = np.random.default_rng(0)
    alarm = sets.network(data, "alarm").sample(n_rows, 0)
    floats = rng.normal(size=(n_rows, 10)).cumsum(axis=1)
    for name, (X, y) in {
        "alarm": (alarm, None),
        "alarm, 8 columns": (alarm.iloc[:, :8], None),
        "alarm, 2% gaps": (alarm.mask(rng.random(alarm.shape) < 0.02), None),
        "alarm, class BP": (alarm.drop(columns="BP"), alarm["BP"]),
        "10 float columns": (floats, None),
        "10 rounded float columns": (floats.round(2), None),
        "9 float columns and a class": (floats[:, 1:], floats[:, 0] > 0),
    }.items():
        fitted = CompositionalModelEstimator().fit(
            X[:2000], y if y is None else y[:2000]
        )
        calls = {m: partial(getattr(fitted, m), X, y) for m in table.columns[1:3]}
        rows, score = (
            t.seconds * 1000 for t in side_by_side(calls, rounds=15).values()
        )
        table.add(name, rows, score, score / rows)
    table.at_most("Largest ratio", max(table.column("Ratio")), 5)
    return table
