"""The codes of terms and of steps. Pricing runs the writer on a mere counter."""

from __future__ import annotations

from weakref import WeakKeyDictionary

import numpy as np

from ..factors import MAX_DEGREE, NO_CONTRAST, Steps, Terms
from .bitstream import BitCounter, BitReader, BitWriter, Integers, bit_lengths, expect

Sink = BitWriter | BitCounter

# Terms never change, and a fit asks for their price again and again.
_BODY_BITS: WeakKeyDictionary[Terms, int] = WeakKeyDictionary()


def _unsigned(values: Integers) -> Integers:
    """Number 0, -1, 1, -2, 2, ... from 0 up."""
    return (values << 1) ^ (values >> 63)


def _signed(values: Integers) -> Integers:
    return (values >> 1) ^ -(values & 1)


def _write_list(writer: Sink, values: Integers) -> None:
    """Write numbers in the Golomb order that suits their typical size."""
    if len(values):
        order = max(int(bit_lengths(values).sum() / len(values) - 0.5), 0)
        writer.natural(order, 0)
        writer.naturals(values, order)


def _read_list(reader: BitReader, n_values: int) -> Integers:
    if not n_values:
        return np.zeros(0, np.int64)
    return reader.naturals(n_values, reader.natural(0))


def _gaps(rising: Integers) -> Integers:
    gaps = rising.copy()
    gaps[1:] -= rising[:-1]
    return gaps


def write_terms(writer: Sink, terms: Terms, n_variables: int, full_base: int) -> None:
    """Write the terms of one variable."""
    writer.choice(terms.child, n_variables)
    writer.field(terms.base == full_base, 1)
    if terms.base != full_base:
        width = terms.base.bit_length() - 1
        writer.choice(width, full_base.bit_length())
        writer.field((tail := terms.base - (1 << width)) > 0, 1)
        writer.field(tail, width if tail else 0)
    if isinstance(writer, BitWriter):
        _write_body(writer, terms)
        return
    if terms not in _BODY_BITS:
        _write_body(counter := BitCounter(), terms)
        _BODY_BITS[terms] = counter.n_bits
    writer.n_bits += _BODY_BITS[terms]


def _write_body(writer: Sink, terms: Terms) -> None:
    writer.natural(2 * abs(terms.scale) - (terms.scale < 0), 0)
    writer.natural(len(terms.outputs), 0)
    writer.naturals(_gaps(terms.outputs + 1) - 1, 0)
    degrees = (terms.inputs != NO_CONTRAST).sum(axis=1)
    counts = np.bincount(degrees, minlength=1).tolist()
    writer.unary(len(counts) - 1)
    start = 0
    for degree, count in enumerate(counts):
        writer.natural(count, 0)
        inputs = terms.inputs[start : (start := start + count)]
        # The first contrasts rise from input to input, and the others within one.
        for at in range(degree):
            column = inputs[:, at]
            _write_list(writer, column - inputs[:, at - 1] if at else _gaps(column))
    _write_list(writer, _unsigned(terms.coefficients.ravel()))


def read_terms(reader: BitReader, n_variables: int, full_base: int) -> Terms:
    """Read what `write_terms` wrote."""
    child, base = reader.choice(n_variables), full_base
    if not reader.field(1):
        width = reader.choice(full_base.bit_length())
        base = 1 << width | reader.field(width * reader.field(1))
        expect(base < full_base, "the base of some terms is out of range")
    scale = int(_signed(reader.naturals(1, 0))[0])
    outputs = (reader.naturals(reader.natural(0), 0) + 1).cumsum() - 1
    n_degrees = reader.unary() + 1
    expect(n_degrees <= MAX_DEGREE + 1, "a term has too many contrasts")
    parts = []
    for degree in range(n_degrees):
        reader.require(count := reader.natural(0))
        parts.append(np.full((count, MAX_DEGREE), NO_CONTRAST))
        for at in range(degree):
            gaps = _read_list(reader, count)
            parts[-1][:, at] = parts[-1][:, at - 1] + gaps if at else gaps.cumsum()
    inputs = np.vstack(parts)
    shape = len(inputs), len(outputs)
    # A sum that has overflowed is negative.
    expect(min(inputs.min(initial=0) + 1, outputs.min(initial=0)) >= 0, "it overflows")
    coefficients = _signed(_read_list(reader, shape[0] * shape[1])).reshape(shape)
    return Terms(child, base, scale, inputs, outputs, coefficients)


def write_steps(writer: Sink, steps: Steps) -> None:
    """Write the steps of a variable that the reader knows."""
    writer.choice(len(steps.lengths) - 1, len(steps.numerators))
    _write_list(writer, steps.lengths[:-1] - 1)
    writer.field(steps.base > 0, 1)
    if steps.base:
        _write_list(writer, steps.numerators)


def read_steps(reader: BitReader, variable: int, size: int) -> Steps:
    """Read what `write_steps` wrote, for a variable of so many states."""
    lengths = _read_list(reader, reader.choice(size)).clip(max=size) + 1
    expect(lengths.sum() < size, "some steps hold more states than there are")
    numerators = _read_list(reader, size) if reader.field(1) else np.zeros(size, int)
    return Steps(variable, np.append(lengths, size - lengths.sum()), numerators)
