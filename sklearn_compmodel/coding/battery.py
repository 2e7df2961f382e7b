"""Choose the shortest of the table codes."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from ..tables import MAX_TABLE_CELLS
from .bitstream import BitReader, BitWriter, Integers, expect
from .census import Census
from .table_codes import (
    INADMISSIBLE,
    MAX_RANKED_CELLS,
    FixedWidth,
    HuffmanLexicographic,
    Magnitude,
    Rank,
    exact_sum,
)

TableCode = Rank | Magnitude | FixedWidth | HuffmanLexicographic

# The order is part of the format. The dearest to price is last, so that it is
# usually ruled out by a bound.
CODES: dict[str, TableCode] = {
    "rank": Rank(),
    "magnitude": Magnitude(),
    "fixed_width": FixedWidth(),
    "huffman_lexicographic": HuffmanLexicographic(),
}
MAX_BASE = 2**62 - 1

# Tables are padded to this density, so a short stream cannot claim much memory.
MAX_CELLS_PER_BIT = 64


def _shortest(
    census: Census, full_base: int, codes: Sequence[TableCode], *, named: bool
) -> tuple[Integers, Integers]:
    """Return each table's fewest bits, and the first code that reaches them."""
    fewest = np.full(len(census.bases), INADMISSIBLE)
    chosen = np.zeros_like(fewest)
    for position, code in enumerate(codes):
        name_bits = position + 1 if named else 0
        bits = code.bits(census, full_base, fewest - name_bits) + name_bits
        chosen[bits < fewest] = position
        np.minimum(fewest, bits, out=fewest)
    return fewest, chosen


def price_tables(
    tables: Sequence[Integers], full_base: int
) -> tuple[Integers, Integers]:
    """Return the bits of `write_table` for each table, and the code to write it in."""
    census = Census(tables)
    if not 1 <= census.bases.min() <= census.bases.max() <= full_base <= MAX_BASE:
        raise ValueError(
            f"Bases run from {census.bases.min()} to {census.bases.max()}, but must "
            f"lie between 1 and full_base={full_base}, itself at most {MAX_BASE}."
        )
    bits, chosen = _shortest(census, full_base, list(CODES.values()), named=True)
    return np.maximum(bits, census.n_cells // MAX_CELLS_PER_BIT), chosen


def write_table(writer: BitWriter, cells: Integers, full_base: int, code: int) -> None:
    """Write a code's position in the battery, and a flat table in that code."""
    least_end = len(writer) + len(cells) // MAX_CELLS_PER_BIT
    writer.unary(code)
    list(CODES.values())[code].write(writer, cells, full_base)
    writer.field(0, max(least_end - len(writer), 0))


def read_table(reader: BitReader, n_cells: int, full_base: int) -> Integers:
    """Read a flat table."""
    expect(n_cells <= MAX_TABLE_CELLS, f"a table has over {MAX_TABLE_CELLS} cells")
    reader.require(n_cells // MAX_CELLS_PER_BIT)
    least_end = reader.position + n_cells // MAX_CELLS_PER_BIT
    code = reader.unary()
    expect(code < len(CODES), "a table's code is unknown")
    cells = list(CODES.values())[code].read(reader, n_cells, full_base)
    expect(1 <= exact_sum(cells) <= full_base, "a table's base is out of range")
    padding = reader.field(max(least_end - reader.position, 0))
    expect(padding == 0, "a table's padding is not zero")
    return cells


def as_numerators(numerators: ArrayLike) -> Integers:
    """Return a table as int64, or raise `ValueError` if no code can hold it."""
    table = np.asarray(numerators)
    if not 1 <= table.size <= MAX_TABLE_CELLS:
        raise ValueError(
            f"numerators must have 1 to {MAX_TABLE_CELLS} cells, got {table.size}."
        )
    if table.dtype.kind not in "iu" or table.min() < 0 or int(table.max()) > MAX_BASE:
        raise ValueError(f"numerators must be integers from 0 to {MAX_BASE}.")
    table = table.astype(np.int64, copy=False)
    if not 1 <= exact_sum(table) <= MAX_BASE:
        raise ValueError(f"numerators must sum to a base from 1 to {MAX_BASE}.")
    return table


def marginal_bits(
    numerators: ArrayLike, *, n_variables: int, n_records: int, code: str = "shortest"
) -> int:
    """Return the bits of one marginal on its own: its variables and its table.

    The variables are counted as in the paper, with one field for each and one for
    their number. A model's stream lists them more tightly, and also names the code
    and the smoothing.

    Parameters
    ----------
    numerators : array-like of int
        The table, with one axis for each of its variables. Its sum is the base.
    n_variables : int
        The number of variables in the whole domain.
    n_records : int
        The number of rows in the data, and so the largest possible base.
    code : str, default="shortest"
        ``"huffman_lexicographic"`` (the paper's), ``"fixed_width"``, ``"rank"`` (up
        to 64 cells), ``"magnitude"``, or ``"shortest"`` for the best of the four.

    Returns
    -------
    int
        The length of the encoding.

    Examples
    --------
    >>> table = [[700, 3, 0], [1, 480, 23]]
    >>> marginal_bits(table, n_variables=24, n_records=1207)
    55
    >>> marginal_bits(
    ...     table, n_variables=24, n_records=1207, code="huffman_lexicographic"
    ... )
    188
    """
    table = as_numerators(numerators)
    if code != "shortest" and code not in CODES:
        raise ValueError(f"code must be one of {['shortest', *CODES]}, got {code!r}.")
    if code == "rank" and table.size > MAX_RANKED_CELLS:
        raise ValueError(
            f"code='rank' takes at most {MAX_RANKED_CELLS} cells, got {table.size}."
        )
    for name, value, least in [
        ("n_variables", n_variables, max(table.ndim, 1)),
        ("n_records", n_records, int(table.sum())),
    ]:
        if not isinstance(value, int | np.integer) or not least <= value <= MAX_BASE:
            raise ValueError(
                f"For this table {name} must be an integer from {least} to "
                f"{MAX_BASE}, got {value!r}."
            )
    codes = list(CODES.values()) if code == "shortest" else [CODES[code]]
    bits, _ = _shortest(Census([table]), int(n_records), codes, named=False)
    return (table.ndim + 1) * int(n_variables).bit_length() + int(bits[0])
