"""The loops over pairs. Each checks no index, so `Evidence` checks its arrays once."""

import numba
import numpy as np


@numba.njit(nogil=True, cache=True, fastmath=True)
def dots(left: np.ndarray, right: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """float32 [pairs]: the source's row of `left` times the target's row of `right`."""
    products = np.empty(len(pairs), np.float32)
    for row in range(len(pairs)):
        first, second, total = left[pairs[row, 0]], right[pairs[row, 1]], np.float32(0)
        for column in range(len(first)):
            total += first[column] * second[column]
        products[row] = total
    return products


@numba.njit(nogil=True, cache=True, fastmath=True)
def walks(
    pairs: np.ndarray,
    kinds: int,
    step_starts: np.ndarray,
    step_ends: np.ndarray,
    step_weights: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    """float32 [pairs, target's step, source's step, channels]: the weight of all walks u - a - b - v.

    `u - a` and `v - b` are steps, and `a - b` is a training row with `weights` [rows, channels]. A run of pairs with
    one source spreads out from it once.
    """
    entities, channels = len(starts) - 1, weights.shape[1]
    sums = np.zeros((len(pairs), kinds, kinds * channels), np.float32)
    place, reached, count = np.zeros(entities, np.uint32), np.empty(entities + 1, np.uint32), 0  # place 0 is nowhere
    spread = np.empty((entities + 1, kinds * channels), np.float32)
    for row in range(len(pairs)):
        u, v = pairs[row, 0], pairs[row, 1]
        if row == 0 or u != pairs[row - 1, 0]:
            for at in range(1, count + 1):
                place[reached[at]] = 0
            count = 0
            for kind in range(kinds):
                first = np.uint64(kind * channels)
                for step in range(step_starts[u * kinds + kind], step_starts[u * kinds + kind + 1]):
                    a, weight = step_ends[step], step_weights[step]
                    for edge in range(np.uint64(starts[a]), np.uint64(starts[a + 1])):
                        b = np.uint32(ends[edge])
                        if not place[b]:
                            count += 1
                            place[b], reached[count] = count, b
                            spread[count, :] = 0
                        for channel in range(np.uint64(channels)):
                            spread[place[b], first + channel] += weight * weights[edge, channel]
        for kind in range(kinds):
            total = sums[row, kind]
            for step in range(np.uint64(step_starts[v * kinds + kind]), np.uint64(step_starts[v * kinds + kind + 1])):
                found = place[np.uint32(step_ends[step])]
                if found:
                    weight, arrived = step_weights[step], spread[found]
                    for column in range(len(total)):
                        total[column] += weight * arrived[column]
    return sums.reshape(len(pairs), kinds, kinds, channels)


@numba.njit(nogil=True, cache=True, fastmath=True)
def gram(similarity: np.ndarray, pairs: np.ndarray, support: np.ndarray, directed: bool) -> np.ndarray:
    """float32 [pairs, support]: k(u, a) k(v, b), plus k(u, b) k(v, a) unless `directed`. `support` names columns."""
    products, swapped = np.empty((len(pairs), len(support)), np.float32), np.float32(not directed)
    for row in range(len(pairs)):
        u, v = similarity[pairs[row, 0]], similarity[pairs[row, 1]]
        for column in range(len(support)):
            a, b = np.uint32(support[column, 0]), np.uint32(support[column, 1])
            products[row, column] = u[a] * v[b] + swapped * u[b] * v[a]
    return products
