"""The tasks that carry edges from chunks of the input, through buckets of pairs, into shards.

A bucket has all rows of its pairs, so it is thinned, split and given negatives by the code that does so in memory.
"""

from collections import Counter
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ppiscale.data.negatives import Bucket
from ppiscale.data.network import Network, Rows
from ppiscale.data.readers.assemble import canonical_rows, ranked, roles
from ppiscale.data.readers.layers import LayerSets
from ppiscale.data.spare import spare_negatives
from ppiscale.data.splits import PARTS, TRAIN, Assignment, assign_around, hide, make_split
from ppiscale.settings.shards import FOLDS
from ppiscale.shards.dataset import NEGATIVE, SPARE, packed, pairs_file, shard_file, unpacked
from ppiscale.shards.folder import Folder, Stamp
from ppiscale.shards.kernels import count_degrees, counting_order
from ppiscale.shards.plan import Plan


@dataclass(frozen=True)
class Chunks:
    """The input's rows as they were read, and what their numbers mean. Ids are those of any row, even a dropped one."""

    scratch: Folder
    count: int
    rank: np.ndarray  # int32: from a number in a chunk to the id's place in sorted order
    sets: LayerSets

    def read(self, chunk: int) -> tuple[np.ndarray, np.ndarray]:
        rows = self.scratch.batch(f"read/{chunk}")
        return self.rank.take(rows["ends"]), rows["tag"]


class Settled(NamedTuple):
    dropped: Counter[str]
    connected: np.ndarray  # bool [entities]
    layer_edges: np.ndarray  # int [2, layers]: in all, and in training


class Written(NamedTuple):
    files: dict[str, Stamp]
    edges: Counter[str]  # by part
    negatives: Counter[str]


def census(chunks: Chunks, wanted: np.ndarray, chunk: int) -> tuple[np.ndarray, np.ndarray]:
    """Of the rows between two `wanted` ids: bool [2, ids], who is a source and who a target, and the final tags."""
    ends, tags = chunks.read(chunk)
    source, target = ends.T
    usable = (source != target) & wanted[source] & wanted[target]
    met = np.flatnonzero(np.bincount(tags[usable]))
    return roles(ends.compress(usable, axis=0), len(wanted)), chunks.sets.final[met]


def deal(plan: Plan, chunks: Chunks, colours: np.ndarray, chunk: int) -> None:
    ends, tags = chunks.read(chunk)
    plan.scratch.scatter(f"dealt/{chunk}", {"ends": ends, "tag": tags}, _bucket_of(plan, colours, ends), plan.buckets)


def deal_aside(plan: Plan, entity: np.ndarray, colours: np.ndarray, chunk: int) -> None:
    """The same for the rows set aside. `entity` (int32) is that of each of their numbers, or -1."""
    pairs = ranked(plan.scratch.batch(f"read/aside/{chunk}")["ends"].copy(), entity, plan.directed)
    plan.scratch.scatter(f"aside/{chunk}", {"pair": pairs}, _bucket_of(plan, colours, pairs), plan.buckets)


