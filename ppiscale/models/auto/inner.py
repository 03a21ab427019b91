"""Inner splits of the training pairs, which show what evidence is worth for pairs and entities that it has not met."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from ppiscale.data.network import Rows, pair_keys
from ppiscale.data.splits import walk
from ppiscale.models.protocol import TrainingView

# A walk hides a neighbourhood and `families` hides similar sequences, as the hardest questions do.
WAYS = ("pairs", "entities", "bfs", "pairs", "families", "dfs")
PAIR_FOLDS, ENTITY_FOLDS, WALK_SHARE = 8, 6, 0.25
FAMILIES = 60
NEGATIVES_PER_EDGE = 2
MOST_HELD = 40_000  # rows of a split
CONTEXT_GAP = 9  # every so many splits lack the context, as an entity does that `predict` brings


@dataclass(frozen=True)
class Inner:
    view: TrainingView  # without the held rows
    held: Rows
    weights: np.ndarray  # float32 [held]


def inner_splits(view: TrainingView, codes: np.ndarray, signed: bool) -> Iterator[Inner]:
    """Without end. `codes`: unit rows, float32 [entities, width]."""
    rng, rows = np.random.default_rng([view.seed, 4]), view.train.edges if len(view.spare) else view.train
    pair_fold, entity_fold = rng.permutation(len(rows)) % PAIR_FOLDS, rng.permutation(view.entities) % ENTITY_FOLDS
    turns = {way: count() for way in WAYS}
    for number in count():
        way, hidden = WAYS[number % len(WAYS)], np.zeros(view.entities, bool)
        if way == "entities":
            hidden = entity_fold == next(turns[way]) % ENTITY_FOLDS
        elif way == "families":
            founders = codes[rng.permutation(np.flatnonzero(view.connected))[:FAMILIES]]
            hidden = (codes @ founders.T).argmax(axis=1) % ENTITY_FOLDS == 0
        elif way != "pairs":
            hidden = walk(rows.pairs, view.entities, WALK_SHARE, way == "bfs", rng)
        out = hidden[rows.pairs].any(axis=1)
        if not (out.any() and rows.interacts[~out].any()):  # `pairs`, or a star whose centre is hidden
            hidden, out = np.zeros(view.entities, bool), pair_fold == next(turns["pairs"]) % PAIR_FOLDS
        kept, held = rows[~out], rows[rng.permutation(np.flatnonzero(out))[:MOST_HELD]]
        context, weights = view.context, np.ones(len(held), np.float32)
        if len(context) and (number + 1) % CONTEXT_GAP:
            context = np.concatenate([context, rows.pairs[out & (rng.random(len(rows)) < _coverage(view))]])
        if len(view.spare):
            held, weights = _with_negatives(held, view, 2 * hidden + kept.touches(view.entities), rng)
        yield Inner(replace(view, train=kept if signed else kept.edges, context=context), held, weights)


def _coverage(view: TrainingView) -> float:
    """How likely it is that a pair in question is in the context."""
    asked, given = (pair_keys(pairs, view.directed) for pairs in (view.val.pairs, view.context))
    return float(np.isin(asked, given).mean()) if len(asked) else 1.0


def _with_negatives(
    edges: Rows, view: TrainingView, groups: np.ndarray, rng: np.random.Generator
) -> tuple[Rows, np.ndarray]:
    """Between each two `groups` (int [entities]), negatives weigh as much as the edges, as in the outer split."""
    pool = view.spare[rng.permutation(len(view.spare))]
    wanted, offered = (pair_keys(groups[pairs], view.directed) for pairs in (edges.pairs, pool))
    pairs, weights = [edges.pairs], [np.ones(len(edges), np.float32)]
    for stratum, size in zip(*np.unique(wanted, return_counts=True), strict=True):
        pairs.append(pool[offered == stratum][: NEGATIVES_PER_EDGE * size])
        weights.append(np.full(len(pairs[-1]), size / max(len(pairs[-1]), 1), np.float32))
    labels = np.pad(edges.labels, [(0, sum(map(len, pairs[1:]))), (0, 0)])
    return Rows(np.concatenate(pairs), labels), np.concatenate(weights)
