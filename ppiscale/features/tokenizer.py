"""CAZI-MBN's unified graph tokenizer (Eq. 1 and 3): a vector for each entity in each layer, from topology alone."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse

from ppiscale.data.network import Rows
from ppiscale.sharing import shareable

OVERSAMPLING, POWER_ITERATIONS = 16, 1


@dataclass(frozen=True)
class SupraGraph:
    """A node for each entity in each layer where it has an edge, ordered by layer and then entity."""

    entity: np.ndarray  # int64 [nodes]
    layer: np.ndarray  # int64 [nodes]
    within: sparse.csr_array  # [nodes, nodes]: each layer's edges, source to target; symmetric if undirected
    across: sparse.csr_array  # [nodes, nodes]: an entity's nodes in different layers

    @classmethod
    def of(cls, edges: Rows, entities: int, directed: bool) -> SupraGraph:
        row, layer = np.nonzero(edges.labels)
        names, ends = np.unique(layer[:, None] * entities + edges.pairs[row], return_inverse=True)
        nodes, entity = len(names), names % entities
        within = sparse.csr_array((np.ones(len(ends), np.float32), tuple(ends.reshape(-1, 2).T)), (nodes, nodes))
        owner = sparse.csr_array((np.ones(nodes, np.float32), (np.arange(nodes), entity)), (nodes, entities))
        across = owner @ owner.T - sparse.eye_array(nodes, dtype=np.float32)
        return cls(entity, names // entities, within if directed else within + within.T, across.tocsr())


@shareable
def tokenize(graph: SupraGraph, order: int, width: int, seed: int) -> np.ndarray:
    """float32 [nodes, width]: S · LN(U√Σ ‖ V√Σ), where S = A + ... + A^order and A is the normalized supra-adjacency.

    S is dense, so it is only ever applied, as `order` sparse products, inside a randomized SVD. U and V give half of
    the columns each; in an undirected network V only repeats U, so U gives them all.
    """
    supra = graph.within + graph.across
    scale = sparse.diags_array(((supra.sum(axis=0) + supra.sum(axis=1)) / 2) ** -0.5)
    forward = (scale @ supra @ scale).tocsr()
    backward, symmetric = forward.T.tocsr(), (supra != supra.T).nnz == 0

    def smooth(step: sparse.csr_array, block: torch.Tensor) -> torch.Tensor:
        total = np.zeros(block.shape, np.float32)
        for _ in range(order):
            total = step @ (total + block.numpy())
        return torch.from_numpy(total)

    nodes, rank = len(graph.entity), width if symmetric else width // 2
    probe = torch.randn(nodes, min(rank + OVERSAMPLING, nodes), generator=torch.Generator().manual_seed(seed))
    basis = torch.linalg.qr(smooth(forward, probe)).Q
    for _ in range(POWER_ITERATIONS):
        basis = torch.linalg.qr(smooth(forward, smooth(backward, basis))).Q
    right, values, left = torch.linalg.svd(smooth(backward, basis), full_matrices=False)
    sides = [basis @ left.T] if symmetric else [basis @ left.T, right]
    projector = torch.cat([(side * values.sqrt())[:, :rank] for side in sides], dim=1)
    tokens = smooth(forward, torch.nn.functional.layer_norm(projector, projector.shape[1:]))
    return torch.nn.functional.pad(tokens / order, (0, width - tokens.shape[1])).numpy()


def turn_onto(tokens: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """`tokens` rotated to lie closest to `reference`, since an SVD's axes are arbitrary."""
    left, _, right = np.linalg.svd(tokens.T @ reference)
    return tokens @ (left @ right)
