"""Shards on a cluster: prepared by Ray Data, and served by an actor each."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ppiscale.distributed.cluster import check_workers, cluster
from ppiscale.distributed.ray_data import mapped
from ppiscale.errors import InputError
from ppiscale.settings.engine import EngineSettings
from ppiscale.shards.dataset import Shards
from ppiscale.shards.plan import Each
from ppiscale.shards.shard import Answer, Encode, Shard
from ppiscale.shards.store import Piece, Store, merged

if TYPE_CHECKING:
    from ray.actor import ActorHandle

HOT_ROWS = 32_768
# An actor that asks for nothing is placed at random, whatever the strategy. A CPU would be one less for training.
_TOKEN_MEMORY = 2**20


@contextmanager
def ray_data_tasks(workers: int) -> Iterator[Each]:
    """Joins or starts a cluster, on which at most `workers` tasks run at once."""
    check_workers(workers, EngineSettings(device="cpu"))
    with cluster(workers):
        yield lambda task, count: mapped(task, range(count), workers)


@contextmanager
def served(shards: Shards, encode: Encode | None = None, hot_rows: int = HOT_ROWS) -> Iterator[RemoteStore]:
    """An actor for each shard, on the connected cluster. Ray restarts one that dies, and repeats what it was asked."""
    import ray

    # Ray keeps a class for as long as it may restart it, but not large arguments, which go to the object store.
    class ShardActor(Shard):
        def __init__(self, index: int) -> None:
            super().__init__(shards, index, encode)

    actor: Any = ray.remote(ShardActor).options(  # type: ignore[attr-defined]
        num_cpus=0, memory=_TOKEN_MEMORY, scheduling_strategy="SPREAD", max_restarts=-1, max_task_retries=-1
    )
    actors = [actor.remote(index) for index in range(shards.about.shards)]
    try:
        yield RemoteStore(shards, actors, hot_rows)
    finally:
        for each in actors:
            ray.kill(each)


class RemoteStore(Store):
    """Each process that uses it keeps the rows of the `hot_rows` best-connected entities, which most batches hold."""

    def __init__(self, shards: Shards, actors: list[ActorHandle[Shard]], hot_rows: int) -> None:
        self.shards, self.actors, self._hot_rows = shards, actors, hot_rows
        self._kept: dict[tuple[str, int], Answer] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return RemoteStore, (self.shards, self.actors, self._hot_rows)

    def _ask(self, method: str, arguments: dict[int, tuple[Any, ...]]) -> list[Any]:
        import ray

        try:
            return ray.get([getattr(self.actors[index], method).remote(*own) for index, own in arguments.items()])
        except InputError as error:
            raise error.cause from None  # type: ignore[attr-defined]

    def _table(self, entities: np.ndarray, name: str, graph: int = 0) -> Answer:
        hot, slots = self._hot
        if (name, graph) not in self._kept:
            self._kept[name, graph] = self._rows("rows", hot, name, graph)
        slot = slots[entities]
        hits, misses = np.flatnonzero(slot >= 0), np.flatnonzero(slot < 0)
        fetched = [Piece.whole(self._rows("rows", entities[misses], name, graph), misses)] if len(misses) else []
        return merged([Piece(self._kept[name, graph], slot[hits], hits), *fetched])

    @cached_property
    def _hot(self) -> tuple[np.ndarray, np.ndarray]:
        """The hot entities, and int32 [entities]: each one's place among them, or -1."""
        hot = np.argsort(-self.shards.degree)[: self._hot_rows].astype(np.int32)
        slots = np.full(self.shards.about.entities, -1, np.int32)
        slots[hot] = np.arange(len(hot))
        return hot, slots
