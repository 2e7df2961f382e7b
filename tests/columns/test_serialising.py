import datetime as dt
import json
from decimal import Decimal
from fractions import Fraction
from uuid import UUID

import numpy as np
import pandas as pd
import pytest

from sklearn_compmodel.columns import (
    domain_from_json,
    domain_to_json,
    label_from_json,
    label_to_json,
)
from tests.columns.helpers import FRAMES, arrow_table, fit, frame


def through_text(data):
    return json.loads(json.dumps(data, allow_nan=False))


@pytest.mark.parametrize(
    "label",
    [
        *(0, "0", True, "é", 0.1, 2**70, b"\xff", (1, ("a", None))),
        *(Decimal("1.10"), Fraction(1, 3), UUID(int=7)),
        *(
            dt.date(2020, 1, 2),
            dt.datetime(2020, 1, 2),
            dt.time(3),
            dt.timedelta(-1, 5),
        ),
        pd.Interval(0.0, np.inf),
        pd.Interval(pd.Timestamp("2020"), pd.Timestamp("2021"), "left"),
        pd.Period("2020Q1"),
    ],
)
def test_labels_keep_their_types(label):
    assert repr(label_from_json(through_text(label_to_json(label)))) == repr(label)


@pytest.mark.parametrize("kind", FRAMES)
def test_domains_come_back_equal(kind):
    fitted = fit(FRAMES[kind](arrow_table(True)), [*"ab"] * 100, max_categories=2)
    data = through_text(domain_to_json(fitted.domain, fitted.layout))
    assert domain_from_json(data) == (fitted.domain, fitted.layout)


def test_a_label_that_cannot_be_saved_names_its_column():
    fitted = fit(frame([frozenset("a")]))
    with pytest.raises(TypeError, match=r"'a'.*frozenset"):
        domain_to_json(fitted.domain, fitted.layout)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("name", 3),
        ("states", []),
        ("states", ["a", "a", "b"]),
        ("states", [{"eval": "1"}]),
        ("states", [{"special": "<missing>"}, 1, 2]),
        ("bins", ["real", [2, 1], [2, 1], [2, 1]]),
        ("bins", ["real", ["1"], [1], [1]]),
        ("bins", ["real", *[[1, 2, 3, 4]] * 3]),
        ("dtype", "V999999999"),
        ("stand_in", "x"),
    ],
)
def test_a_damaged_domain_is_refused(key, value):
    fitted = fit(frame(range(90)))
    data = domain_to_json(fitted.domain, fitted.layout)
    data["columns"][0][key] = value
    with pytest.raises(ValueError, match="damaged"):
        domain_from_json(data)
