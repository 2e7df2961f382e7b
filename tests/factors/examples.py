"""Random models with tables, steps and terms, and their joint by the definition."""

from itertools import product

import numpy as np

from sklearn_compmodel import MISSING, CompositionalModel, Domain
from sklearn_compmodel.columns import Column
from sklearn_compmodel.factors import (
    MAX_DEGREE,
    Contrasts,
    Steps,
    Terms,
    sizes_in_steps,
)
from sklearn_compmodel.tables import Marginal

DOMAIN = Domain(
    (
        Column("a", ("x", "y")),
        Column("b", (1, 2, 5, 9, 10, MISSING), ordered=True),
        Column("c", ("p", "q", "r")),
        Column("d", ("low", "mid", "high", "top"), ordered=True),
        Column("e", tuple(range(5)), ordered=True),
    )
)


def random_factors(seed, domain=DOMAIN, n_inputs=6):
    """Return steps, a table for each variable, and terms for most of them."""
    rng = np.random.default_rng(seed)
    contrasts, steps, tables, terms = Contrasts(domain), [], [], []
    for v, size in enumerate(domain.sizes):
        if size > 4:
            counts = rng.integers(0, 9, size) * rng.integers(2)
            steps.append(Steps(v, np.array([2, size - 3, 1]), counts))
    sizes, order = sizes_in_steps(steps, domain.sizes), rng.permutation(len(domain))
    for at, child in enumerate(order.tolist()):
        family = (*rng.permutation(order[:at])[: rng.integers(3)].tolist(), child)
        tables.append(Marginal(family, rng.integers(1, 30, [sizes[v] for v in family])))
        if at and rng.random() < 0.8:
            inputs = np.full((n_inputs, MAX_DEGREE), -1)
            for row in inputs[1:]:
                owners = rng.permutation(order[:at])[: rng.integers(1, MAX_DEGREE + 1)]
                row[: len(owners)] = rng.integers(
                    contrasts.starts[owners], contrasts.starts[owners + 1]
                )
            outputs = rng.permutation(np.diff(contrasts.starts)[child])[:3]
            numbers = rng.integers(-6, 7, (n_inputs, len(outputs)))
            base, scale = int(rng.choice([16, 50, 64])), int(rng.integers(-2, 2))
            terms.append(Terms.of(child, base, scale, inputs, outputs, numbers))
    return (*steps, *tables, *terms)


def random_model(seed, domain=DOMAIN, n_inputs=6):
    factors = random_factors(seed, domain, n_inputs)
    return CompositionalModel.from_marginals(factors, domain)


def all_records(domain):
    return np.array(list(product(*map(range, domain.sizes))), np.int16)


def listed_joint(model):
    """Return every record's probability, with one input and one output at a time."""
    domain, network = model.domain, model.network
    contrasts, records = Contrasts(domain), all_records(domain)

    def contrast(number):
        variable = int(contrasts.variables(np.array(number)))
        return contrasts.values(variable, np.array([number]))[0][records[:, variable]]

    joint = np.ones(domain.sizes)
    for child, table in enumerate(network.log_tables):
        at = [network.step_of[v][records[:, v]] for v in network.table_parents[child]]
        logs = table[(*at, network.step_of[child][records[:, child]])]
        if child in network.log_shares:
            logs = logs + network.log_shares[child][records[:, child]]
        if terms := network.terms.get(child):
            for (row, column), number in np.ndenumerate(terms.coefficients):
                parts = [
                    *terms.inputs[row],
                    contrasts.starts[child] + terms.outputs[column],
                ]
                values = np.prod([contrast(n) for n in parts if n >= 0], axis=0)
                logs = logs + 2 * number / np.sqrt(terms.base) * values
        weights = np.exp(logs).reshape(domain.sizes)
        joint *= weights / weights.sum(axis=child, keepdims=True)
    return joint
