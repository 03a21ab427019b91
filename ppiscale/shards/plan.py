"""What the tasks of a preparation have in common."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ppiscale.data.graph import WHOLE
from ppiscale.settings.shards import ShardCommandSettings
from ppiscale.shards.folder import Folder


class Each(Protocol):
    """Runs `task(0)` to `task(count - 1)`, anywhere and perhaps twice, and yields their results in order."""

    def __call__[Result](self, task: Callable[[int], Result], count: int) -> Iterator[Result]: ...


def in_this_process[Result](task: Callable[[int], Result], count: int) -> Iterator[Result]:
    return map(task, range(count))


@dataclass(frozen=True)
class Plan:
    folder: Folder
    scratch: Folder  # what one stage hands to the next
    settings: ShardCommandSettings
    entities: int
    columns: int  # of `Rows.labels`
    directed: bool
    buckets: int
    shards: int
    folds: int

    @property
    def roles(self) -> int:
        return 1 + self.directed

    @property
    def graphs(self) -> list[int]:
        """In the order of a file's batches, so that a graph's number indexes them."""
        return [*range(self.folds), WHOLE]

    def rows_of(self, shard: int) -> int:
        return len(range(shard, self.entities, self.shards))

    def rng(self, stream: int, bucket: int = 0) -> np.random.Generator:
        """The first bucket's streams are those of `train`, so a small network is split just as it is there."""
        return np.random.Generator(np.random.PCG64([self.settings.seed, stream]).jumped(bucket))
