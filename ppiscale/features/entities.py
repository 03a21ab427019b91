"""The sequence vectors of a list of entities, with a feature space for each kind."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

# What a model reads of an entity: its sequence's vector, the residues themselves, or those and their places in space.
Reads = Literal["vectors", "residues", "structures"]


@dataclass(frozen=True)
class Space:
    """What a kind's vectors are. Vectors of different spaces cannot stand in for each other."""

    encoder: str
    width: int


@dataclass(frozen=True)
class EntityFeatures:
    spaces: tuple[Space, ...]  # one per kind
    kinds: np.ndarray  # int8 [entities], positions in `spaces`
    vectors: np.ndarray  # float32 [entities, widest space]; narrower kinds are padded with zeros
    # Raw inputs for the backbones that read them. They are not stored with a model.
    residues: np.ndarray | None = None  # str objects [entities]; None for one that came without a protein sequence
    coordinates: np.ndarray | None = None  # objects [entities]: float32 [residues, 3], NaN where unresolved; or None
    # Of a whole network: from the id of an entity's record, such as `P04637`, to the entity's own, where that differs.
    record_ids: Mapping[str, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.kinds)

    def __getitem__(self, chosen: np.ndarray | slice) -> EntityFeatures:
        residues, coordinates = (None if each is None else each[chosen] for each in (self.residues, self.coordinates))
        return EntityFeatures(self.spaces, self.kinds[chosen], self.vectors[chosen], residues, coordinates)

    def __add__(self, other: EntityFeatures) -> EntityFeatures:
        def raw(own: np.ndarray | None, others: np.ndarray | None) -> np.ndarray | None:
            if own is None and others is None:
                return None
            parts = (own, len(self)), (others, len(other))
            return np.concatenate([np.full(count, None) if part is None else part for part, count in parts])

        kinds, vectors = np.concatenate([self.kinds, other.kinds]), np.concatenate([self.vectors, other.vectors])
        return EntityFeatures(
            self.spaces, kinds, vectors, raw(self.residues, other.residues), raw(self.coordinates, other.coordinates)
        )
