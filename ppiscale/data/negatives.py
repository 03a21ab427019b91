"""Unobserved pairs to set against the known ones. They are not proven non-interactions.

A contract says how they are drawn. One that a network cannot meet is refused, never replaced by an easier one.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from ppiscale.data.graph import Graph
from ppiscale.data.groups import grouped
from ppiscale.data.network import pair_keys, pairs_of
from ppiscale.errors import InputError

MOST_TRIES_PER_PAIR = 64
SPARE_TRIES = 100_000  # so that a small network's last free pairs are found
MOST_TRIES_AT_ONCE = 1 << 23
SWAP_ROUNDS = 40
MOST_UNMATCHED = 0.1  # share of degree-matched negatives whose ends may follow the degrees only on average


class UnmetContractError(InputError):
    """The network has too few unobserved pairs of the sort that a contract asks for."""


@dataclass(frozen=True)
class Bucket:
    """The pairs whose ends' colours add up to `index`, modulo `count`.

    Every pair, known or not, is in one bucket. So a bucket that holds all its known pairs can draw negatives by itself.
    """

    index: int
    count: int
    colours: np.ndarray  # uint16 [entities], random and below `count`

    def by_colour(self, entities: np.ndarray) -> list[np.ndarray]:
        return [entities[rows] for rows in grouped(self.colours[entities], self.count)]


class FreePairs:
    """Hands out pairs that are not known, each at most once."""

    def __init__(self, known: np.ndarray, directed: bool) -> None:
        self.directed = directed
        self._taken = np.append(np.sort(pair_keys(known, directed)), np.iinfo(np.int64).max)

    def fresh(self, candidates: np.ndarray) -> np.ndarray:
        """bool [rows]: which of `candidates` (int [rows, 2]) are free and repeat no earlier one."""
        keys = pair_keys(candidates, self.directed)
        order = np.argsort(keys)
        keys = keys[order]
        starts = np.flatnonzero(np.diff(keys, prepend=-1))
        free = self._taken[np.searchsorted(self._taken, keys[starts])] != keys[starts]
        fresh = np.zeros(len(keys), bool)
        fresh[np.minimum.reduceat(order, starts)[free]] = True
        return fresh & (candidates[:, 0] != candidates[:, 1])

    def claim(self, pairs: np.ndarray) -> None:
        keys = np.sort(pair_keys(pairs, self.directed))
        self._taken = np.sort(np.concatenate([self._taken, keys]), kind="stable")  # merges the two sorted runs

    def release(self, pairs: np.ndarray) -> None:
        self._taken = np.delete(self._taken, np.searchsorted(self._taken, pair_keys(pairs, self.directed)))

    def canonical(self, pairs: np.ndarray) -> np.ndarray:
        return pairs_of(pair_keys(pairs, self.directed))

    def take(self, candidates: np.ndarray, count: int) -> np.ndarray:
        """The first `count` free pairs of `candidates`, or all there are."""
        if len(fresh := np.flatnonzero(self.fresh(candidates[: count + count // 16]))) < count:  # seldom, if sparse
            fresh = np.flatnonzero(self.fresh(candidates))
        chosen = candidates.take(fresh[:count], axis=0)
        self.claim(chosen)
        return self.canonical(chosen)

    def draw(self, propose: Callable[[int], np.ndarray], count: int) -> np.ndarray:
        """`count` free pairs from a random proposal; fewer, and soon, if it finds too few."""
        found, missing = [np.empty((0, 2), np.int32)], count
        tries, tries_left = 2 * count + 64, MOST_TRIES_PER_PAIR * count + SPARE_TRIES
        while missing and tries <= tries_left:
            tries = min(tries, MOST_TRIES_AT_ONCE)
            found.append(self.take(propose(tries), missing))
            missing, tries_left = missing - len(found[-1]), tries_left - tries
            tries = 2 * missing * tries // (len(found[-1]) + 1) + 64  # twice what the last yield calls for
        return np.concatenate(found)


def uniform_negatives(
    edges: np.ndarray, groups: np.ndarray, free: FreePairs, rng: np.random.Generator, bucket: Bucket | None = None
) -> np.ndarray:
    """A negative for each of `edges`, uniform over the pairs between the same `groups` (int [entities]) as its ends.

    Groups keep kinds apart, and keep "this entity is new" from giving the answer away.
    Where two groups have too few free pairs, all of those are taken. With a `bucket`, only its pairs are drawn.
    """
    bucket = bucket or Bucket(0, 1, np.zeros(len(groups), np.uint16))
    members = cache(lambda group: bucket.by_colour(np.flatnonzero(groups == group)))
    drawn = [np.empty((0, 2), np.int32)]
    for stratum in _strata(edges, groups, free.directed):
        sources, targets = map(members, groups[stratum[0]])
        matching = [targets[(bucket.index - colour) % bucket.count] for colour in range(bucket.count)]
        drawn.append(_between(sources, matching, len(stratum), free, rng))
    return np.concatenate(drawn)


def degree_negatives(
    edges: np.ndarray, training: np.ndarray, groups: np.ndarray, free: FreePairs, rng: np.random.Generator
) -> np.ndarray:
    """The ends of `edges`, paired anew within their `groups`: an entity is in as many negatives as edges.

    Drawing ends by degree and discarding known pairs would not do: it discards hubs, and leaves degree a clue.
    Only the few that no swap can place are drawn so, from the ends of `edges` and `training`.
    """
    drawn, unmatched = [np.empty((0, 2), np.int32)], 0
    for stratum in _strata(edges, groups, free.directed):
        sources, targets = stratum.T
        if not free.directed and groups[sources[0]] == groups[targets[0]]:
            sources, targets = rng.permutation(stratum.ravel()).reshape(2, -1)
        drawn.append(_rewire(np.stack([sources, rng.permutation(targets)], axis=1), free, rng))
        if missing := len(stratum) - len(drawn[-1]):
            ends = np.concatenate([edges, training])
            roles = ends.T if free.directed else [ends.ravel()] * 2
            sources, targets = (role[groups[role] == groups[end]] for role, end in zip(roles, stratum[0], strict=True))
            drawn.append(_between([sources], [targets], missing, free, rng))
            unmatched += missing
    if unmatched > MOST_UNMATCHED * len(edges) + 2:
        raise UnmetContractError(
            f"Degree-matched negatives cannot be drawn: for {unmatched:,} of {len(edges):,} pairs, the best-connected "
            "entities have no unobserved partners left."
        )
    return np.concatenate(drawn)


def two_hop_negatives(
    count: int, training: np.ndarray, kinds: np.ndarray, free: FreePairs, rng: np.random.Generator
) -> np.ndarray:
    """`count` negatives in random order: an entity drawn uniformly, then two of its neighbours in `training`."""
    graph = Graph.of(training, len(kinds))
    degree = graph.degree
    centres = np.flatnonzero(degree > 1)
    kinds_that_pair = np.unique(pair_keys(kinds[training], free.directed))

    def propose(tries: int) -> np.ndarray:
        centre = centres[rng.integers(len(centres), size=tries)]
        first, second = rng.integers(degree[centre]), rng.integers(degree[centre] - 1)
        pairs = graph.indices[graph.indptr[centre, None] + np.stack([first, second + (second >= first)], axis=1)]
        return pairs[np.isin(pair_keys(kinds[pairs], free.directed), kinds_that_pair)] if kinds.any() else pairs

    drawn = free.draw(propose, count) if len(centres) else np.empty((0, 2), np.int32)
    if len(drawn) < count:
        raise UnmetContractError(
            f"Two-hop negatives cannot be drawn: {count:,} are needed, but a search found only {len(drawn):,} "
            "unobserved pairs, of kinds that interact, with a shared neighbour in training."
        )
    # Pairs around small centres run out first; unshuffled, the last part would get none of them.
    return drawn[rng.permutation(count)]


def _strata(edges: np.ndarray, groups: np.ndarray, directed: bool) -> Iterator[np.ndarray]:
    """The edges between each two groups, with the same group first throughout."""
    ends = groups[edges]
    if not directed:
        edges = np.where(ends[:, :1] > ends[:, 1:], edges[:, ::-1], edges)
    keys = pair_keys(ends, directed)
    return (edges[keys == key] for key in np.unique(keys))


def _between(
    sources: list[np.ndarray], targets: list[np.ndarray], count: int, free: FreePairs, rng: np.random.Generator
) -> np.ndarray:
    """Uniform over the cells of the blocks `sources[i]` by `targets[i]`."""
    heights, widths = (np.array([len(block) for block in blocks]) for blocks in (sources, targets))
    first_row, first_column, first_cell = (sizes.cumsum() - sizes for sizes in (heights, widths, heights * widths))
    rows, columns = np.concatenate(sources, dtype=np.int32), np.concatenate(targets, dtype=np.int32)

    def pairs_at(cells: np.ndarray) -> np.ndarray:
        block = np.searchsorted(first_cell, cells, side="right") - 1
        row, column = np.divmod(cells - first_cell[block], widths[block])
        return np.stack([rows[first_row[block] + row], columns[first_column[block] + column]], axis=1)

    cells = int(heights @ widths)
    if cells <= 16 * count:  # so crowded that random tries would mostly miss
        return free.take(pairs_at(rng.permutation(cells)), count)
    return free.draw(lambda tries: pairs_at(rng.integers(cells, size=tries)), count)


def _rewire(pairs: np.ndarray, free: FreePairs, rng: np.random.Generator) -> np.ndarray:
    """Claims the free ones of `pairs`. Each other one swaps targets with a claimed one, where that frees both."""
    placed = free.fresh(pairs)
    free.claim(pairs[placed])
    for _ in range(SWAP_ROUNDS):
        if placed.all():
            break
        stuck, settled = np.flatnonzero(~placed), np.flatnonzero(placed)
        count = min(len(stuck), len(settled))
        rows = np.stack([rng.permutation(stuck)[:count], rng.choice(settled, count, replace=False)], axis=1)
        swapped = np.stack([pairs[rows, 0], pairs[rows[:, ::-1], 1]], axis=2)  # [swaps, 2, 2]
        works = free.fresh(swapped.reshape(-1, 2)).reshape(-1, 2).all(axis=1)
        rows, swapped = rows[works], swapped[works]
        free.release(pairs[rows[:, 1]])
        free.claim(swapped.reshape(-1, 2))
        pairs[rows], placed[rows] = swapped, True
    return free.canonical(pairs[placed])
