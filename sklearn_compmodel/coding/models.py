"""The bit stream of a whole model: its steps, a header, its tables and its terms."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from ..factors import Factor, Steps, Terms, sizes_in_steps
from ..tables import SMOOTHING_LEVELS, Marginal
from .battery import MAX_BASE, as_numerators, price_tables, read_table, write_table
from .bitstream import (
    BitCounter,
    BitReader,
    BitWriter,
    Integers,
    choice_bits,
    expect,
    natural_bits,
)
from .terms import Sink, read_steps, read_terms, write_steps, write_terms

_MAX_AXES = 64  # NumPy's limit
_BASE_WIDTH_ORDER = 2
# No base is this wide, so in the place of the header it announces steps.
_STEPS_MARK = MAX_BASE.bit_length()
_LEVEL_BITS = choice_bits(SMOOTHING_LEVELS)


def header_bits(n_marginals: int, sizes: Sequence[int], full_base: int) -> int:
    """Return the bits that a model spends before its first marginal."""
    if n_marginals == 0:
        return 0
    width = int(full_base).bit_length() - 1
    count_bits = natural_bits(int(n_marginals) - 1, len(sizes).bit_length())
    return count_bits + natural_bits(width, _BASE_WIDTH_ORDER) + width


def stored_bits(
    factors: Sequence[Factor], sizes: Sequence[int], full_base: int
) -> Integers:
    """Return the bits of each factor in a model whose largest base is `full_base`.

    Nothing is written. All tables are priced together, so one call on many is much
    quicker than many calls.
    """
    bits = np.zeros(len(factors), np.int64)
    tables = {}
    for at, factor in enumerate(factors):
        if isinstance(factor, Marginal):
            tables[at] = factor.numerators
            n_axes, n_levels = len(factor.variables), len(factor.smoothing)
            bits[at] = _preamble_bits(len(sizes), n_axes, n_levels)
        else:
            _write_other(counter := BitCounter(), factor, len(sizes), int(full_base))
            bits[at] = counter.n_bits
    if tables:
        bits[list(tables)] += price_tables(list(tables.values()), int(full_base))[0]
    return bits


def largest_base(factors: Sequence[Factor]) -> int:
    """Return the base that the header states. Steps are written without it."""
    return max((f.base for f in factors if not isinstance(f, Steps)), default=0)


def _write_other(
    writer: Sink, factor: Steps | Terms, n_variables: int, full_base: int
) -> None:
    if isinstance(factor, Steps):
        writer.natural(factor.variable, n_variables.bit_length())
        writer.natural(_STEPS_MARK, _BASE_WIDTH_ORDER)
        write_steps(writer, factor)
    else:
        writer.field(1, 1)
        write_terms(writer, factor, n_variables, full_base)


def model_bits(factors: Sequence[Factor], sizes: Sequence[int]) -> int:
    """Return the length of a model's stream, before it is padded to whole bytes.

    Parameters
    ----------
    factors : sequence of Factor
        The ordered cover. The empty one costs nothing.
    sizes : sequence of int
        The number of states of each variable in the domain.

    Examples
    --------
    >>> from sklearn_compmodel.tables import Marginal
    >>> model_bits([Marginal((1,), np.array([5, 0, 3]))], sizes=(2, 3))
    21
    """
    full_base = largest_base(factors)
    n_marginals = sum(isinstance(factor, Marginal) for factor in factors)
    header = header_bits(n_marginals, sizes, full_base)
    return header + int(stored_bits(factors, sizes, full_base).sum())


def encode_model(factors: Sequence[Factor], sizes: Sequence[int]) -> bytes:
    """Write the `model_bits` bits of a model, padded to whole bytes.

    Parameters
    ----------
    factors : sequence of Factor
        The ordered cover.
    sizes : sequence of int
        The number of states of each variable in the domain.

    Examples
    --------
    >>> from sklearn_compmodel.tables import Marginal
    >>> data = encode_model([Marginal((1,), np.array([5, 0, 3]))], sizes=(2, 3))
    >>> len(data), decode_model(data, sizes=(2, 3))[0].numerators
    (3, array([5, 0, 3]))
    """
    writer = BitWriter()
    write_model(writer, factors, sizes)
    return writer.to_bytes()


def write_model(
    writer: BitWriter, factors: Sequence[Factor], sizes: Sequence[int]
) -> None:
    """Write a model's stream without the padding."""
    marginals = [factor for factor in factors if isinstance(factor, Marginal)]
    if not marginals:
        if factors:
            raise ValueError("A model with steps or terms needs a table too.")
        return
    seen = sizes_in_steps(factors, sizes)
    tables = [_checked_cells(marginal, seen) for marginal in marginals]
    full_base = largest_base(factors)
    for factor in factors:
        if isinstance(factor, Steps):
            _write_other(writer, factor, len(sizes), full_base)
    width = full_base.bit_length() - 1
    writer.natural(len(marginals) - 1, len(sizes).bit_length())
    writer.natural(width, _BASE_WIDTH_ORDER)
    writer.field(full_base - (1 << width), width)
    _, codes = price_tables(tables, full_base)
    for marginal, cells, code in zip(marginals, tables, codes.tolist(), strict=True):
        _write_variables(writer, list(map(int, marginal.variables)), len(sizes))
        _write_smoothing(writer, marginal.smoothing, len(marginal.variables))
        write_table(writer, cells, full_base, code)
    for factor in factors:
        if isinstance(factor, Terms):
            _write_other(writer, factor, len(sizes), full_base)


