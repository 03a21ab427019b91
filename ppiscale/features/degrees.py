"""How many partners each entity has in each layer."""

import numpy as np

from ppiscale.data.network import Rows


def degrees(edges: Rows, entities: int, directed: bool) -> np.ndarray:
    """float32 [entities, roles, 1 + layers]: overall, then by layer. Roles are (as source, as target), or just one."""
    row, column = np.nonzero(np.hstack([edges.interacts[:, None], edges.labels]))
    columns = 1 + edges.labels.shape[1]
    by_role = [
        np.bincount(end.astype(np.int64) * columns + column, minlength=entities * columns) for end in edges.pairs[row].T
    ]
    counts = np.stack(by_role, axis=1).reshape(entities, columns, 2).swapaxes(1, 2).astype(np.float32)
    return counts if directed else counts.sum(axis=1, keepdims=True)


def degree_profile(edges: Rows, entities: int, directed: bool) -> np.ndarray:
    """float32 [entities, 2 * roles * (1 + layers)]: the log of each degree, and whether it is above zero."""
    return profile_of(degrees(edges, entities, directed))


def profile_of(counts: np.ndarray) -> np.ndarray:
    """`degree_profile`, from what `degrees` gives."""
    counts = counts.reshape(len(counts), -1)
    return np.hstack([np.log1p(counts), counts > 0])
