"""Steps from an entity to others that may stand in for it: its lookalikes in sequence, partners, and their partners."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

# With a name for each role, as who shares targets is not who shares sources.
KINDS = ("self", "closest", "similar", "partners", "peers", "peers as target")
LOOKALIKES = {"closest": (16, 20), "similar": (48, 7)}  # how many, and how fast their weight falls with the cosine
PEERS = 24
MOST_CANDIDATES = 20_000  # the best connected, so that the search is linear in the entities
CELLS_AT_ONCE = 1 << 22


def lookalikes(
    codes: np.ndarray, own: np.ndarray, candidates: np.ndarray, entities: int
) -> tuple[list[sparse.csr_array], np.ndarray]:
    """Each of `LOOKALIKES` as [own, entities] with rows that add up to 1, and float32 [own, 2]: how close they are."""
    known, most = codes[candidates].T, max(count for count, _ in LOOKALIKES.values())
    nearest, cosine = _nearest(lambda some: codes[some] @ known, own, candidates, most + 1)
    steps = []
    for count, sharpness in LOOKALIKES.values():
        weights = _faded(np.exp(sharpness * (cosine[:, : count + 1] - cosine[:, :1])))
        steps.append(_rows(nearest, weights / weights.sum(axis=1, keepdims=True).clip(0.01), entities))
    return steps, np.stack([cosine[:, 0], cosine[:, :5].mean(axis=1)], axis=1)


def peers(graph: sparse.csr_array, candidates: np.ndarray) -> sparse.csr_array:
    """[entities, entities]: those whose rows of `graph` are most like an entity's own."""
    unit, entities = unit_rows(graph), graph.shape[0]
    known = unit[candidates].T.tocsr()
    nearest, cosine = _nearest(lambda some: (unit[some] @ known).toarray(), np.arange(entities), candidates, PEERS + 1)
    return _rows(nearest, _faded(cosine.clip(0) ** 2), entities)


def unit_rows(matrix: sparse.csr_array) -> sparse.csr_array:
    return (sparse.diags_array(1 / np.sqrt((matrix * matrix).sum(axis=1)).clip(1e-9)) @ matrix).tocsr()


def interleaved(kinds: list[sparse.csr_array]) -> sparse.csr_array:
    """[entities * kinds, columns], with an entity's rows together, so that new entities can be appended."""
    order = np.arange(len(kinds) * kinds[0].shape[0]).reshape(len(kinds), -1).T.ravel()
    return sparse.vstack(kinds, "csr", np.float32)[order]


def _nearest(
    similarity: Callable[[np.ndarray], np.ndarray], own: np.ndarray, candidates: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """The best other candidates first, and their similarities: [own, count] each, or fewer if there are no more."""
    count, found = min(count, len(candidates)), []
    for some in np.array_split(own, len(own) * len(candidates) // CELLS_AT_ONCE + 1):
        distance = np.negative(similarity(some))
        distance[some[:, None] == candidates] = 1
        best = np.argpartition(distance, count - 1, axis=1)[:, :count]
        best = np.take_along_axis(best, np.take_along_axis(distance, best, 1).argsort(axis=1), 1)
        found.append((candidates[best], -np.take_along_axis(distance, best, 1)))
    nearest, values = zip(*found, strict=True)
    return np.concatenate(nearest), np.concatenate(values)


def _faded(weights: np.ndarray) -> np.ndarray:
    """The last one's weight is taken off all, so that it does not matter which of near-equals made the cut."""
    return weights - weights[:, -1:]


def _rows(columns: np.ndarray, weights: np.ndarray, width: int) -> sparse.csr_array:
    rows, count = weights.shape
    matrix = sparse.csr_array(
        (weights.ravel(), columns[:, :count].flatten(), np.arange(rows + 1) * count), (rows, width)
    )
    matrix.eliminate_zeros()
    return matrix
