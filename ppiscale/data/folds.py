"""Folds of pairs, to hide from a graph in turn."""

import numpy as np

from ppiscale.data.network import pair_keys


def folds(pairs: np.ndarray, count: int, seed: int) -> np.ndarray:
    """int [rows]: a random fold for each pair, the same in either order. Hashed with SplitMix64's steps."""
    mix = pair_keys(pairs, False).astype(np.uint64) + np.uint64(seed * 0x9E3779B97F4A7C15 % 2**64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mix = (mix ^ mix >> np.uint64(shift)) * np.uint64(factor)
    return (mix >> np.uint64(33)).astype(np.int64) % count
