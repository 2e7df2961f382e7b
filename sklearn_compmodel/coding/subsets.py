"""A code for a subset of known size that takes linear time at any length.

The members, or the others if they are fewer, are written in the Elias-Fano way: the
low bits of each position as they are, and the high bits as unary steps. A plain flag
for each element is used where that is no longer.
"""

import numpy as np
from numpy.typing import NDArray

from .bitstream import BitReader, BitWriter, expect


def _layout(n_elements: int, n_members: int) -> tuple[int, int, int]:
    """Return how many positions are listed, their low bits, and all steps' bits."""
    n_listed = min(n_members, n_elements - n_members)
    if n_listed == 0:
        return 0, 0, 0
    width = (n_elements // n_listed).bit_length() - 1
    return n_listed, width, n_listed + ((n_elements - 1) >> width)


def subset_bits(n_elements: int, n_members: int) -> int:
    """Return the bits of `write_subset`."""
    n_listed, width, n_steps = _layout(n_elements, n_members)
    return min(n_elements, n_listed * width + n_steps)


def write_subset(writer: BitWriter, is_member: NDArray[np.bool_]) -> None:
    """Write which elements are members, to a reader who knows how many are."""
    n_elements, n_members = len(is_member), int(np.count_nonzero(is_member))
    if subset_bits(n_elements, n_members) == n_elements:
        writer.flags(is_member)
        return
    n_listed, width, n_steps = _layout(n_elements, n_members)
    positions = np.flatnonzero(is_member == (n_listed == n_members))
    steps = np.zeros(n_steps, bool)
    steps[(positions >> width) + np.arange(n_listed)] = True
    writer.flags(steps)
    writer.planes(positions, width)


def read_subset(
    reader: BitReader, n_elements: int, n_members: int
) -> NDArray[np.bool_]:
    """Read a mask with `n_members` true elements."""
    if subset_bits(n_elements, n_members) == n_elements:
        is_member = reader.flags(n_elements)
    else:
        n_listed, width, n_steps = _layout(n_elements, n_members)
        ones = np.flatnonzero(reader.flags(n_steps))
        highs = ones - np.arange(len(ones))
        positions = highs << width | reader.planes(len(ones), width)
        expect((positions < n_elements).all(), "a position is out of range")
        is_member = np.full(n_elements, n_listed != n_members)
        is_member[positions] = n_listed == n_members
    expect(np.count_nonzero(is_member) == n_members, "a subset has the wrong size")
    return is_member
