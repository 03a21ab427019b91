"""The loops over pairs. Each checks no index, so `Evidence` checks its arrays once."""

import numba
import numpy as np

FAINT = 1e-4  # a walk's weight is read on a log scale down to this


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


@numba.njit(nogil=True, cache=True, fastmath=True)
def by_layer(
    walks: np.ndarray, shares: np.ndarray, regressed: np.ndarray, profiles: np.ndarray, pairs: np.ndarray, swap: bool
) -> np.ndarray:
    """`Inputs.by_layer`, with the ends changed if `swap`. A walk's column is how far it leans to the layer."""
    count, kinds, _, channels = walks.shape
    layers, first, width = len(shares), kinds * kinds + regressed.shape[2], profiles.shape[2]
    inputs = np.zeros((count, layers, first + 2 * width), np.float32)
    for row in range(count):
        own = inputs[row]
        for j in range(kinds):
            for i in range(kinds):
                total, column = walks[row, j, i, 0], i * kinds + j if swap else j * kinds + i
                if total:
                    apart, scale = walks[row, j, i, channels - layers :], 1 / (total + np.float32(FAINT))
                    for layer in range(layers):
                        own[layer, column] = (apart[layer] - total * shares[layer]) * scale
        source, target = profiles[pairs[row, np.int64(swap)]], profiles[pairs[row, 1 - np.int64(swap)]]
        for layer in range(layers):
            for column in range(regressed.shape[2]):
                own[layer, kinds * kinds + column] = regressed[row, layer, column]
            of_source, of_target = own[layer, first:], own[layer, first + width :]
            for column in range(width):
                of_source[column], of_target[column] = source[layer, column], target[layer, column]
    return inputs


@numba.njit(nogil=True, cache=True, fastmath=True)
def add_and_rectify(hidden: np.ndarray, of_pair: np.ndarray, of_output: np.ndarray) -> None:
    """In place, on [pairs, outputs, hidden]. NumPy takes ten times as long over so short an axis."""
    assert of_pair.shape == (hidden.shape[0], hidden.shape[2])
    assert of_output.shape == hidden.shape[1:]
    for row in range(hidden.shape[0]):
        for output in range(hidden.shape[1]):
            own, first, second = hidden[row, output], of_pair[row], of_output[output]
            for unit in range(len(own)):
                own[unit] = max(own[unit] + first[unit] + second[unit], np.float32(0))
