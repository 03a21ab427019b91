"""From batches of edges to the canonical `Network`.

Each row becomes one int64 key (source, target and tag side by side) where its two int32 ends stood. The keys are
sorted, thinned and unpacked in that same memory, so a row costs 8 bytes, and 2 more if it has a layer or label.
Keys that fit in an int32 are sorted in 4 further bytes.
"""

from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from ppiscale.data.network import Network, Rows, pair_keys, pairs_of
from ppiscale.data.readers.formats.base import Edges
from ppiscale.data.readers.ids import Numbering
from ppiscale.data.readers.layers import NO_LAYER, LayerSets, Tagger
from ppiscale.errors import InputError, some

STEP = 1 << 16  # rows worked on at once, so that temporary arrays stay in the cache
_THREADS = 2
_LOOP = -1  # the key of every self-loop
CONTRADICTED = "labelled 0, but also 1"

Tagged = list[tuple[slice, np.ndarray]]  # rows, and their tags


class Assembly:
    def __init__(self, name: str) -> None:
        self.name = name
        self.dropped: Counter[str] = Counter()
        self.notes: list[str] = []
        self._ids, self._tagger = Numbering(), Tagger(name)
        self._batches: Tagged = []
        self.aside = Numbering()  # apart, so that these rows bring no entity and have no say in its name

    def add(self, edges: Edges) -> None:
        self.dropped += edges.dropped
        start = self.rows
        self._ids.add(edges.source, edges.target)
        if edges.aside:
            self.aside.add(*edges.aside)
        self._batches.append((slice(start, self.rows), self._tagger.tags(edges)))

    @property
    def rows(self) -> int:
        """Those held now."""
        return self._ids.rows

    @property
    def ids(self) -> int:
        """Those numbered so far."""
        return len(self._ids)

    def drain(self) -> tuple[np.ndarray, np.ndarray]:
        """Hands over the rows held: int32 [rows, 2] `ends` and uint16 [rows] tags, which `finish` will explain."""
        tags = np.empty(self.rows, np.uint16)
        for rows, own in self._batches:
            tags[rows] = own
        self._batches.clear()
        return self._ids.drain(), tags

    def finish(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, LayerSets]:
        """`names`, `ends` and `rank` as `Numbering` gives them, and what the tags mean."""
        names, ends, rank = self._ids.finish()
        sets = self._tagger.finish()
        self.notes += self._ids.notes + sets.notes
        if 2 * len(names).bit_length() + sets.bits > 63:
            raise InputError(f"{self.name} has too many entities ({len(names):,}) for so many layers. Split it.")
        return names, ends, rank, sets

    def aside_rank(self, rank: np.ndarray) -> np.ndarray:
        """What `rank` is for the other rows; -1 for an id that only rows set aside have."""
        return np.append(rank, np.int32(-1))[self.aside.positions_in(self._ids)]

    def network(self, directed: bool, two_kinds: bool) -> Network:
        names, ends, rank, sets = self.finish()
        kinds = self.kinds(names, roles(rank[ends], len(names))) if two_kinds else np.zeros(len(names), np.int8)
        layers, rows, dropped = canonical_rows(ends, self._batches, rank, sets, directed)
        self.count(dropped)
        if not len(rows):
            raise self.nothing_left()
        used = np.logical_or(*roles(rows.pairs, len(names)))
        aside = ranked(self.aside.drain(), self.aside_rank(rank), directed)
        network = Network(names, kinds, layers, rows, directed, dict(sorted(self.dropped.items())), aside)
        return network if used.all() else network.keep(used, "")

    def kinds(self, names: np.ndarray, has_role: np.ndarray) -> np.ndarray:
        """int8 [names]: 1 for sources and 0 for targets, from their `roles`."""
        if len(both := names[has_role.all(axis=0)]):
            raise InputError(
                f"{self.name}: sources and targets should be two kinds of entity, but both columns have {some(both)}. "
                "Rename them, or set read.two_kinds=false."
            )
        return has_role[0].astype(np.int8)

    def count(self, dropped: Counter[str]) -> None:
        self.dropped += dropped
        if count := dropped[CONTRADICTED]:
            self.notes.append(f"Pairs that are labelled both 0 and 1 count as interactions; there are {count:,}.")

    def nothing_left(self) -> InputError:
        if why := "; ".join(f"{reason}: {count:,}" for reason, count in self.dropped.items()):
            return InputError(f"{self.name} has no pairs left. Rows dropped: {why}. Check it and the read.* settings.")
        return InputError(f"{self.name} has no rows of data. Export or download it again.")


def ranked(ends: np.ndarray, rank: np.ndarray, directed: bool) -> np.ndarray:
    """The distinct pairs of `rank[ends]`, without those that have a -1. `ends` is used up."""
    keys = ends.reshape(-1).view(np.int64)
    for rows in _steps(len(keys)):
        keys[rows] = pair_keys(rank.take(ends[rows]), directed)  # negative if either end is
    _sort(keys)
    return pairs_of(_remove(keys, _repeats(keys) | (keys < 0)))


def roles(pairs: np.ndarray, entities: int) -> np.ndarray:
    """bool [2, entities]: who is a source, and who a target."""
    has_role = np.zeros((2, entities), bool)
    for rows in _steps(len(pairs)):
        for role, ends in zip(has_role, pairs[rows].T.astype(np.intp, order="C"), strict=True):  # indexes twice as fast
            role[ends] = True
    return has_role


