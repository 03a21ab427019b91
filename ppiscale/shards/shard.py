"""One shard's edges and tables. It answers for its own entities, with arrays that have a row for each one asked."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from ppiscale.features.entities import EntityFeatures
from ppiscale.shards.dataset import Shards, shard_file
from ppiscale.shards.folder import Arrays
from ppiscale.shards.kernels import draw_entries

Encode = Callable[[EntityFeatures], np.ndarray]
Answer = tuple[np.ndarray, ...]

_ENCODED_AT_ONCE = 16_384


class Shard:
    """Reads a file when first needed and changes nothing, so a new one can always stand in for one that died."""

    def __init__(self, shards: Shards, index: int, encode: Encode | None) -> None:
        self._shards, self._index, self._encode = shards, index, encode
        self._tables: dict[str, list[Arrays]] = {}

    def neighbours(self, entities: np.ndarray, graph: int, fanout: int, seed: int) -> Answer:
        """[entities, fanout] each: the neighbour (or -1), whether the edge comes from it, and its layers' bits."""
        (edges,), (starts, stops) = self._table("edges"), self.rows(entities, "ranges")
        drawn = draw_entries(starts, stops, edges["mark"], entities, graph, fanout, np.uint64(seed))
        if not len(edges["mark"]):
            edges = {name: np.zeros((1, *array.shape[1:]), array.dtype) for name, array in edges.items()}
        neighbours, marks, layers = (array.take(drawn, axis=0) for array in edges.values())
        return np.where(drawn < 0, np.int32(-1), neighbours), (marks & 1).view(bool), layers

    def rows(self, entities: np.ndarray, name: str, graph: int = 0) -> Answer:
        rows = entities // self._shards.about.shards
        return tuple(array.take(rows, axis=0) for array in self.columns(name, graph))

    def columns(self, name: str, graph: int = 0) -> Answer:
        """Of all its entities: `ranges`, `vectors`, `codes`, or a graph's `places`."""
        if name == "codes":
            return (self._codes,)
        tables = ("degrees", "positions") if name == "places" else (name,)
        return tuple(array for table in tables for array in self._table(table)[graph].values())

    def entries(self, graph: int) -> np.ndarray:
        """int64 [2, entries]: every neighbour in a graph, over the entity that has it."""
        (edges,), (ranges,), about = self._table("edges"), self._table("ranges"), self._shards.about
        owners = np.arange(self._index, about.entities, about.shards).repeat(ranges["stop"] - ranges["start"])
        return np.stack([edges["neighbour"], owners]).compress(edges["mark"] >> 1 != graph, axis=1)

    def _table(self, name: str) -> list[Arrays]:
        if name not in self._tables:
            self._tables[name] = self._shards.read(shard_file(self._index, name))
        return self._tables[name]

    @cached_property
    def _codes(self) -> np.ndarray:
        """The vectors themselves, which are larger, are let go again."""
        assert self._encode, "codes need a store that was given `encode`"
        (table,) = self._shards.read(shard_file(self._index, "vectors"))
        features = EntityFeatures(self._shards.about.spaces, table["space"], table["vector"])
        steps = range(0, len(features), _ENCODED_AT_ONCE)
        return np.concatenate([self._encode(features[at : at + _ENCODED_AT_ONCE]).astype(np.float16) for at in steps])
