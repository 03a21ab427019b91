"""Which pairs train, which validate and which test."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import minimum_spanning_tree

from ppiscale.data.negatives import (
    Bucket,
    FreePairs,
    UnmetContractError,
    degree_negatives,
    two_hop_negatives,
    uniform_negatives,
)
from ppiscale.data.network import Network, Rows
from ppiscale.errors import InputError, some
from ppiscale.settings.holdout import Contract, HoldoutSettings, SplitName

TRAIN, VAL, TEST = range(3)
PARTS = ("train", "val", "test")
MOST_START_DEGREE = 5


@dataclass(frozen=True)
class Split:
    train: Rows
    val: Rows
    test: Rows


@dataclass(frozen=True)
class Assignment:
    part: np.ndarray  # int8 [rows]: TRAIN, VAL or TEST
    hidden_for: np.ndarray  # int8 [entities]: the part that an entity is hidden for, or TRAIN
    # Where the rows are only one bucket of a network's: which one, and who has a training edge in any.
    bucket: Bucket | None = None
    connected: np.ndarray | None = None  # bool [entities]


def assign(
    network: Network,
    how: SplitName,
    holdout: HoldoutSettings,
    rng: np.random.Generator,
    clusters: np.ndarray | None = None,
) -> Assignment:
    """`cluster` is `zero-shot` with whole `clusters` (int [entities]) of similar sequences hidden together."""
    pairs, entities = network.rows.pairs, len(network.entities)
    if how in ("bfs", "dfs"):
        held = holdout.val + holdout.test
        hidden = walk(pairs, entities, held, breadth_first=how == "bfs", rng=rng)
        touched = hidden[pairs].any(axis=1)
        part = np.full(len(pairs), TRAIN, np.int8)
        part[touched] = np.maximum(shares(touched.sum(), 0, holdout.test / held, rng), VAL)
        return Assignment(part, hidden.astype(np.int8) * TEST)

    if how == "cluster":
        if clusters is None:
            raise InputError("The cluster split compares the sequences themselves. Give them with --sequences.")
        hidden_for = _hide_clusters(clusters, holdout, rng)
        return Assignment(hidden_for[pairs].max(axis=1), hidden_for)

    return assign_around(pairs, hide(entities, how, holdout, rng), how, holdout, rng)


def hide(entities: int, how: SplitName, holdout: HoldoutSettings, rng: np.random.Generator) -> np.ndarray:
    """`Assignment.hidden_for`, in the splits that need not look at the edges for it."""
    hidden_shares = {
        "random": (0, 0),
        "mixed": (holdout.hidden / 3, holdout.hidden * 2 / 3),
        "zero-shot": (holdout.val, holdout.test),
    }
    return shares(entities, *hidden_shares[how], rng)


def assign_around(
    pairs: np.ndarray, hidden_for: np.ndarray, how: SplitName, holdout: HoldoutSettings, rng: np.random.Generator
) -> Assignment:
    """The rest of those splits, for all of a network's `pairs` or for any share of them."""
    part = np.maximum(*hidden_for[pairs].T)
    if how != "zero-shot":
        among_seen = part == TRAIN
        part[among_seen] = shares(among_seen.sum(), holdout.val, holdout.test, rng)
    return Assignment(part, hidden_for)


def assign_connected(network: Network, val: float, test: float, rng: np.random.Generator) -> Assignment:
    """Holds out random pairs, but none of a random spanning forest: training keeps every component connected."""
    pairs, entities = network.rows.pairs, len(network.entities)
    order = rng.permutation(len(pairs))
    # Distinct weights make the lightest forest unique, and name its edges.
    ranked = sparse.csr_array((np.arange(1.0, len(pairs) + 1), tuple(pairs[order].T)), (entities, entities))
    spare = np.delete(order, minimum_spanning_tree(ranked).data.astype(np.int64) - 1)
    counts = [round(share * len(pairs)) for share in (val, test)]
    if not min(counts):
        raise InputError(f"{len(pairs):,} pairs are too few to hold out {val:.0%} and {test:.0%} of them.")
    if sum(counts) > len(spare):
        raise InputError(
            f"The network is a tree, a star or nearly so: {sum(counts):,} of its {len(pairs):,} pairs must be held "
            f"out, but only {len(spare):,} can go without disconnecting it."
            + (" Lower `val_share` and `test_share` with --set." if len(spare) > 1 else "")
        )
    part = np.full(len(pairs), TRAIN, np.int8)
    part[rng.permutation(spare)[: sum(counts)]] = np.repeat([VAL, TEST], counts)
    return Assignment(part, np.full(entities, TRAIN, np.int8))


