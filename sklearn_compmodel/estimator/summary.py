"""The printed report on a fitted estimator."""

from collections.abc import Sequence

from ..coding import largest_base, stored_bits
from ..columns.encoding import columns_of
from ..factors import Terms
from ..model import CompositionalModel
from ..tables import Marginal
from .state import FittedState

_NAME_WIDTH, _FEW = 40, 4
_STOP_REASONS = {
    "converged": "no further step pays for itself",
    "budget": "the limit on bits cost the model structure or precision",
}


def bits_per_marginal(model: CompositionalModel) -> list[int]:
    """Return the bits of each table, with the steps and terms of what it brings in."""
    factors, tables = model.factors, model.marginals
    source = {v: at for at, t in reversed(list(enumerate(tables))) for v in t.variables}
    places, totals = iter(range(len(tables))), [0] * len(tables)
    for factor, bits in zip(factors, _bits(model), strict=True):
        if isinstance(factor, Marginal):
            totals[next(places)] += bits
        else:
            owner = factor.child if isinstance(factor, Terms) else factor.variable
            totals[source[owner]] += bits
    return totals


def _bits(model: CompositionalModel) -> list[int]:
    factors = model.factors
    return stored_bits(factors, model.domain.sizes, largest_base(factors)).tolist()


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
    role = "Classifier" if state.has_classes else "Regressor"
    kind = f"{role} of {names[-1]}" if state.supervised else "Density model"
    described = zip(names, columns_of(model.domain), strict=True)
    lines = [
        f"{kind} (rows: {state.n_samples_seen:,}, variables: {len(names):,})",
        "",
        "Columns",
        *(
            f"  {f'[{at}] ' * (len(name) > _NAME_WIDTH)}{name}: {column.describe()}"
            for at, (name, column) in enumerate(described)
        ),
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


def _short(position: int, name: str) -> str:
    """Shorten a sentence to its start and end, behind its number among the columns."""
    if len(name) <= _NAME_WIDTH:
        return name
    return f"[{position}] {name[: _NAME_WIDTH // 2]}...{name[-_NAME_WIDTH // 4 :]}"


def _marginal_lines(model: CompositionalModel, names: Sequence[str]) -> list[str]:
    """List each table, and under it one line for the steps or terms of a variable."""
    short, bits = [_short(*named) for named in enumerate(names)], _bits(model)
    under: dict[int, list[tuple[str, ...]]] = {}
    for factor, n_bits in zip(model.factors, bits, strict=True):
        if isinstance(factor, Marginal):
            continue
        if isinstance(factor, Terms):
            scopes = [scope for scope in model.network.scopes(factor.child)[0] if scope]
            used = [short[v] for v in dict.fromkeys(v for s in scopes for v in s)]
            on = ", ".join(used) if len(used) <= _FEW else f"{len(used):,} variables"
            owner, noun = factor.child, "term" if len(scopes) == 1 else "terms"
            text = f"{len(scopes):,} {noun} on {on}"
        else:
            owner, text = factor.variable, f"seen in {len(factor.lengths)} steps"
        line = "", f"{factor.base:,}", f"{n_bits:,}", f"  {short[owner]}: {text}"
        under.setdefault(owner, []).append(line)
    rows: list[tuple[str, ...]] = [("#", "base", "bits", "variables")]
    pairs = zip(model.factors, bits, strict=True)
    tables = [(table, n_bits) for table, n_bits in pairs if isinstance(table, Marginal)]
    for at, (table, n_bits) in enumerate(tables, start=1):
        variables = ", ".join(short[v] for v in table.variables)
        rows.append((str(at), f"{table.base:,}", f"{n_bits:,}", variables))
        rows += [line for v in table.variables for line in under.pop(v, [])]
    rows.append(("", "", f"{model.bits - sum(bits):,}", "(header)"))
    widths = [max(len(row[i]) for row in rows) + 2 for i in range(3)]
    return ["".join(map(str.rjust, row[:3], widths)) + f"  {row[3]}" for row in rows]
