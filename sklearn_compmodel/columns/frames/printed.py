"""The dtypes of version 1 files, which hold them as their libraries printed them.

The files are fixed, so this module is too.
"""

import re

from .dtypes import DType


def read_printed(text: str) -> DType:
    """Return the dtype that a version 1 file names.

    Examples
    --------
    >>> read_printed("Datetime(time_unit='us', time_zone='Asia/Tokyo')")[:2]
    ('datetime', ('us', 'Asia/Tokyo'))
    """
    if text.endswith("[pyarrow]"):
        return DType("pyarrow", (), read_printed(text.removesuffix("[pyarrow]")))
    if text == "object[str]":
        return DType("object", (), DType("str"))
    if text in ("Enum", "Categorical"):
        return DType("category", (text == "Enum",), DType("String"))
    if m := re.fullmatch(r"dictionary<values=(.+), indices=(\w+), ordered=(.)>", text):
        return DType("category", (m[3] == "1", m[2]), read_printed(m[1]))
    if m := re.fullmatch(r"Sparse\[([^,]+), (.+)\]", text):
        return DType("sparse", (0,) * (m[2] in ("0", "0.0")), read_printed(m[1]))
    if m := re.fullmatch(r"(?:datetime64|timestamp)\[(\w+)(?:, (?:tz=)?(.+))?\]", text):
        return DType("datetime", (m[1], m[2] and _zone(m[2])))
    if m := re.fullmatch(
        r"Datetime\(time_unit='(\w+)', time_zone=(None|'(.+)')\)", text
    ):
        return DType("datetime", (m[1], m[3]))
    if m := re.fullmatch(r"(?:timedelta64\[|duration\[|Duration\(\w+=')(\w+)\W+", text):
        return DType("duration", (m[1],))
    if m := re.fullmatch(r"decimal(\d+)\((\d+), (-?\d+)\)", text):
        return DType("decimal", (int(m[2]), int(m[3]), int(m[1])))
    if m := re.fullmatch(r"Decimal\(precision=(?:None|(\d+)), scale=(\d+)\)", text):
        return DType("decimal", (int(m[1] or 38), int(m[2])))
    return DType(text)


def _zone(text: str) -> str:
    if text.startswith("tzfile('"):
        return "dateutil/" + text[8:-2].rpartition("zoneinfo/")[2]
    return text[3:] if text.startswith(("UTC+", "UTC-")) else text
