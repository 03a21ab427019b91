"""More unobserved pairs for training, so that a network meets other negatives at every step."""

import numpy as np

from ppiscale.data.negatives import FreePairs, uniform_negatives
from ppiscale.data.network import Network
from ppiscale.data.splits import Split

PER_EDGE, MOST = 8, 4_000_000


def spare_negatives(network: Network, split: Split, rng: np.random.Generator) -> np.ndarray:
    """int32 [pairs, 2]: uniform pairs of entities with training edges, in no part of `split` and not in `network`."""
    edges = split.train.edges
    taken = np.concatenate([network.listed, *(rows.pairs for rows in (split.train, split.val, split.test))])
    groups = network.kinds.astype(np.int64) * 2 + edges.touches(len(network.entities))
    like = rng.permutation(np.tile(edges.pairs, (max(1, min(PER_EDGE, MOST // max(len(edges), 1))), 1)))[:MOST]
    return uniform_negatives(like, groups, FreePairs(taken, network.directed), rng)
