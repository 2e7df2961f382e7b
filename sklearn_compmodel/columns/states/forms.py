"""Write dates back as the kind of text that they came in."""

from __future__ import annotations

import datetime as dt
import re
from collections import Counter

import numpy as np

from ..frames.labels import object_array

DATE_FORM = re.compile(
    r"0000[-/]00[-/]00(.00(:00(:00([.,]0+)?)?)?(Z|[-+][:\d]{2,5})?)?"
)
"""A date with a 0 for each digit but those of its zone."""

_ZONE = re.compile(r"(.{13,}?)(Z|[-+][:\d]{2,5})")
_DIGIT = re.compile(r"\d")
# Where the digits lie in 2020-01-31T23:59:59.999999.
_ISO_DIGITS = [match.start() for match in _DIGIT.finditer("0000-00-00T00:00:00.000000")]


def form_of(values: np.ndarray) -> str | None:
    """Return the commonest form among the dates that are text, if there is one."""
    texts = sorted(value.strip() for value in values if type(value) is str)
    forms: Counter[str] = Counter()
    for text in texts[:: 1 + len(texts) // 1000]:
        moment, zone = _without_zone(text)
        forms[_DIGIT.sub("0", moment) + zone] += 1
    return next((f for f, _ in forms.most_common() if DATE_FORM.fullmatch(f)), None)


def written(moments: np.ndarray, form: str) -> np.ndarray:
    """Return moments in UTC as text of a form."""
    moment, zone = _without_zone(form)
    shift = dt.datetime.fromisoformat(f"2000-01-01T00{zone}").utcoffset()
    local = moments.astype("M8[us]") + np.timedelta64(shift or dt.timedelta())
    iso = np.datetime_as_string(local).astype("U26").view("U1").reshape(-1, 26)
    places = [match.start() for match in _DIGIT.finditer(moment)][: len(_ISO_DIGITS)]
    letters = np.tile(list(form), (len(moments), 1))
    letters[:, places] = iso[:, _ISO_DIGITS[: len(places)]]
    return object_array(letters.view(f"U{len(form)}").ravel().tolist())


def _without_zone(text: str) -> tuple[str, str]:
    zoned = _ZONE.fullmatch(text)
    return (zoned[1], zoned[2]) if zoned else (text, "")
