"""Write and read fields of bits.

Bits are held as the characters ``0`` and ``1``, a form that both `int` and NumPy
convert in linear time.
"""

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]

_ZERO = ord("0")
_WIDEST = 62  # bits of a number in an array


def expect(condition: object, fault: str) -> None:
    """Refuse a stream that no encoder writes."""
    if not condition:
        raise ValueError(f"The bit stream is invalid: {fault}.")


def choice_bits(n_choices: int) -> int:
    """Return the width of a field that tells `n_choices` values apart."""
    return (n_choices - 1).bit_length()


def natural_bits(value: int, order: int) -> int:
    """Return the length of a number's exponential Golomb word."""
    return 2 * (value + (1 << order)).bit_length() - order - 1


def bit_lengths(values: Integers) -> Integers:
    """Return `int.bit_length` of each value."""
    # With the second bit cleared, conversion to float cannot round up to a power of 2.
    return np.frexp(values & ~(values >> 1))[1].astype(np.int64)


class BitWriter:
    """A growing string of bits. Its `len` is the number written."""

    def __init__(self) -> None:
        self._digits = bytearray()

    def __len__(self) -> int:
        return len(self._digits)

    def field(self, value: int, width: int) -> None:
        """Write a number in `width` bits, the highest first."""
        self._digits += bin(1 << width | value)[3:].encode()

    def choice(self, value: int, n_choices: int) -> None:
        """Write a number below `n_choices`."""
        self.field(value, choice_bits(n_choices))

    def unary(self, value: int) -> None:
        """Write `value` zeros and a one."""
        self.field(1, value + 1)

    def natural(self, value: int, order: int) -> None:
        """Write an unbounded number in the exponential Golomb code."""
        self.field(value + (1 << order), natural_bits(value, order))

    def flags(self, flags: NDArray[np.bool_] | Integers) -> None:
        """Write one bit for each element."""
        self._digits += (flags.astype(np.uint8) + _ZERO).tobytes()

    def planes(self, values: Integers, widths: Integers | int) -> None:
        """Write the low bits of many numbers: all first bits, all second, and so on."""
        left = np.broadcast_to(widths, values.shape)
        while left.size:
            if not left.all():
                values, left = values[left > 0], left[left > 0]
            left = left - 1
            self.flags(values >> left & 1)

    def naturals(self, values: Integers, order: int) -> None:
        """Write many exponential Golomb words: all their lengths, then all tails."""
        shifted = values + (1 << order)
        widths = bit_lengths(shifted) - 1
        ends = (widths - order + 1).cumsum()
        self.flags(np.bincount(ends - 1))
        self.planes(shifted, widths)

    def to_bytes(self) -> bytes:
        """Return the bits, with zeros up to a whole number of bytes."""
        return np.packbits(np.frombuffer(self._digits, np.uint8) & 1).tobytes()


class BitCounter:
    """Counts the bits that a `BitWriter` would write, many times faster."""

    def __init__(self) -> None:
        self.n_bits = 0

    def field(self, value: int, width: int) -> None:
        """Count a number of `width` bits."""
        self.n_bits += width

    def choice(self, value: int, n_choices: int) -> None:
        """Count a number below `n_choices`."""
        self.n_bits += choice_bits(n_choices)

    def unary(self, value: int) -> None:
        """Count `value` zeros and a one."""
        self.n_bits += value + 1

    def natural(self, value: int, order: int) -> None:
        """Count an exponential Golomb word."""
        self.n_bits += natural_bits(value, order)

    def naturals(self, values: Integers, order: int) -> None:
        """Count many such words."""
        lengths = int(bit_lengths(values + (1 << order)).sum())
        self.n_bits += 2 * lengths - len(values) * (order + 1)


class BitReader:
    """Reads what `BitWriter` wrote, and raises `ValueError` where it cannot."""

    def __init__(self, data: bytes) -> None:
        self._digits = (np.unpackbits(np.frombuffer(data, np.uint8)) + _ZERO).tobytes()
        self.position = 0

    def require(self, n_bits: int) -> None:
        """Refuse the stream unless that many bits are left."""
        expect(self.position + n_bits <= len(self._digits), "it ends too early")

    def _take(self, n_bits: int) -> bytes:
        self.require(n_bits)
        self.position += n_bits
        return self._digits[self.position - n_bits : self.position]

    def field(self, width: int) -> int:
        """Read a number of `width` bits."""
        return int(self._take(width) or b"0", 2)

    def choice(self, n_choices: int) -> int:
        """Read a number below `n_choices`."""
        value = self.field(choice_bits(n_choices))
        expect(value < n_choices, "a field is out of range")
        return value

    def unary(self) -> int:
        """Count the zeros before the next one."""
        value = self._digits.find(b"1", self.position) - self.position
        expect(value >= 0, "it ends too early")
        self.position += value + 1
        return value

    def natural(self, order: int) -> int:
        """Read an exponential Golomb word."""
        width = self.unary() + order
        return (1 << width) + self.field(width) - (1 << order)

    def flags(self, n_flags: int) -> NDArray[np.bool_]:
        """Read `n_flags` single bits."""
        return np.frombuffer(self._take(n_flags), np.uint8) > _ZERO

    def planes(self, n_values: int, widths: Integers | int) -> Integers:
        """Read numbers of known widths that `BitWriter.planes` wrote."""
        widths = np.broadcast_to(widths, n_values)
        self.require(int(widths.sum()))
        values = np.zeros(n_values, np.int64)
        shortest = widths.min(initial=64)
        for plane in range(widths.max(initial=0)):
            unfinished = slice(None) if plane < shortest else widths > plane
            heads = values[unfinished]
            values[unfinished] = heads << 1 | self.flags(len(heads))
        return values

    def naturals(self, n_values: int, order: int) -> Integers:
        """Read what `BitWriter.naturals` wrote."""
        self.require(n_values)
        expect(order < _WIDEST, "a number is too large")
        window = self._digits[self.position : self.position + n_values * _WIDEST]
        ends = np.flatnonzero(np.frombuffer(window, np.uint8) > _ZERO)[:n_values] + 1
        expect(len(ends) == n_values, "it ends too early")
        widths = np.diff(ends, prepend=0) - 1 + order
        expect(widths.max(initial=0) < _WIDEST, "a number is too large")
        self.position += int(ends.max(initial=0))
        return (1 << widths) + self.planes(n_values, widths) - (1 << order)

    def another(self) -> bool:
        """Take a 1, if that comes next. Padding has none."""
        found = self._digits[self.position : self.position + 1] == b"1"
        self.position += found
        return found

    def finish(self) -> None:
        """Refuse the stream unless only the last byte's padding is left."""
        left = len(self._digits) - self.position
        expect(left < 8 and self.field(left) == 0, "it goes on past its end")
