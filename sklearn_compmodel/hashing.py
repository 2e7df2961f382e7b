"""Hashes of rows, for choices that must not depend on where a row stands."""

import numpy as np
from numpy.typing import NDArray

Keys = NDArray[np.uint64]


def scramble(keys: Keys, salt: NDArray[np.integer] | int) -> Keys:
    """Return keys that look independent for each salt, by SplitMix64's mixing."""
    keys = keys + (np.atleast_1d(salt).astype(np.uint64) + 1) * 0x9E3779B97F4A7C15
    keys = (keys ^ keys >> 30) * 0xBF58476D1CE4E5B9
    keys = (keys ^ keys >> 27) * 0x94D049BB133111EB
    return keys ^ keys >> np.uint64(31)


def content_keys(codes: NDArray[np.signedinteger]) -> Keys:
    """Return a hash of each row."""
    keys = np.zeros(len(codes), np.uint64)
    for column in codes.T:
        keys = scramble(keys, column)
    return keys


def uniforms(keys: Keys, salts: NDArray[np.integer] | int) -> NDArray[np.float64]:
    """Return a number from 0 up to 1 for each key."""
    return (scramble(keys, salts) >> 11) / 2**53
