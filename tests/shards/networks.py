"""Small networks as shards, and what they hold in plain sets and dictionaries."""

from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from ppiscale.data.graph import WHOLE
from ppiscale.features.vectors import features_table
from ppiscale.shards.dataset import Shards
from ppiscale.workflows.shard import shard

KINDS = {
    "multiplex": {},
    "directed": {"directed": True, "split": "random", "shards": 3},
    "two-kinds": {"read.two_kinds": True, "split": "zero-shot"},
}


class Made(NamedTuple):
    shards: Shards
    edges: pa.Table
    features: list[pa.Table]
    settings: dict


def vectors_for(ids, width=6, encoder="test"):
    """A vector tells whose it is."""
    ids = np.random.default_rng(0).permutation(sorted(ids))
    return features_table(ids, np.array([[int(name[1:]) + at / 8 for at in range(width)] for name in ids]), encoder)


def tables(kind, rows=5000, entities=400):
    """Four communities with hubs, in ten layers, with repeats and loops. The table comes in many batches."""
    rng = np.random.default_rng(1)
    ends = (entities // 4 * rng.random((2, rows)) ** 2).astype(int) * 4 + rng.integers(4, size=rows)
    ends[1, : rows // 20] = rng.integers(entities, size=rows // 20)
    first, second = ("D", "G") if kind == "two-kinds" else ("P", "P")
    source, target = [f"{first}{end}" for end in ends[0]], [f"{second}{end}" for end in ends[1]]
    frame = pd.DataFrame({"source": source, "target": target, "layer": [f"L{n}" for n in rng.integers(10, size=rows)]})
    features = [vectors_for({*source, *target})]
    if kind == "two-kinds":
        features = [vectors_for(set(source), 4, "drugs"), vectors_for(set(target))]
    return pa.Table.from_batches(pa.Table.from_pandas(frame).to_batches(300)), features


@cache
def made(kind, folder):
    (edges, features), settings = tables(kind), KINDS[kind] | {"shard.rows_at_once": 1000, "shard.folds": 3}
    return Made(shard(edges, features, out=folder / f"shards-{kind}", set=settings), edges, features, settings)


def labelled(rows):
    """(source, target) to the numbers of its layers."""
    return {tuple(pair): tuple(np.flatnonzero(row)) for pair, row in zip(rows.pairs.tolist(), rows.labels, strict=True)}


def whole_part(shards, part):
    return shards.sample(part, 10**9)


def fold_of(shards, fold):
    steps = range(0, 64 * shards.about.buckets, 64)
    return {pair for step in steps for pair in labelled(shards.training_pairs(fold, 10**6, 0, step).edges)}


def graph_of(shards, graph):
    """The `Rows` that a graph should have."""
    edges = whole_part(shards, "train").edges
    scored = set() if graph == WHOLE else fold_of(shards, graph)
    return edges[np.array([pair not in scored for pair in labelled(edges)])]


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


def assert_same_answers(store, other):
    asked, about = np.random.default_rng(0).integers(store.shards.about.entities, size=(40, 2)), store.shards.about
    for graph in (0, WHOLE):
        np.testing.assert_equal(*(tuple(each.sample(asked, graph, [5, 3], 7)) for each in (store, other)))
        np.testing.assert_equal(*(tuple(each.places(asked[:, 0], graph)) for each in (store, other)))
    np.testing.assert_equal(*(vars(each.features(np.arange(about.entities))) for each in (store, other)))