def _bucket_of(plan: Plan, colours: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    return np.add(*colours.take(pairs).T, dtype=np.int32) % plan.buckets


def settle(plan: Plan, chunks: Chunks, kept: np.ndarray, met: np.ndarray, bucket: int) -> Settled:
    """Makes a bucket's rows canonical, numbers the `kept` (bool [ids]) ids as entities, and gives each row its part."""
    dealt, ids = plan.scratch.gather("dealt", chunks.count, bucket), np.arange(len(kept), dtype=np.int32)
    layers, rows, dropped = canonical_rows(
        dealt["ends"], [(slice(None), dealt["tag"])], ids, chunks.sets, plan.directed, met
    )
    network = Network(ids, np.zeros(len(ids), np.int8), layers, rows, plan.directed, dropped)
    network = network if kept.all() else network.keep(kept, "an end has no sequence")
    rows = network.rows.edges if plan.settings.task == "type" else network.rows
    dropped = Counter(network.dropped | {"labelled 0, so of no type": len(network.rows) - len(rows)})
    hidden_for, rng = _hidden(plan, bucket)
    part = assign_around(rows.pairs, hidden_for, plan.settings.split, plan.settings.holdout, rng).part
    plan.scratch.put(f"settled/{bucket}", [packed(rows) | {"part": part}])
    training = rows[part == TRAIN].edges
    layer_edges = np.array([[np.count_nonzero(layer) for layer in each.labels.T] for each in (rows, training)])
    return Settled(dropped, training.touches(plan.entities), layer_edges)


def _hidden(plan: Plan, bucket: int) -> tuple[np.ndarray, np.random.Generator]:
    """Every bucket hides the same entities, and then goes on with random numbers of its own."""
    rng = plan.rng(0)
    hidden_for = hide(plan.entities, plan.settings.split, plan.settings.holdout, rng)
    return hidden_for, plan.rng(0, bucket) if bucket else rng


def split(
    plan: Plan, kinds: np.ndarray, connected: np.ndarray, colours: np.ndarray, negatives: bool, aside: int, bucket: int
) -> Written:
    """Draws a bucket's negatives, writes its pairs, and sends each training edge to the shards of both its ends.

    `aside` counts the chunks of rows set aside.
    """
    settled = plan.scratch.batch(f"settled/{bucket}")
    rows = unpacked(settled["pair"], settled["layers"], plan.columns)
    network = Network(np.arange(plan.entities), kinds, (), rows, plan.directed)
    if aside:
        network = replace(network, aside=plan.scratch.gather("aside", aside, bucket)["pair"])
    assignment = Assignment(settled["part"], _hidden(plan, bucket)[0], Bucket(bucket, plan.buckets, colours), connected)
    parts = make_split(network, assignment, negatives, plan.rng(1, bucket))
    written = Written({}, Counter(), Counter())
    for part in PARTS:
        rows = getattr(parts, part)
        fold = np.where(rows.interacts, np.uint8(0), np.uint8(NEGATIVE))
        edges = np.flatnonzero(fold == 0)
        written.edges[part], written.negatives[part] = len(edges), len(rows) - len(edges)
        table = packed(rows) | {"fold": fold}
        if part == "train":
            fold[edges] = plan.rng(3, bucket).permutation(len(edges)) % FOLDS
            _send_to_shards(plan, {name: array.take(edges, axis=0) for name, array in table.items()}, bucket)
            if negatives and plan.buckets == 1 and len(edges):  # a larger network has enough without
                spare = spare_negatives(network, parts, plan.rng(2))
                rows += Rows(spare, np.zeros((len(spare), plan.columns), bool))
                table = packed(rows) | {"fold": np.append(fold, np.full(len(spare), SPARE, np.uint8))}
            order = np.argsort(table["fold"], kind="stable")
            table = {name: array.take(order, axis=0) for name, array in table.items()}
        written.files[pairs_file(part, bucket)] = plan.folder.write(pairs_file(part, bucket), [table])
    return written


def _send_to_shards(plan: Plan, edges: dict[str, np.ndarray], bucket: int) -> None:
    rows, owners = np.divmod(edges["pair"].ravel(), plan.shards)
    entries = {
        "row": rows,
        "neighbour": edges["pair"][:, ::-1].ravel(),
        "mark": np.stack([2 * edges["fold"], 2 * edges["fold"] + plan.directed], axis=1).ravel(),
        "layers": edges["layers"].repeat(2, axis=0),
    }
    plan.scratch.scatter(f"entries/{bucket}", entries, owners, plan.shards)


def build(plan: Plan, shard: int) -> tuple[dict[str, Stamp], np.ndarray]:
    """Writes a shard's edges and degrees. Also gives each of its entities' count of edges."""
    entries, rows = plan.scratch.gather("entries", plan.buckets, shard), plan.rows_of(shard)
    row = entries.pop("row")
    order = counting_order(row.astype(np.int64) * (2 * FOLDS) + entries["mark"], rows * 2 * FOLDS)
    entries = {name: array.take(order, axis=0) for name, array in entries.items()}
    counts = np.bincount(row, minlength=rows)
    stops = counts.cumsum()

    def degrees(graph: int) -> dict[str, np.ndarray]:
        table = np.zeros((rows, plan.roles, 1 + plan.columns), np.int32)
        count_degrees(stops - counts, stops, entries["mark"], entries["layers"], graph, table)
        return {"degrees": table.reshape(rows, -1)}

    tables = {
        "edges": [entries],
        "ranges": [{"start": stops - counts, "stop": stops}],
        "degrees": map(degrees, plan.graphs),
    }
    names = {table: shard_file(shard, table) for table in tables}
    return {names[table]: plan.folder.write(names[table], batches) for table, batches in tables.items()}, counts
