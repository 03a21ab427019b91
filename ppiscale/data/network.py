"""The one in-memory form of a network."""

from dataclasses import dataclass, field, replace

import numpy as np


@dataclass(frozen=True)
class Rows:
    """Pairs with their answers. A row whose labels are all False is a negative."""

    pairs: np.ndarray  # int32 [rows, 2], positions in `Network.entities`
    labels: np.ndarray  # bool [rows, layers]; one column if the network has no layers

    def __len__(self) -> int:
        return len(self.pairs)

    def __getitem__(self, chosen: np.ndarray | slice) -> Rows:
        if isinstance(chosen, np.ndarray) and chosen.dtype == bool and len(chosen) == len(self):  # several times faster
            return Rows(self.pairs.compress(chosen, axis=0), self.labels.compress(chosen, axis=0))
        return Rows(self.pairs[chosen], self.labels[chosen])

    def __add__(self, other: Rows) -> Rows:
        return Rows(np.concatenate([self.pairs, other.pairs]), np.concatenate([self.labels, other.labels]))

    @property
    def interacts(self) -> np.ndarray:
        """bool [rows]"""
        return np.asarray(self.labels.any(axis=1))

    @property
    def edges(self) -> Rows:
        return self[self.interacts]

    def touches(self, entities: int) -> np.ndarray:
        """bool [entities]: who is an end of some row."""
        return np.bincount(self.pairs.ravel(), minlength=entities) > 0


@dataclass(frozen=True)
class Network:
    """A network in canonical form, the same whatever the order of the file's rows.

    Entities and layers are sorted by code point. Pairs are unique, sorted and never join an entity to itself;
    an undirected pair has its smaller end first. Negative rows come only from a file's own 0/1 labels.
    """

    entities: np.ndarray  # str objects [entities]
    kinds: np.ndarray  # int8 [entities]; all 0 unless there are two kinds, such as drugs and genes
    layers: tuple[str, ...]  # empty if the edges have none
    rows: Rows
    directed: bool
    dropped: dict[str, int] = field(default_factory=dict)  # reason to number of the file's rows
    # int32 [pairs, 2]: listed as interacting, but dropped for their evidence, score or layer. They may repeat `rows`.
    aside: np.ndarray = field(default_factory=lambda: np.empty((0, 2), np.int32))

    @property
    def listed(self) -> np.ndarray:
        """int32 [pairs, 2]: all that the file speaks of, which are never drawn as negatives."""
        return np.concatenate([self.rows.pairs, self.aside])

    @property
    def has_own_negatives(self) -> bool:
        return not self.rows.interacts.all()

    def keep(self, wanted: np.ndarray, reason: str) -> Network:
        """Only the pairs between `wanted` (bool [entities]) entities; the others are counted under `reason`."""
        rows = self.rows[wanted[self.rows.pairs].all(axis=1)]
        lost = {reason: len(self.rows) - len(rows)} if len(rows) < len(self.rows) else {}
        position = (np.cumsum(wanted) - 1).astype(np.int32)
        return replace(
            self,
            entities=self.entities[wanted],
            kinds=self.kinds[wanted],
            rows=Rows(position[rows.pairs], rows.labels),
            dropped=self.dropped | lost,
            aside=position[self.aside[wanted[self.aside].all(axis=1)]],
        )


def pair_keys(pairs: np.ndarray, directed: bool) -> np.ndarray:
    """int64 [rows]: equal exactly for equal pairs, and ordered as canonical pairs are."""
    source, target = pairs[:, 0].astype(np.int64), pairs[:, 1].astype(np.int64)
    if not directed:
        source, target = np.minimum(source, target), np.maximum(source, target)
    return source << 32 | target


def pairs_of(keys: np.ndarray) -> np.ndarray:
    """The inverse of `pair_keys`: int32 [rows, 2]."""
    return np.stack([keys >> 32, keys & 0xFFFFFFFF], axis=1).astype(np.int32)
