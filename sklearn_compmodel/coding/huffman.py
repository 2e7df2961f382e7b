"""Canonical Huffman codes.

Symbols are numbered from the commonest to the rarest, so a code is fixed by its
*shape*: the list of how many words have length 0, 1, 2 and so on.
"""

from collections import deque
from collections.abc import Iterable

import numpy as np

from .bitstream import BitReader, BitWriter, Integers

MAX_WORD_BITS = 62


def huffman_code(groups: Iterable[tuple[int, int]]) -> tuple[list[int], int]:
    """Return the shape of Huffman's code, and the bits of the whole message.

    Each group is a frequency and the number of symbols that have it. Groups are
    merged whole, so their sizes cost no time. Among equal weights merged nodes go
    first, which gives the word lengths in the paper's Table 1.
    """
    leaves = deque(sorted(groups))
    merged: deque[tuple[int, int]] = deque()
    taken: list[tuple[bool, int]] = []
    unpaired = message_bits = 0
    while leaves or merged:
        is_leaf = not merged or (bool(leaves) and leaves[0][0] < merged[0][0])
        weight, n_nodes = (leaves if is_leaf else merged).popleft()
        taken.append((is_leaf, n_nodes))
        if unpaired:
            merged.append((unpaired + weight, 1))
            message_bits += unpaired + weight
            n_nodes -= 1
        if n_nodes > 1:
            merged.append((2 * weight, n_nodes // 2))
            message_bits += 2 * weight * (n_nodes // 2)
        unpaired = weight if n_nodes % 2 else 0
    return _shape(taken), message_bits


def _shape(taken: list[tuple[bool, int]]) -> list[int]:
    """Count leaves by depth. Nodes were taken level by level, the root last."""
    shape = []
    level_size = 1
    while level_size:
        missing, n_leaves = level_size, 0
        while missing:
            is_leaf, n_nodes = taken.pop()
            if n_nodes > missing:
                taken.append((is_leaf, n_nodes - missing))
                n_nodes = missing
            missing -= n_nodes
            n_leaves += is_leaf * n_nodes
        shape.append(n_leaves)
        level_size = 2 * (level_size - n_leaves)
    return shape


def canonical_words(shape: list[int]) -> tuple[Integers, Integers]:
    """Return each symbol's code word and its length."""
    lengths = np.repeat(np.arange(len(shape)), shape)
    spans = 1 << (lengths[-1] - lengths)
    return (np.cumsum(spans) - spans) // spans, lengths


def fit_code(message: np.ndarray) -> tuple[np.ndarray, Integers, list[int]]:
    """Return the values, commonest first, each element's symbol and the shape."""
    values, inverse, counts = np.unique(
        message, return_inverse=True, return_counts=True
    )
    order = np.argsort(-counts, kind="stable")
    shape, _ = huffman_code((count, 1) for count in counts.tolist())
    return values[order], np.argsort(order)[inverse], shape


def write_symbols(writer: BitWriter, symbols: Integers, shape: list[int]) -> None:
    """Write the words of a message, interleaved so that they decode side by side."""
    words, lengths = canonical_words(shape)
    writer.planes(words[symbols], lengths[symbols])


def read_symbols(reader: BitReader, n_symbols: int, shape: list[int]) -> Integers:
    """Read a message in a complete code."""
    symbols = np.zeros(n_symbols, np.int64)
    unfinished = np.arange(0 if shape[0] else n_symbols)
    nodes = np.zeros_like(unfinished)
    n_shorter = 0
    for n_words in shape[1:]:
        # Each level numbers its leaves first, and then the nodes that branch on.
        nodes = 2 * nodes + reader.flags(len(nodes))
        symbols[unfinished] = n_shorter + nodes
        branches = nodes >= n_words
        unfinished, nodes = unfinished[branches], nodes[branches] - n_words
        n_shorter += n_words
    return symbols
