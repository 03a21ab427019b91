"""Ridge regression of an edge's layers with the pairwise kernel of Ben-Hur and Noble (2005)."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from ppiscale.data.graph import Graph
from ppiscale.models.auto import loops
from ppiscale.models.auto.plan import MOST_EXACT_EDGES
from ppiscale.models.auto.steps import unit_rows
from ppiscale.models.linear import factor
from ppiscale.models.protocol import TrainingView

SUPPORT, MOST_ROWS, ROWS_AT_ONCE = 3000, 60_000, 4096  # of the low-rank form
SHARPNESS, PENALTY = 1.5, 0.15


@dataclass(frozen=True)
class PairKernel:
    ends: np.ndarray  # int [ends]: the entities in the support
    support: np.ndarray  # int32 [support, 2], positions in `ends`
    weights: np.ndarray  # float32 [support, layers]
    graph: np.ndarray  # int32 [pairs, 2]: all known pairs if there is a context, and otherwise none

    @classmethod
    def fit(cls, view: TrainingView, codes: np.ndarray) -> Self:
        from scipy import linalg

        edges = view.train.edges
        edges = edges[np.random.default_rng(view.seed).permutation(len(edges))[:MOST_ROWS]]
        exact = len(edges) <= MOST_EXACT_EDGES
        ends, support = np.unique(edges.pairs[: None if exact else SUPPORT], return_inverse=True)
        # Without a context, a hidden entity has no partners, and a kernel that counted on them would fail it.
        graph = view.topology if len(view.context) else view.context
        kernel = cls(ends, support.reshape(-1, 2).astype(np.int32), np.empty(0), graph)
        similarity, answers = kernel.similarity(codes), (edges.labels - edges.labels.mean(axis=0)).astype(np.float32)

        among = loops.gram(similarity, edges.pairs[: len(kernel.support)], kernel.support, view.directed)
        if exact:
            weights = linalg.cho_solve((factor(among, PENALTY), True), answers, check_finite=False)
        else:  # Nystrom: ridge regression on each edge's whitened similarities to the support
            whiten = linalg.lapack.strtri(factor(among, PENALTY / 10), lower=True)[0]
            moments, along = np.zeros_like(whiten), np.zeros((len(whiten), answers.shape[1]), np.float32)
            for at in range(0, len(edges), ROWS_AT_ONCE):
                rows = loops.gram(similarity, edges.pairs[at : at + ROWS_AT_ONCE], kernel.support, view.directed)
                mapped = linalg.blas.strmm(1, whiten, rows.T, lower=True, overwrite_b=True)
                moments += mapped @ mapped.T
                along += mapped @ answers[at : at + ROWS_AT_ONCE]
            weights = whiten.T @ linalg.cho_solve((factor(moments, PENALTY), True), along)
        return cls(ends, kernel.support, np.ascontiguousarray(weights, np.float32), graph)

    def similarity(self, codes: np.ndarray) -> np.ndarray:
        """float32 [entities, ends]: a Gaussian kernel on unit `codes`, averaged with the overlap of partners."""
        similarity = np.exp(SHARPNESS * (codes @ codes[self.ends].T - 1))
        if len(self.graph):
            graph = Graph.of(self.graph, len(codes))
            circle = unit_rows(graph.matrix(np.ones(len(graph.indices))) + sparse.eye_array(len(codes)))
            similarity += (circle @ circle[self.ends].T).astype(np.float32).toarray()
            similarity /= 2
        return np.asarray(similarity)
