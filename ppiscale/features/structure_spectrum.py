"""Where a pair's ends lie among the graph's leading eigenvectors: what longer paths and communities say."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ppiscale.data.graph import Graph
from ppiscale.sharing import shareable

BANDS = (24, 64, 128)  # leading eigenvectors that each cosine is taken over
PLACE_AXES = 12
ENTITIES_PER_AXIS = 10  # more axes would only repeat single edges
DEGREE_OFFSET, DEGREE_POWER = 10, 0.35  # between no normalization, which sees only hubs, and full, which sees leaves
BLOCK = 4096


@dataclass(frozen=True)
class Spectrum:
    positions: np.ndarray  # float32 [entities, rank]: eigenvectors times their eigenvalues, largest first
    values: np.ndarray  # float32 [rank]

    @classmethod
    @shareable
    def of(cls, graph: Graph, seed: int) -> Self:
        from sklearn.utils.extmath import randomized_range_finder

        degree = graph.degree
        scale = ((degree + DEGREE_OFFSET) ** -DEGREE_POWER).astype(np.float32)
        matrix = graph.matrix(np.repeat(scale, degree) * scale[graph.indices])
        rank = int(np.clip(len(degree) // ENTITIES_PER_AXIS, 1, BANDS[-1]))
        basis = randomized_range_finder(matrix, size=rank, n_iter=3, power_iteration_normalizer="LU", random_state=seed)
        image = matrix @ basis
        values, rotation = np.linalg.eigh(basis.T @ image)
        order = np.argsort(-np.abs(values))
        return cls(image @ rotation[:, order], values[order])

    @property
    def places(self) -> np.ndarray:
        """float32 [entities, axes]: each entity's direction along the first axes, which are the large communities."""
        return self.positions[:, :PLACE_AXES] / np.linalg.norm(self.positions, axis=1, keepdims=True).clip(1e-6)

    def features(self, pairs: np.ndarray) -> np.ndarray:
        """float32 [pairs, 9]: in each band, the ends' cosine over odd paths, over even paths, and their lengths."""
        inside = np.arange(len(self.values))[:, None] < BANDS  # [rank, bands]
        weights = np.hstack([inside * np.sign(self.values)[:, None], inside]).astype(np.float32)
        lengths = np.sqrt(self.positions**2 @ np.abs(weights) + 1e-6)
        blocks = np.array_split(pairs, len(pairs) // BLOCK + 1)
        products = np.concatenate([(self.positions[b[:, 0]] * self.positions[b[:, 1]]) @ weights for b in blocks])
        sizes = lengths[pairs[:, 0]] * lengths[pairs[:, 1]]
        return np.hstack([products / sizes, np.log(sizes[:, : len(BANDS)])])