def make_split(
    network: Network, assignment: Assignment, negatives: bool, rng: np.random.Generator, contract: Contract = "random"
) -> Split:
    """The three parts. With `negatives`, a part that has none of the file's own gets one for each edge."""
    parts = [network.rows[assignment.part == part] for part in (TRAIN, VAL, TEST)]
    lacking = {part: rows.pairs for part, rows in enumerate(parts) if negatives and len(rows) and rows.interacts.all()}
    for part, drawn in _negatives(network, assignment, parts[TRAIN].edges, lacking, contract, rng).items():
        if 2 * len(drawn) < len(parts[part]):
            raise UnmetContractError(
                f"The network is too dense to draw negatives: only {len(drawn):,} unobserved pairs are left for "
                f"{len(parts[part]):,} {PARTS[part]} pairs. Give your own in a 0/1 `label` column, or use --task type."
            )
        parts[part] += Rows(drawn, np.zeros((len(drawn), network.rows.labels.shape[1]), bool))
    return Split(*parts)


def check_layers_trained(layers: Sequence[str], training_edges: np.ndarray) -> None:
    """`training_edges` counts each layer's."""
    if absent := [layer for layer, count in zip(layers, training_edges, strict=False) if not count]:
        raise InputError(
            f"This split leaves the layers {some(absent)} no training pair. Try another --seed or --split."
        )


def _negatives(
    network: Network,
    assignment: Assignment,
    training: Rows,
    edges: dict[int, np.ndarray],
    contract: Contract,
    rng: np.random.Generator,
) -> dict[int, np.ndarray]:
    """Negatives for each part's `edges`."""
    free = FreePairs(network.listed, network.directed)
    connected = training.touches(len(network.entities)) if assignment.connected is None else assignment.connected
    groups = (network.kinds.astype(np.int64) * len(PARTS) + assignment.hidden_for) * 2 + connected
    if contract == "random":
        return {part: uniform_negatives(pairs, groups, free, rng, assignment.bucket) for part, pairs in edges.items()}
    if contract == "degree":  # the test draws first, because training would use up the free pairs of hubs
        return {
            part: degree_negatives(pairs, training.pairs, groups, free, rng) for part, pairs in reversed(edges.items())
        }
    if edges and (assignment.hidden_for.any() or any(connected[pairs].mean() < 0.5 for pairs in edges.values())):
        raise UnmetContractError(
            "Two-hop negatives share a partner in training, where held-out entities have none. "
            "They need a split of pairs, as `train --split random` draws."
        )
    counts = [len(pairs) for pairs in edges.values()]
    drawn = two_hop_negatives(sum(counts), training.pairs, network.kinds, free, rng)
    return dict(zip(edges, np.split(drawn, np.cumsum(counts, dtype=int)), strict=False))


def _hide_clusters(clusters: np.ndarray, holdout: HoldoutSettings, rng: np.random.Generator) -> np.ndarray:
    """int8 [entities]: clusters in random order fill the test's share of entities, then validation's, if they fit."""
    sizes = np.bincount(clusters)
    room = {TEST: round(holdout.test * len(clusters)), VAL: round(holdout.val * len(clusters))}
    hidden_for = np.full(len(sizes), TRAIN, np.int8)
    for cluster in rng.permutation(len(sizes)):
        if part := next((part for part, left in room.items() if sizes[cluster] <= left), TRAIN):
            hidden_for[cluster] = part
            room[part] -= sizes[cluster]
    if not {VAL, TEST} <= set(hidden_for[clusters]):
        raise InputError(
            f"The sequences are too alike to split: their largest cluster has {sizes.max():,} of {len(clusters):,}. "
            "Raise holdout.identity, or use --split zero-shot."
        )
    return hidden_for[clusters]


def shares(count: int, val: float, test: float, rng: np.random.Generator) -> np.ndarray:
    """int8 [count]: the parts in random order, in the given shares."""
    rank = rng.permutation(count)
    return np.select([rank < round(test * count), rank < round((test + val) * count)], [TEST, VAL]).astype(np.int8)


def walk(pairs: np.ndarray, entities: int, share: float, breadth_first: bool, rng: np.random.Generator) -> np.ndarray:
    """bool [entities]: those a walk visits until their pairs make up `share` of all."""
    graph = sparse.csr_array((np.ones(2 * len(pairs)), (pairs.ravel(), pairs[:, ::-1].ravel())), (entities, entities))
    degree = np.diff(graph.indptr)
    shuffled = rng.permutation(entities)
    # A walk starts at a low-degree entity, and again at another if its component runs out.
    starts = iter(shuffled[np.argsort(degree[shuffled] > MOST_START_DEGREE, kind="stable")])
    hidden, frontier, covered = np.zeros(entities, bool), deque[int](), 0
    while covered < share * len(pairs):
        entity = next(starts) if not frontier else frontier.popleft() if breadth_first else frontier.pop()
        if not hidden[entity]:
            row = slice(graph.indptr[entity], graph.indptr[entity + 1])
            fresh = ~hidden[graph.indices[row]]
            hidden[entity] = True
            covered += graph.data[row][fresh].sum()
            frontier.extend(rng.permutation(graph.indices[row][fresh]))
    return hidden
