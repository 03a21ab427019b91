"""The length-3 paths u - a - b - v of a pair, grouped into fans: the paths that share their `b`.

A path never uses the pair's own edge. It counts for more the fewer partners `a` and `b` have (Kovacs et al. 2019).
"""

from typing import NamedTuple

import numba
import numpy as np

from ppiscale.data.graph import Graph
from ppiscale.features.structure import by_source

NONE = -1


class Fans(NamedTuple):
    hubs: np.ndarray  # int32 [pairs, fans]: each fan's `b`, the strongest fan first; NONE past the last
    spokes: np.ndarray  # int32 [pairs, fans, paths]: its `a`s, the least connected first; NONE past the last
    total: np.ndarray  # int64 [pairs]: all the pair's paths, kept or not


def strongest_fans(graph: Graph, pairs: np.ndarray, fans: int, paths: int) -> Fans:
    """A pair costs the two-step paths from its target."""
    found = Fans(
        np.full((len(pairs), fans), NONE, np.int32),
        np.full((len(pairs), fans, paths), NONE, np.int32),
        np.zeros(len(pairs), np.int64),
    )
    by_source(_fans, graph.hubs_last, pairs[:, 0], pairs[:, 1], np.maximum(graph.degree, 1) ** -0.5, *found)
    return found


@numba.njit(nogil=True, cache=True)
def _fans(
    indptr: np.ndarray,
    indices: np.ndarray,
    sources: np.ndarray,
    starts: np.ndarray,
    rows: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    hubs: np.ndarray,
    spokes: np.ndarray,
    total: np.ndarray,
) -> None:
    near, strengths = np.zeros(len(weights)), np.empty(hubs.shape[1])  # near: the weights of u's partners
    for u in sources:
        for a in indices[indptr[u] : indptr[u + 1]]:
            near[a] = weights[a]
        for query in range(starts[u], starts[u + 1]):
            v, row = targets[query], rows[query]
            own, near[v] = near[v], 0.0
            strengths[:] = 0
            for b in indices[indptr[v] : indptr[v + 1]]:
                if b == u:
                    continue
                strength, count = 0.0, 0
                for a in indices[indptr[b] : indptr[b + 1]]:
                    strength += float(near[a])
                    count += int(near[a] > 0)
                total[row] += count
                strength *= weights[b]
                for place in range(len(strengths)):  # insertion into a short sorted list
                    if strength > strengths[place]:
                        strength, strengths[place] = strengths[place], strength
                        b, hubs[row, place] = hubs[row, place], b
            for place, b in enumerate(hubs[row]):
                if b == NONE:
                    break
                count = 0
                for a in indices[indptr[b] : indptr[b + 1]]:
                    if near[a] > 0 and count < spokes.shape[2]:
                        spokes[row, place, count] = a
                        count += 1
            near[v] = own
        for a in indices[indptr[u] : indptr[u + 1]]:
            near[a] = 0
