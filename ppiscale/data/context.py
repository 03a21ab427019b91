"""Known pairs of unknown type: topology without labels."""

from collections import Counter

import numpy as np

from ppiscale.data.network import Network, Rows, pair_keys
from ppiscale.data.readers import Source, read_network
from ppiscale.errors import InputError, some
from ppiscale.settings.reading import ReadSettings


def read_context(source: Source, settings: ReadSettings, directed: bool) -> Network:
    """The file's layers are not read, so they cannot reach a model."""
    return read_network(source, settings.model_copy(update={"layer": "none"}), directed)


def context_within(context: Network, network: Network) -> tuple[np.ndarray, dict[str, int]]:
    """The interacting pairs between entities of `network` (int32 [pairs, 2]), and the count of the others by reason."""
    position = np.searchsorted(network.entities, context.entities).clip(max=len(network.entities) - 1)
    known, edges = network.entities[position] == context.entities, context.rows.edges.pairs
    pairs = position[edges[known[edges].all(axis=1)]].astype(np.int32)
    if not len(edges):
        raise InputError("Every pair of --context is labelled 0. It takes pairs that are known to interact.")
    if not len(pairs):
        raise InputError(
            f"No pair of --context joins two entities of the network. Its ids look like {some(context.entities[:2])} "
            f"and the network's like {some(network.entities[:2])}. Use the same ids in both."
        )
    others = {"labelled 0": len(context.rows) - len(edges), "an end is not in the network": len(edges) - len(pairs)}
    dropped = Counter(context.dropped) + Counter(others)
    return pairs, {f"context: {reason}": count for reason, count in dropped.items()}


def beyond(context: np.ndarray, rows: Rows, directed: bool) -> np.ndarray:
    """The context pairs that are not among `rows`."""
    return context[~np.isin(pair_keys(context, directed), pair_keys(rows.pairs, directed))]
