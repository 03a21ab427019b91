"""Who neighbours whom, whatever the direction or layer."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

if TYPE_CHECKING:
    from scipy import sparse

WHOLE = -1  # in place of a fold of the edges, where a graph lacks none


@dataclass(frozen=True)
class Graph:
    """A simple undirected graph in CSR form: `indices[indptr[u]:indptr[u + 1]]` are u's neighbours, in order."""

    indptr: np.ndarray  # int64 [entities + 1]
    indices: np.ndarray  # int32 [2 * edges]

    @classmethod
    def of(cls, pairs: np.ndarray, entities: int) -> Self:
        """From int [rows, 2] without loops; a pair may repeat, in either order."""
        keys = np.sort(pairs.ravel().astype(np.int64) << 32 | pairs[:, ::-1].ravel())
        keys = keys[np.diff(keys, prepend=-1) != 0]
        return cls(np.searchsorted(keys, np.arange(entities + 1, dtype=np.int64) << 32), keys.astype(np.int32))

    @property
    def degree(self) -> np.ndarray:
        """int64 [entities]"""
        return np.diff(self.indptr)

    @property
    def pairs(self) -> np.ndarray:
        """int [2 * edges, 2]: each edge in both orders, in the order of `indices`."""
        return np.stack([np.repeat(np.arange(len(self.indptr) - 1), self.degree), self.indices], axis=1)

    @cached_property
    def hubs_last(self) -> Graph:
        """The same graph, with each entity's neighbours in the order of their degrees."""
        return Graph(self.indptr, self.indices[np.lexsort((self.degree[self.indices], self.pairs[:, 0]))])

    def matrix(self, weights: np.ndarray) -> sparse.csr_array:
        """The adjacency matrix, with `weights` in the order of `indices`."""
        from scipy import sparse  # slow to import, and scoring does not need it

        return sparse.csr_array((weights, self.indices, self.indptr), shape=(len(self.indptr) - 1,) * 2)