def decode_model(data: bytes, sizes: Sequence[int]) -> tuple[Factor, ...]:
    """Read what `encode_model` wrote: the steps, the tables and then the terms.

    The data need not be trusted: time and memory are bounded in proportion to their
    length, whatever sizes they claim.

    Parameters
    ----------
    data : bytes
        The stream.
    sizes : sequence of int
        The number of states of each variable in the domain.

    Raises
    ------
    ValueError
        If the data are not the stream of a model of such variables.
    """
    if len(data) == 0:
        return ()
    reader = BitReader(data)
    steps: dict[int, Steps] = {}
    while True:
        number = reader.natural(len(sizes).bit_length())
        if (width := reader.natural(_BASE_WIDTH_ORDER)) != _STEPS_MARK:
            break
        expect(number < len(sizes) and number not in steps, "some steps are astray")
        steps[number] = read_steps(reader, number, int(sizes[number]))
    expect(width < MAX_BASE.bit_length(), "the base is too large")
    full_base = 1 << width | reader.field(width)
    seen = sizes_in_steps(steps.values(), sizes)
    marginals = []
    for _ in range(number + 1):
        variables = _read_variables(reader, len(sizes))
        smoothing = _read_smoothing(reader, len(variables))
        shape = [int(seen[variable]) for variable in variables]
        cells = read_table(reader, math.prod(shape), full_base)
        marginals.append(Marginal(variables, cells.reshape(shape), smoothing))
    terms: dict[int, Terms] = {}
    while reader.another():
        found = read_terms(reader, len(sizes), full_base)
        expect(terms.setdefault(found.child, found) is found, "some terms come twice")
    reader.finish()
    return (*steps.values(), *marginals, *terms.values())


def _checked_cells(marginal: Marginal, sizes: Sequence[int]) -> Integers:
    """Return the flat table of a marginal that is sure to be read back as it is."""
    variables, table = marginal.variables, as_numerators(marginal.numerators)
    known = {variable for variable in variables if 0 <= variable < len(sizes)}
    if not 0 < len(known) == len(variables):
        raise ValueError(
            f"A marginal needs distinct variables below {len(sizes)}, got {variables}."
        )
    if table.shape != tuple(sizes[variable] for variable in variables):
        raise ValueError(
            f"The shape {table.shape} does not match the variables {variables}."
        )
    if not all(0 <= level < SMOOTHING_LEVELS for level in marginal.smoothing):
        raise ValueError(
            f"smoothing must be below {SMOOTHING_LEVELS}, got {marginal.smoothing}."
        )
    return table.ravel()


@lru_cache(maxsize=1024)
def _preamble_bits(n_variables: int, n_axes: int, n_levels: int) -> int:
    """Return the bits of a marginal's variables and smoothing."""
    variables = (n_axes - 1) // 2 + 2 + choice_bits(math.perm(n_variables, n_axes))
    if n_levels == 0:
        return variables + 1
    length = natural_bits(_fold(n_levels, n_axes), 0)
    return variables + 1 + length + n_levels * _LEVEL_BITS


def _write_variables(
    writer: BitWriter, variables: Sequence[int], n_variables: int
) -> None:
    """Write their number, then their rank among all lists of distinct variables."""
    pairs, odd = divmod(len(variables) - 1, 2)
    writer.unary(pairs)
    writer.field(odd, 1)
    rank = 0
    for axis, variable in reversed(list(enumerate(variables))):
        n_skipped = sum(earlier < variable for earlier in variables[:axis])
        rank = rank * (n_variables - axis) + variable - n_skipped
    writer.choice(rank, math.perm(n_variables, len(variables)))


def _read_variables(reader: BitReader, n_variables: int) -> tuple[int, ...]:
    n_axes = 2 * reader.unary() + reader.field(1) + 1
    expect(n_axes <= min(n_variables, _MAX_AXES), "a marginal has too many variables")
    rank = reader.choice(math.perm(n_variables, n_axes))
    variables: list[int] = []
    for axis in range(n_axes):
        rank, variable = divmod(rank, n_variables - axis)
        for earlier in sorted(variables):
            variable += earlier <= variable
        variables.append(variable)
    return tuple(variables)


def _fold(n_levels: int, n_axes: int) -> int:
    """Number the lengths outward from the usual one, a level for each parent."""
    difference = n_levels - (n_axes - 1)
    return 2 * abs(difference) - (difference < 0)


def _write_smoothing(writer: BitWriter, levels: Sequence[int], n_axes: int) -> None:
    writer.field(len(levels) > 0, 1)
    if len(levels) > 0:
        writer.natural(_fold(len(levels), n_axes), 0)
        for level in levels:
            writer.choice(int(level), SMOOTHING_LEVELS)


def _read_smoothing(reader: BitReader, n_axes: int) -> tuple[int, ...]:
    if not reader.field(1):
        return ()
    half, is_negative = divmod(reader.natural(0), 2)
    n_levels = n_axes - 1 + (-half - 1 if is_negative else half)
    expect(n_levels > 0, "a marginal's smoothing has no length")
    reader.require(n_levels * _LEVEL_BITS)
    return tuple(reader.choice(SMOOTHING_LEVELS) for _ in range(n_levels))
