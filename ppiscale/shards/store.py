"""All shards as one graph: rows by entity, and sampled neighbourhoods."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ppiscale.data.graph import WHOLE
from ppiscale.data.groups import grouped
from ppiscale.data.network import Rows, pair_keys, pairs_of
from ppiscale.data.readers.text import factorized
from ppiscale.features.entities import EntityFeatures
from ppiscale.shards.dataset import Shards, unpacked
from ppiscale.shards.kernels import copy_rows, number_found
from ppiscale.shards.shard import Answer, Encode, Shard

Seed = int | Sequence[int]


class Places(NamedTuple):
    """What one graph says of some entities. Roles are as source and as target if it is directed, else just one."""

    degrees: np.ndarray  # float32 [entities, roles, 1 + layers]: overall, then by layer
    positions: np.ndarray  # float32 [entities, roles, token width]: eigenvectors times their eigenvalues
    tokens: np.ndarray  # float32 [entities, roles * token width]: the same on the whole graph's axes, mean square 1


class Sample(NamedTuple):
    """Edges as they were drawn: one that both of its ends drew is here twice."""

    entities: np.ndarray  # int32 [entities], distinct, the seeds first; the arrays below hold positions in it
    seeds: np.ndarray  # int32, shaped as they were given
    askers: np.ndarray  # int32 [edges]
    neighbours: np.ndarray  # int32 [edges]
    incoming: np.ndarray  # bool [edges]: directed from the neighbour to the asker
    layers: np.ndarray  # uint8 [edges, bytes], a bit for each


class Neighbourhood(NamedTuple):
    entities: np.ndarray  # as in `Sample`
    seeds: np.ndarray
    edges: Rows  # distinct, between positions in `entities`


class Store:
    """Serves the shards from this process. `distributed.shards` has the same store on Ray actors."""

    def __init__(self, shards: Shards, encode: Encode | None = None) -> None:
        """`encode` makes the `codes` of vectors."""
        self.shards, self._encode = shards, encode
        self._own = [Shard(shards, index, encode) for index in range(shards.about.shards)]

    def __reduce__(self) -> tuple[Any, ...]:
        return Store, (self.shards, self._encode)

    def features(self, entities: np.ndarray) -> EntityFeatures:
        kinds, vectors = self._table(self._valid(entities), "vectors")
        return EntityFeatures(self.shards.about.spaces, kinds, vectors)

    def codes(self, entities: np.ndarray) -> np.ndarray:
        """float32 [entities, width], of float16's precision."""
        return self._table(self._valid(entities), "codes")[0].astype(np.float32)

    def places(self, entities: np.ndarray, graph: int) -> Places:
        about, count = self.shards.about, len(entities)
        degrees, positions = self._table(self._valid(entities, graph), "places", graph)
        tokens = (positions.reshape(-1, about.token_width) @ self.shards.turn(graph)).reshape(positions.shape)
        tokens /= np.sqrt(np.einsum("ij,ij->i", tokens, tokens) / tokens.shape[1]).clip(1e-30)[:, None]
        degrees = degrees.reshape(count, about.roles, 1 + about.columns).astype(np.float32)
        return Places(degrees, positions.reshape(count, about.roles, about.token_width), tokens)

    def sample(self, seeds: np.ndarray, graph: int, fanouts: Sequence[int], seed: Seed) -> Sample:
        """At each hop, every entity not yet asked draws that many of its edges, or all if it has fewer."""
        key = int(np.random.SeedSequence(seed).generate_state(1, np.uint64)[0])
        most, nobody = self.shards.about.entities, np.empty(0, np.int32)
        entities, _, positions = number_found(nobody, self._valid(np.ravel(seeds), graph), most)
        asked, hops = 0, []
        for fanout in fanouts:
            found, incoming, layers = self._rows("neighbours", entities[asked:], graph, fanout, key)
            grown, cells, neighbours = number_found(entities, found.ravel(), most)
            askers, layers = asked + cells.astype(np.int32) // fanout, layers.reshape(-1, layers.shape[2])
            hops.append((askers, neighbours, incoming.take(cells), layers.take(cells, axis=0)))
            entities, asked = grown, len(entities)
        return Sample(entities, positions.reshape(np.shape(seeds)), *map(np.concatenate, zip(*hops, strict=True)))

    def neighbourhood(self, seeds: np.ndarray, graph: int, fanouts: Sequence[int], seed: Seed) -> Neighbourhood:
        about, drawn = self.shards.about, self.sample(seeds, graph, fanouts, seed)
        pairs = np.stack([drawn.askers, drawn.neighbours], axis=1)
        keys = pair_keys(np.where(drawn.incoming[:, None], pairs[:, ::-1], pairs), about.directed)
        once = factorized(keys)[1]
        edges = unpacked(pairs_of(keys[once]), drawn.layers.take(once, axis=0), about.columns)
        return Neighbourhood(drawn.entities, drawn.seeds, edges)

    def edge_index(self, graph: int) -> np.ndarray:
        """int64 [2, 2 * edges]: a whole graph, each edge in both directions."""
        self._valid(np.empty(0), graph)
        return np.hstack(self._ask("entries", dict.fromkeys(range(self.shards.about.shards), (graph,))))

    def _valid(self, entities: np.ndarray, graph: int = WHOLE) -> np.ndarray:
        """As int32. The kernels check no bounds."""
        about, entities = self.shards.about, np.asarray(entities)
        if not WHOLE <= graph < about.folds or ((entities < 0) | (entities >= about.entities)).any():
            raise IndexError(f"These shards have {about.entities:,} entities and {about.folds} folds, numbered from 0.")
        return np.ascontiguousarray(entities, np.int32)

    def _table(self, entities: np.ndarray, name: str, graph: int = 0) -> Answer:
        rows = entities // self.shards.about.shards
        owned = self._by_owner(entities).items()
        return merged([Piece(self._own[index].columns(name, graph), rows[places], places) for index, places in owned])

    def _rows(self, method: str, entities: np.ndarray, *arguments: Any) -> Answer:
        """Asks each shard about its own `entities`, and puts the answers in their order."""
        owned = self._by_owner(entities)
        answers = self._ask(method, {index: (entities[places], *arguments) for index, places in owned.items()})
        return merged([Piece.whole(*each) for each in zip(answers, owned.values(), strict=True)])

    def _by_owner(self, entities: np.ndarray) -> dict[int, np.ndarray]:
        """Never empty, since even an answer without rows has types and widths."""
        groups = grouped(entities % self.shards.about.shards, self.shards.about.shards)
        return {index: places for index, places in enumerate(groups) if len(places)} or {0: groups[0]}

    def _ask(self, method: str, arguments: dict[int, tuple[Any, ...]]) -> list[Any]:
        return [getattr(self._own[index], method)(*own) for index, own in arguments.items()]


class Piece(NamedTuple):
    """These `rows` of `arrays` belong at these `places` of an answer."""

    arrays: Answer
    rows: np.ndarray
    places: np.ndarray

    @classmethod
    def whole(cls, arrays: Answer, places: np.ndarray) -> Piece:
        return cls(arrays, np.arange(len(places), dtype=np.int32), places)


def merged(pieces: Sequence[Piece]) -> Answer:
    def as_bytes(array: np.ndarray) -> np.ndarray:
        return array.reshape(len(array), math.prod(array.shape[1:])).view(np.uint8)

    count = sum(len(piece.places) for piece in pieces)
    answer = tuple(np.empty((count, *array.shape[1:]), array.dtype) for array in pieces[0].arrays)
    for arrays, rows, places in pieces:
        for target, array in zip(answer, arrays, strict=True):
            copy_rows(as_bytes(array), rows, as_bytes(target), places)
    return answer
