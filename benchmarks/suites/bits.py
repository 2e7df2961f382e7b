"""The battery of table codes against the paper's one code, on learned models."""

from functools import partial
from pathlib import Path

from sklearn_compmodel import CompositionalModelEstimator
from sklearn_compmodel.coding import marginal_bits

from .. import data as sets
from ..harness import Table

NETWORKS = ("alarm", "insurance", "hailfinder")
N_ROWS = 1207
TARGET = 0.5


def run(data: Path, quick: bool) -> list[Table]:
    table = Table(
        "Bits of learned models",
        f"Default fits on {N_ROWS:,} rows sampled from each network. Each code's "
        "column sums `marginal_bits` over the marginals. The stream is "
        "`model_bits_`, which also pays for the header, the choice of codes and the "
        "smoothing. Both ratios are to the Huffman lexicographic code.",
        [
            "network",
            "marginals",
            "data bits",
            "Huffman lexicographic",
            "fixed width",
            "shortest",
            "stream",
            "shortest ratio",
            "stream ratio",
        ],
    )
    for name in NETWORKS[:1] if quick else NETWORKS:
        train, _ = sets.split(data, name, N_ROWS)
        fitted = CompositionalModelEstimator().fit(train)
        price = partial(marginal_bits, n_variables=train.shape[1], n_records=N_ROWS)
        paper, fixed, shortest = (
            sum(price(m.numerators, code=code) for m in fitted.model_.marginals)
            for code in ("huffman_lexicographic", "fixed_width", "shortest")
        )
        stream = fitted.model_bits_
        table.add(
            name,
            len(fitted.cover_),
            fitted.data_bits_,
            paper,
            fixed,
            shortest,
            stream,
            shortest / paper,
            stream / paper,
        )
    for column in ("shortest ratio", "stream ratio"):
        table.at_most(f"Largest {column}", max(table.column(column)), TARGET)
    return [table]
