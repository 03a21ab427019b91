"""A user's own training, validation and test files as one network with its parts."""

from collections import Counter
from itertools import combinations

import numpy as np

from ppiscale.data.network import Network, Rows, pair_keys, pairs_of
from ppiscale.data.splits import PARTS, TRAIN
from ppiscale.errors import InputError, some


def align(parts: dict[int, Network]) -> tuple[np.ndarray, np.ndarray, dict[int, Rows]]:
    """The entities and kinds of all parts, and each part's rows in those entities and in training's layers."""
    entities = np.unique(np.concatenate([network.entities for network in parts.values()]))
    kinds, layers, aligned = np.zeros(len(entities), np.int8), parts[TRAIN].layers, {}
    for part, network in parts.items():
        if unknown := [layer for layer in network.layers if layer not in layers]:
            raise InputError(f"The {PARTS[part]} file has layers that training lacks: {some(unknown)}.")
        if layers and not network.layers:
            raise InputError(f"The training edges have layers, but the {PARTS[part]} file has none. Add them.")
        position = np.searchsorted(entities, network.entities).astype(np.int32)
        kinds[position] = network.kinds
        labels = np.zeros((len(network.rows), max(len(layers), 1)), bool)
        labels[:, [layers.index(layer) for layer in network.layers] or [0]] = network.rows.labels
        aligned[part] = Rows(position[network.rows.pairs], labels)
    return entities, kinds, aligned


def all_aside(parts: dict[int, Network], entities: np.ndarray) -> np.ndarray:
    """The pairs that any part has set aside, as positions in the aligned `entities`."""
    pairs = [np.searchsorted(entities, network.entities)[network.aside] for network in parts.values()]
    return np.concatenate(pairs, dtype=np.int32)


def join(parts: dict[int, Network]) -> tuple[Network, np.ndarray]:
    """The whole network, and the part (int8 [rows]) of each of its rows. Parts that share a pair are refused."""
    training = parts[TRAIN]
    entities, kinds, aligned = align(parts)
    keys = {part: pair_keys(rows.pairs, training.directed) for part, rows in aligned.items()}
    for first, second in combinations(keys, 2):
        shared = entities[pairs_of(np.intersect1d(keys[first], keys[second], assume_unique=True))]
        if len(shared):
            raise InputError(
                f"{len(shared):,} pairs of the {PARTS[second]} file are also in the {PARTS[first]} file, which would "
                f"inflate the scores: {some(' - '.join(pair) for pair in shared)}. Keep each pair in one file."
            )
    order = np.argsort(np.concatenate(list(keys.values())))
    first_rows, *other_rows = aligned.values()
    part_of_row = np.repeat(np.array(list(keys), np.int8), [len(part) for part in keys.values()])
    dropped = dict(sum((Counter(network.dropped) for network in parts.values()), Counter[str]()))
    rows = sum(other_rows, first_rows)[order]
    network = Network(entities, kinds, training.layers, rows, training.directed, dropped, all_aside(parts, entities))
    return network, part_of_row[order]
