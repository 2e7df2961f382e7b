"""The printed report on a fitted estimator."""

from collections.abc import Sequence

from ..coding import stored_bits
from ..columns.encoding import columns_of
from ..model import CompositionalModel
from .state import FittedState

_STOP_REASONS = {
    "converged": "no further step pays for itself",
    "budget": "the limit on bits cost the model structure or precision",
}


def bits_per_marginal(model: CompositionalModel) -> list[int]:
    """Return the bits that each marginal takes in the model's stream."""
    if not model.marginals:
        return []
    full_base = max(marginal.base for marginal in model.marginals)
    return stored_bits(model.marginals, model.domain.sizes, full_base).tolist()


def summarize(state: FittedState, feature_names: Sequence[str] | None) -> str:
    """Describe the columns, the marginals, the bits and the end of the search."""
    model, n_features = state.model, state.n_features
    names = list(model.domain.names)
    if feature_names is not None:
        if len(feature_names) != n_features:
            raise ValueError(
                f"feature_names has {len(feature_names)} names, but {n_features} "
                "columns were fitted."
            )
        names[:n_features] = map(str, feature_names)
    kind = f"Classifier of {names[-1]}" if state.supervised else "Density model"
    described = zip(names, columns_of(model.domain), strict=True)
    lines = [
        f"{kind} (rows: {state.n_samples_seen:,}, variables: {len(names):,})",
        "",
        "Columns",
        *(f"  {name}: {column.describe()}" for name, column in described),
        "",
        "Marginals, in order of composition",
        *_marginal_lines(model, names),
        "",
    ]
    covered = {v for marginal in model.marginals for v in marginal.variables}
    if uniform := [name for v, name in enumerate(names) if v not in covered]:
        lines.append(f"Uniform, in no marginal: {', '.join(uniform)}")
    share = f" ({model.bits / state.data_bits:.1%})" if state.data_bits else ""
    reason = _STOP_REASONS[state.stop_reason]
    if state.stop_reason == "converged" and not state.history:
        reason = "no step was taken, and the limit on bits did not bind"
    lines += [
        f"Model: {model.bits:,} bits against {state.data_bits:,} bits of data{share}",
        f"Stopped: {state.stop_reason} ({reason})",
    ]
    return "\n".join(lines)


def _marginal_lines(model: CompositionalModel, names: Sequence[str]) -> list[str]:
    bits = bits_per_marginal(model)
    rows = [("#", "base", "bits", "variables")]
    for i, marginal in enumerate(model.marginals):
        variables = ", ".join(names[v] for v in marginal.variables)
        rows.append((str(i + 1), f"{marginal.base:,}", f"{bits[i]:,}", variables))
    rows.append(("", "", f"{model.bits - sum(bits):,}", "(header)"))
    widths = [max(len(row[i]) for row in rows) + 2 for i in range(3)]
    return ["".join(map(str.rjust, row[:3], widths)) + f"  {row[3]}" for row in rows]
