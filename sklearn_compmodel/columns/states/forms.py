"""Write dates and amounts back as the kind of text that they came in."""

from __future__ import annotations

import datetime as dt
import re
from collections import Counter

import numpy as np

from ..frames.labels import NUMERAL, object_array

AMOUNT_FORM = re.compile(r"0\.0{1,15}")
"""A number with so many decimals."""

DATE_FORM = re.compile(
    r"0000[-/]00[-/]00(.00(:00(:00([.,]0+)?)?)?(Z|[-+][:\d]{2,5})?)?"
)
"""A date with a 0 for each digit but those of its zone."""

_ZONE = re.compile(r"(.{13,}?)(Z|[-+][:\d]{2,5})")
_DIGIT = re.compile(r"\d")
# Where the digits lie in 2020-01-31T23:59:59.999999.
_ISO_DIGITS = [match.start() for match in _DIGIT.finditer("0000-00-00T00:00:00.000000")]


def is_form(form: str, scale: str) -> bool:
    """Tell whether values of a scale can be written in a form."""
    pattern = {"date": DATE_FORM, "integer": AMOUNT_FORM, "real": AMOUNT_FORM}.get(
        scale
    )
    return bool(pattern and pattern.fullmatch(form))


def form_of(values: np.ndarray, scale: str) -> str | None:
    """Return the commonest form of dates that are text, or the one form of amounts."""
    texts = sorted(value.strip() for value in values if type(value) is str)
    forms: Counter[str] = Counter()
    for text in texts[:: 1 + len(texts) // 1000]:
        if scale == "date":
            moment, zone = _without_zone(text)
            forms[_DIGIT.sub("0", moment) + zone] += 1
        elif NUMERAL.fullmatch(text):
            forms["0." + _DIGIT.sub("0", text.partition(".")[2])] += 1
    if scale != "date" and len(forms) > 1:
        return None
    return next((form for form, _ in forms.most_common() if is_form(form, scale)), None)


def written(values: np.ndarray, form: str) -> np.ndarray:
    """Return amounts, or moments in UTC, as text of a form."""
    if values.dtype.kind != "M":
        return object_array(f"{value:.{len(form) - 2}f}" for value in values.tolist())
    moment, zone = _without_zone(form)
    shift = dt.datetime.fromisoformat(f"2000-01-01T00{zone}").utcoffset()
    local = values.astype("M8[us]") + np.timedelta64(shift or dt.timedelta())
    iso = np.datetime_as_string(local).astype("U26").view("U1").reshape(-1, 26)
    places = [match.start() for match in _DIGIT.finditer(moment)][: len(_ISO_DIGITS)]
    letters = np.tile(list(form), (len(values), 1))
    letters[:, places] = iso[:, _ISO_DIGITS[: len(places)]]
    return object_array(letters.view(f"U{len(form)}").ravel().tolist())


def _without_zone(text: str) -> tuple[str, str]:
    zoned = _ZONE.fullmatch(text)
    return (zoned[1], zoned[2]) if zoned else (text, "")
