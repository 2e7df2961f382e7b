"""Save a fitted estimator as data alone, and load it back."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from typing import Any, TypeVar

from sklearn.base import BaseEstimator, RegressorMixin

from .. import columns
from ..formats import File, from_literal, read_container, to_literal, write_container
from ..model import CompositionalModel
from ..search import Step
from .state import FittedState, fitted_state, install

Estimator = TypeVar("Estimator", bound=BaseEstimator)

_FACTS = {
    "supervised": bool,
    "has_feature_names": bool,
    "n_samples_seen": int,
    "data_bits": int,
    "stop_reason": str,
}
# What values of the wrong form or size raise on their way into objects.
_MALFORMED = (
    json.JSONDecodeError,
    UnicodeDecodeError,
    AttributeError,
    LookupError,
    TypeError,
    OverflowError,
    RecursionError,
)


def save_estimator(estimator: BaseEstimator, path: File, **more: Any) -> None:
    """Write a fitted estimator, and `more` keys of its description, atomically."""
    state = fitted_state(estimator)
    description = {
        "parameters": _parameters_to_json(estimator.get_params(deep=False)),
        "domain": columns.domain_to_json(state.model.domain, state.layout),
        **{name: kind(getattr(state, name)) for name, kind in _FACTS.items()},
        "max_bits_ratio": to_literal(float(state.max_bits_ratio)),
        "history": [_step_to_json(step) for step in state.history],
        **more,
    }
    columns.domain_from_json(description["domain"])  # never write what cannot be read
    text = json.dumps(description, allow_nan=False, separators=(",", ":"))
    write_container(path, text.encode(), state.model.to_bytes())


def load_estimator(cls: type[Estimator], path: File) -> Estimator:
    """Read an estimator, or raise `ValueError` if the file does not hold one."""
    with _reading(path) as (description, stream):
        return _rebuild(cls, description, stream)


def save_wrapper(wrapper: BaseEstimator, learned: dict[str, Any], path: File) -> None:
    """Write the joint model of an imputer or detector, and what else that learned."""
    parameters = wrapper.get_params(deep=False)
    if (settings := parameters["estimator"]) is not None:
        parameters["estimator"] = settings.get_params(deep=False)
    own = {"parameters": _parameters_to_json(parameters), "learned": learned}
    save_estimator(wrapper.estimator_, path, **{wrapper._key: own})


def load_wrapper(
    cls: type[Estimator], joint_cls: type[BaseEstimator], path: File
) -> Estimator:
    """Read what `save_wrapper` wrote, and let the wrapper restore what it learned."""
    with _reading(path) as (description, stream):
        if cls._key not in description:
            raise ValueError(f"It holds no {cls._key}.")
        own = _entry(description, cls._key, dict)
        wrapper = cls(**_parameters_from_json(own))
        if wrapper.estimator is not None:
            wrapper.estimator = joint_cls(**wrapper.estimator)
        wrapper.estimator_ = joint = _rebuild(joint_cls, description, stream)
        for name in {"n_features_in_", "feature_names_in_"} & vars(joint).keys():
            setattr(wrapper, name, getattr(joint, name))
        wrapper._restore(**_entry(own, "learned", dict))
        return wrapper


@contextmanager
def _reading(path: File) -> Iterator[tuple[Any, bytes]]:
    """Yield a file's description and stream, and name the file in any error."""
    name = path if isinstance(path, str | PathLike) else getattr(path, "name", path)
    try:
        # Version 2 only adds to version 1, so one reader serves both.
        _, text, stream = read_container(path)
        try:
            yield json.loads(text.decode()), stream
        except _MALFORMED as error:
            raise ValueError(f"Its description is malformed: {error!r}.") from error
    except ValueError as error:
        raise ValueError(f"Cannot load '{name}'. {error}") from error


def _rebuild(cls: type[Estimator], description: Any, stream: bytes) -> Estimator:
    parameters = _parameters_from_json(description)
    state = _state_from_json(description, stream)
    predicts_numbers = state.supervised and not state.has_classes
    if predicts_numbers != issubclass(cls, RegressorMixin):
        kind = "Regressor" if predicts_numbers else "ModelEstimator"
        raise ValueError(f"It must be opened by Compositional{kind}.load.")
    estimator = cls(**parameters)
    install(estimator, state)
    return estimator


def _parameters_to_json(values: dict[str, Any]) -> dict[str, Any]:
    parameters = {}
    for name, value in values.items():
        try:
            parameters[name] = to_literal(value)
            from_literal(parameters[name])  # never write what cannot be read
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"Cannot save the parameter {name}: {error}. Give it a plainer value "
                "with set_params; that needs no new fit."
            ) from error
    return parameters


def _parameters_from_json(description: Any) -> dict[str, Any]:
    literals = _entry(description, "parameters", dict)
    return {name: from_literal(literal) for name, literal in literals.items()}


def _state_from_json(description: Any, stream: bytes) -> FittedState:
    facts = {name: _entry(description, name, kind) for name, kind in _FACTS.items()}
    domain, layout = columns.domain_from_json(_entry(description, "domain", dict))
    if min(facts["n_samples_seen"], facts["data_bits"]) < 0:
        raise ValueError("Its description has a negative count.")
    if len(domain) != len(layout.dtypes) + facts["supervised"]:
        raise ValueError("Its domain does not match its columns and target.")
    return FittedState(
        model=CompositionalModel.from_bytes(stream, domain),
        layout=layout,
        max_bits_ratio=float(from_literal(description["max_bits_ratio"])),
        history=tuple(map(_step_from_json, _entry(description, "history", list))),
        **facts,
    )


def _entry(description: Any, name: str, kind: type) -> Any:
    if not isinstance(description, dict) or type(description.get(name)) is not kind:
        raise ValueError(f"Its description has no {kind.__name__} named {name!r}.")
    return description[name]


def _step_to_json(step: Step) -> list[Any]:
    move, names, gain, bits, budget, accepted = step
    return to_literal(
        [move, list(names), float(gain), int(bits), float(budget), bool(accepted)]
    )


def _step_from_json(row: Any) -> Step:
    match from_literal(row):
        case [str(move), list(names), float(gain), int(n), float(budget), bool(kept)]:
            if all(isinstance(name, str) for name in names):
                return Step(move, tuple(names), gain, n, budget, kept)
    raise ValueError("A step of its history is malformed.")
