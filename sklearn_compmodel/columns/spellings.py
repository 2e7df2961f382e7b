"""Texts that are one value: the same but for Unicode form, spaces and case."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from ..domain import UNSEEN
from .frames.labels import labels_of
from .states.tally import Tally

# A zero-width space, and the byte order mark that starts files from Windows.
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\ufeff"))
_INNER_CAPITAL = re.compile(r"[a-z]\d*[A-Z]")


def normal_form(text: str) -> str:
    """Return a text in the Unicode form NFKC, with one space between its words.

    Examples
    --------
    >>> normal_form(" New\\N{NO-BREAK SPACE} York\\n")
    'New York'
    """
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text.translate(_INVISIBLE))
    return " ".join(text.split())


def _without_case(labels: list[Any]) -> list[Any]:
    """Give words that differ only in case one spelling, and leave codes apart.

    Case tells the grades A and a apart, the genotypes Aa and AA, and the units mW and
    MW. So a code repeats one letter, or has a capital after a small letter.
    """
    keys = [label.casefold() if type(label) is str else label for label in labels]
    if len(set(keys)) == len(set(labels)):
        return labels
    codes = {
        key
        for key, label in zip(keys, labels, strict=True)
        if type(key) is str
        and (sum(map(str.isalpha, set(key))) < 2 or _INNER_CAPITAL.search(label))
    }
    pairs = zip(keys, labels, strict=True)
    return [label if key in codes else key for key, label in pairs]


def merge_spellings(tally: Tally, categorical: bool) -> Tally:
    """Count the values that would be one state under the commonest of them."""
    keys: list[Any]
    if tally.values.dtype == object:
        keys = [normal_form(v) if type(v) is str else v for v in tally.values.tolist()]
        keys = keys if tally.declared else _without_case(keys)
    elif categorical and tally.values.dtype.kind == "m":
        keys = labels_of(tally.values)  # Labels stop at microseconds.
    else:
        return tally
    if len(set(keys)) == len(keys):
        return tally
    groups: dict[Hashable, list[int]] = {}
    for position, key in enumerate(keys):
        groups.setdefault(key, []).append(position)
    ids, chosen = np.empty(len(keys), np.intp), []
    for number, (key, group) in enumerate(groups.items()):
        ids[group] = number
        ranks = [
            (-tally.rows[i], tally.values[i] != key, tally.values[i], i) for i in group
        ]
        chosen.append(min(ranks)[-1])
    return tally._replace(
        values=tally.values[chosen],
        weights=np.bincount(ids, tally.weights),
        rows=np.bincount(ids, tally.rows),
    )


class Spellings:
    """Finds the known text that another is a spelling of."""

    def __init__(self, states: Iterable[tuple[str, int]]) -> None:
        self._by_case: dict[str, dict[str, int]] = {}
        # A version 1 model may know several forms of a text. The least padded wins.
        for text, state in sorted(states, key=lambda pair: -len(pair[0])):
            form = normal_form(text)
            self._by_case.setdefault(form.casefold(), {})[form] = state

    def state_of(self, label: Any) -> int:
        """Return a label's state. Case tells only where known texts differ by it."""
        if type(label) is not str or not self._by_case:
            return UNSEEN
        form = normal_form(label)
        cases = self._by_case.get(form.casefold(), {})
        return (
            next(iter(cases.values())) if len(cases) == 1 else cases.get(form, UNSEEN)
        )

    def rivals(self, labels: Iterable[Any]) -> list[list[str]]:
        """Return the groups of labels that differ only in case from a known text."""
        groups: dict[str, set[str]] = {key: set() for key in self._by_case}
        for label in labels if groups else ():
            if type(label) is str and (form := normal_form(label)).casefold() in groups:
                groups[form.casefold()].add(form)
        return [sorted(group) for group in groups.values() if len(group) > 1]
