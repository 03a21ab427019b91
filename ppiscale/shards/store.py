"""All shards as one graph: rows by entity, and sampled neighbourhoods."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ppiscale.data.network import Rows, pair_keys, pairs_of
from ppiscale.data.readers.text import factorized
from ppiscale.features.entities import EntityFeatures
from ppiscale.shards.dataset import Shards, unpacked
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
        return EntityFeatures(self.shards.about.spaces, *self._table("features", entities))

    def codes(self, entities: np.ndarray) -> np.ndarray:
        """float32 [entities, width], of float16's precision."""
        return self._table("codes", entities)[0].astype(np.float32)

    def places(self, entities: np.ndarray, graph: int) -> Places:
        about, count = self.shards.about, len(entities)
        degrees, positions = self._table("places", entities, self._checked(graph))
        tokens = (positions.reshape(-1, about.token_width) @ self.shards.turn(graph)).reshape(positions.shape)
        tokens /= np.sqrt(np.einsum("ij,ij->i", tokens, tokens) / tokens.shape[1]).clip(1e-30)[:, None]
        degrees = degrees.reshape(count, about.roles, 1 + about.columns).astype(np.float32)
        return Places(degrees, positions.reshape(count, about.roles, about.token_width), tokens)

    def sample(self, seeds: np.ndarray, graph: int, fanouts: Sequence[int], seed: Seed) -> Sample:
        """At each hop, every entity not yet asked draws that many of its edges, or all if it has fewer."""
        key = int(np.random.SeedSequence(seed).generate_state(1, np.uint64)[0])
        given = np.ravel(seeds).astype(np.int32)
        positions, examples = factorized(given)
        entities, asked, hops = given[examples], 0, []
        for fanout in fanouts:
            found, incoming, layers = self._rows("neighbours", entities[asked:], self._checked(graph), fanout, key)
            cells = np.flatnonzero(found >= 0)
            met = np.concatenate([entities, found.take(cells)])
            codes, examples = factorized(met)
            askers, layers = (asked + cells // fanout).astype(np.int32), layers.reshape(-1, layers.shape[2])
            hops.append((askers, codes[len(entities) :], incoming.take(cells), layers.take(cells, axis=0)))
            entities, asked = met[examples], len(entities)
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
        return np.hstack(self._ask("entries", dict.fromkeys(range(self.shards.about.shards), (self._checked(graph),))))

    def _checked(self, graph: int) -> int:
        if not -1 <= graph < self.shards.about.folds:
            raise IndexError(f"There is no graph {graph}: these shards have {self.shards.about.folds} folds.")
        return graph

    def _table(self, method: str, entities: np.ndarray, *arguments: Any) -> Answer:
        """`_rows` that never change, and so may be kept."""
        return self._rows(method, entities, *arguments)

    def _rows(self, method: str, entities: np.ndarray, *arguments: Any) -> Answer:
        """Asks each shard for its own `entities`, and puts the answers in their order."""
        entities, count = np.asarray(entities, np.int32), self.shards.about.shards
        owners = (entities % count).astype(np.uint16)
        groups = np.split(np.argsort(owners, kind="stable"), np.bincount(owners, minlength=count).cumsum()[:-1])
        asked = {index: rows for index, rows in enumerate(groups) if len(rows)} or {0: groups[0]}
        answers = self._ask(method, {index: (entities[rows], *arguments) for index, rows in asked.items()})
        return merged(list(asked.values()), answers)

    def _ask(self, method: str, arguments: dict[int, tuple[Any, ...]]) -> list[Any]:
        return [getattr(self._own[index], method)(*own) for index, own in arguments.items()]


def merged(places: Sequence[np.ndarray], answers: Sequence[Answer]) -> Answer:
    """One answer, with the rows of each of `answers` at its `places`."""
    whole = tuple(np.empty((sum(map(len, places)), *array.shape[1:]), array.dtype) for array in answers[0])
    for rows, answer in zip(places, answers, strict=True):
        for target, array in zip(whole, answer, strict=True):
            target[rows] = array
    return whole