def canonical_rows(
    ends: np.ndarray, batches: Tagged, rank: np.ndarray, sets: LayerSets, directed: bool, met: np.ndarray | None = None
) -> tuple[tuple[str, ...], Rows, Counter[str]]:
    """The layers, the rows and the count of those dropped. `ends` and `batches` are used up.

    The layers are those of the final tags `met`, and by default of the rows' own.
    """
    id_bits = len(rank).bit_length()
    keys = ends.reshape(-1).view(np.int64)
    narrow = np.empty(len(keys), np.int32) if 2 * id_bits + sets.bits < 32 else keys  # twice as fast to work on
    _pack(ends, batches, rank, id_bits, sets, directed, narrow)
    _sort(narrow)
    unwanted, loops = _repeats(narrow), int(np.searchsorted(narrow, np.int32(0)))
    unwanted[:loops] = True
    repeats = int(np.count_nonzero(unwanted)) - loops
    dropped = Counter({"self-loop": loops, "repeat" if directed else "repeat, in either order": repeats})
    keys = _remove(narrow, unwanted, keys)
    del narrow
    if sets.has_negatives:
        unwanted = _contradicted(keys, sets)
        keys, dropped[CONTRADICTED] = _remove(keys, unwanted), int(unwanted.sum())

    layers, labels, keys = _labels(keys, sets, met)
    for rows in _steps(len(keys)):
        ends[rows, 0], ends[rows, 1] = keys[rows] >> id_bits, keys[rows] & ((1 << id_bits) - 1)
    del keys
    ends.resize((len(labels), 2), refcheck=False)
    return layers, Rows(ends, labels), dropped


def _pack(
    ends: np.ndarray, batches: Tagged, rank: np.ndarray, id_bits: int, sets: LayerSets, directed: bool, keys: np.ndarray
) -> None:
    final = sets.final.astype(keys.dtype)

    def pack(rows: slice, tags: np.ndarray) -> None:
        source, target = rank.take(ends[rows]).T
        if not directed:
            source, target = np.minimum(source, target), np.maximum(source, target)
        part = keys[rows]
        part[:] = source
        part <<= id_bits
        part |= target
        part <<= sets.bits
        part |= final[tags]
        part[source == target] = _LOOP

    with ThreadPoolExecutor(_THREADS) as pool:
        list(pool.map(lambda batch: pack(*batch), batches))
    batches.clear()


def _contradicted(keys: np.ndarray, sets: LayerSets) -> np.ndarray:
    """bool [keys]. A 1 outweighs a 0 for the same pair and layer: negatives are mostly sampled, not observed."""
    contradicted = _repeats(keys >> 1)
    if len(sets.sets) > 1 and sets.sets[0] == (NO_LAYER,):  # a 0 without a layer speaks for all layers
        pairs = keys >> sets.bits
        contradicted |= (keys & ((1 << sets.bits) - 1) == 1) & np.isin(pairs, pairs[keys & 1 == 0])
    return contradicted


def _steps(count: int, step: int | None = None) -> Iterator[slice]:
    step = step or STEP
    return (slice(start, min(start + step, count)) for start in range(0, count, step))


def _sort(keys: np.ndarray) -> None:
    """In place, the lower and the upper half side by side."""
    if middle := len(keys) // 2:
        keys.partition(middle)
        with ThreadPoolExecutor(_THREADS) as pool:
            list(pool.map(np.ndarray.sort, (keys[:middle], keys[middle:])))


def _repeats(values: np.ndarray) -> np.ndarray:
    """bool [values]: equal to the one before."""
    repeats = np.zeros(len(values), bool)
    np.equal(values[1:], values[:-1], out=repeats[1:])
    return repeats


def _remove(keys: np.ndarray, unwanted: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """Moves the other keys to the front, or to that of `out`, and gives a view of them."""
    filled, out = 0, keys if out is None else out
    for rows in _steps(len(keys)):
        kept = keys[rows].compress(~unwanted[rows])
        out[filled : (filled := filled + len(kept))] = kept
    return out[:filled]


def _labels(
    keys: np.ndarray, sets: LayerSets, met: np.ndarray | None
) -> tuple[tuple[str, ...], np.ndarray, np.ndarray]:
    """From sorted, distinct keys: the layers, bool [pairs, layers], and a key without its tag for each pair."""
    if len(sets.sets) == 1 and not sets.has_negatives and len(keys) and met is None:  # one tag, as in most large files
        layers, members = sets.members(np.zeros(1, np.uint16))
        return layers, members[:1].repeat(len(keys), axis=0), np.right_shift(keys, sets.bits, out=keys)
    tags = keys.astype(np.uint16)
    tags &= (1 << sets.bits) - 1
    keys >>= sets.bits
    layers, members = sets.members(tags if met is None else met)
    further = _repeats(keys)  # not the first key of its pair
    if not further.any():
        return layers, members.take(tags, axis=0), keys
    labels, at = members[tags[~further]], np.flatnonzero(further)
    for rows in _steps(len(at), max(16 * STEP // labels.shape[1], 1)):
        row, layer = np.nonzero(members[tags[at[rows]]])
        labels[at[rows][row] - (rows.start + row + 1), layer] = True
    return layers, labels, _remove(keys, further)
