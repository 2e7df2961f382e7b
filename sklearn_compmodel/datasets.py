"""A synthetic survey whose true model is known."""

from numbers import Integral
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.utils import check_scalar

from ._optional import require
from .estimator.sampling import as_generator
from .model import CompositionalModel, Distribution

_YES_NO = ("no", "yes")
_FREQUENCY = ("never", "sometimes", "often")
_TIME = ("none", "little", "some", "much")

_STATES = {
    "age": ("15-29", "30-44", "45-59", "60-83"),
    "sex": ("f", "m"),
    "edu": ("primary", "secondary", "university"),
    "region": ("west", "centre", "east"),
    "size": ("village", "town", "city"),
    **{f"Q{i}": _YES_NO for i in range(1, 8)},
    **{f"V{i}": _FREQUENCY for i in range(1, 7)},
    **{f"T{i}": _TIME for i in range(1, 6)},
    "T6": _YES_NO,
}

# For each variable: its lean towards its later states, and the pull of earlier
# variables on that lean.
_EFFECTS: dict[str, tuple[float, dict[str, float]]] = {
    "age": (-0.2, {}),
    "sex": (0.0, {}),
    "edu": (0.1, {"age": 0.6}),
    "region": (-0.1, {}),
    "size": (0.0, {"edu": 0.8, "region": -0.9}),
    "Q1": (0.5, {"age": -1.1, "edu": 0.6}),
    "Q2": (0.2, {"sex": 0.5, "Q1": 0.6}),
    "Q3": (-0.3, {"size": 0.6, "Q1": 0.5, "Q2": -0.6}),
    "Q4": (-0.4, {"sex": 0.7, "Q2": 0.6, "Q3": 0.7}),
    "Q5": (0.0, {"age": 0.9, "Q3": -0.5}),
    "Q6": (-0.5, {"Q1": 0.7, "Q2": 0.7, "Q4": 0.7, "Q5": -0.7}),
    "Q7": (-0.6, {"Q5": 0.8}),
    "V1": (0.2, {"age": -1.0, "Q1": 0.8}),
    "V2": (0.0, {"Q2": 0.7, "V1": 1.2}),
    "V3": (-0.2, {"sex": 0.8, "Q4": 0.7, "V1": 0.9}),
    "V4": (0.1, {"edu": 0.9, "V2": 1.0}),
    "V5": (-0.3, {"Q5": 0.8, "Q7": 0.7, "V4": 0.9}),
    "V6": (0.0, {"V3": 1.1, "V5": -1.0}),
    "T1": (0.0, {"Q1": 0.7, "V1": 1.6}),
    "T2": (-0.2, {"V2": 1.4, "T1": 1.0}),
    "T3": (-0.1, {"sex": 0.7, "V3": 1.5}),
    "T4": (0.2, {"age": 1.0, "V4": 1.4}),
    "T5": (-0.3, {"Q7": 0.7, "V5": 1.5}),
    "T6": (0.0, {"sex": -0.6, "Q6": 0.8, "V6": 0.9}),
}


def make_video_survey(
    n_samples: int = 1207,
    *,
    as_frame: bool = False,
    return_model: bool = False,
    random_state: Any = None,
) -> Any:
    """Draw a synthetic survey on watching videos on the Internet.

    The 24 variables and their state counts are those of the example in Jiroušek and
    Krejčová, "Avoiding overfitting of models: an application to research data on the
    Internet videos": age, sex, edu, region, size, Q1 to Q7, V1 to V6 and T1 to T6.
    The labels, the dependences and the answers are made up.

    Parameters
    ----------
    n_samples : int, default=1207
        The number of respondents.
    as_frame : bool, default=False
        Whether to return a pandas frame of ordered categoricals instead of an array
        of text.
    return_model : bool, default=False
        Whether to return the true model too.
    random_state : int, RandomState or Generator, default=None
        The source of the answers. The true model is always the same.

    Returns
    -------
    X : ndarray or DataFrame of shape (n_samples, 24)
        The answers.
    model : CompositionalModel
        The source of the answers, if `return_model` is true. ``model.domain.names``
        names the columns.

    Examples
    --------
    >>> X, truth = make_video_survey(return_model=True, random_state=0)
    >>> X.shape, truth.domain.names[:3]
    ((1207, 24), ('age', 'sex', 'edu'))
    """
    check_scalar(n_samples, "n_samples", Integral, min_val=1)
    model = CompositionalModel([_marginal(name) for name in _STATES]).perfectize()
    codes = model.sample_codes(n_samples, as_generator(random_state))
    answers = zip(model.domain, codes.T, strict=True)
    if as_frame:
        pd = require("pandas", "pandas")
        categorical = pd.Categorical.from_codes
        X = pd.DataFrame(
            {v.name: categorical(column, v.states, True) for v, column in answers}
        )
    else:
        X = np.column_stack([np.array(v.states)[column] for v, column in answers])
    return (X, model) if return_model else X


def _marginal(name: str) -> Distribution:
    """Return a distribution that has the variable's conditional given earlier ones."""
    lean, pulls = _EFFECTS[name]
    states = {variable: _STATES[variable] for variable in (*pulls, name)}
    *earlier, own = np.ix_(*(np.linspace(-1, 1, len(s)) for s in states.values()))
    pull = sum(w * scale for w, scale in zip(pulls.values(), earlier, strict=True))
    conditional = softmax((lean + pull) * own, axis=-1)
    return Distribution(states, conditional / conditional.sum())
