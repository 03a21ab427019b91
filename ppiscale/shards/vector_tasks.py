"""From features files, a piece at a time, into shards."""

from collections.abc import Hashable, Iterator, Sequence
from pathlib import Path

import numpy as np

from ppiscale.data.readers import Source
from ppiscale.features.catalog import Catalog, Matches, is_hdf5, read_vectors
from ppiscale.features.spaces import distinct_spaces, same_space
from ppiscale.features.vectors import Vectors, parquet_pieces
from ppiscale.shards.dataset import common_file, shard_file
from ppiscale.shards.folder import Arrays, Stamp
from ppiscale.shards.plan import Plan

PIECE_ROWS = 16_384
SAMPLE_ROWS = 20_000


class _Listing(Vectors):
    """A file without its vectors: `values` holds a hash of each, to tell a repeated record from a conflicting one."""

    def content(self, row: int) -> Hashable:
        return self.space, self.values[row]


def _pieces(source: Source) -> Iterator[Vectors]:
    if isinstance(source, str | Path) and not is_hdf5(source):
        return parquet_pieces(Path(source).expanduser(), PIECE_ROWS)
    return iter([read_vectors(source)])


def _listing(source: Source) -> _Listing:
    ids, aliases, hashes = list[str](), list[Sequence[str]](), []
    for piece in _pieces(source):
        ids += piece.ids
        aliases += piece.aliases
        hashes.append(np.fromiter((hash(vector.tobytes()) for vector in piece.values), np.int64))
    return _Listing(piece.file, ids, aliases, piece.space, np.concatenate(hashes))


def catalog_of(sources: Sequence[Source], id_map: str | None) -> Catalog:
    """Matches ids as `train` does, and holds no vector."""
    return Catalog([_listing(source) for source in sources], id_map)


class Placement:
    """Where each entity's vector is."""

    def __init__(self, sources: Sequence[Source], catalog: Catalog, matches: Matches, kept: np.ndarray) -> None:
        """`kept` (bool [matches]) are the entities."""
        self._sources, self._files, self._rows = sources, matches.files[kept], matches.rows[kept]
        listed = [each.space for each in catalog.files if isinstance(each, Vectors)]  # which all are
        spaces = distinct_spaces(listed[at] for at in np.flatnonzero(np.bincount(self._files)))
        self.kinds = np.array([not same_space(space, spaces[0]) for space in listed], np.int8)[self._files]
        self.spaces, self.width = tuple(spaces), max(space.width for space in spaces)

    def deal(self, plan: Plan, connected: np.ndarray) -> tuple[int, dict[str, Stamp]]:
        """Sends the vectors towards their shards and writes the sample. Gives the count of pieces, and its file."""
        sampled = np.sort(plan.rng(5).permutation(np.flatnonzero(connected))[:SAMPLE_ROWS])
        sample, pieces = np.zeros((len(sampled), self.width), np.float32), 0
        for entities, vectors in self._in_file_order():
            rows, owners = np.divmod(entities, plan.shards)
            arrays = {"row": rows, "space": self.kinds[entities], "vector": vectors}
            plan.scratch.scatter(f"vectors/{pieces}", arrays, owners, plan.shards)
            _, there, here = np.intersect1d(sampled, entities, assume_unique=True, return_indices=True)
            sample[there], pieces = vectors[here], pieces + 1
        name = common_file("sample")
        return pieces, {name: plan.folder.write(name, [{"space": self.kinds[sampled], "vector": sample}])}

    def _in_file_order(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Some entities, and their vectors as float32 [entities, widest space]."""
        order, counts = np.lexsort((self._rows, self._files)), np.bincount(self._files)
        for at, entities in enumerate(np.split(order, counts.cumsum()[:-1])):
            rows, first = self._rows[entities], 0
            for piece in _pieces(self._sources[at]) if len(entities) else ():
                own = slice(*np.searchsorted(rows, [first, first + len(piece.ids)]))
                vectors = piece.take((rows[own] - first).tolist())
                yield entities[own], np.pad(vectors, [(0, 0), (0, self.width - piece.space.width)])
                first += len(piece.ids)


def build(plan: Plan, pieces: int, width: int, shard: int) -> dict[str, Stamp]:
    rows, name = plan.rows_of(shard), shard_file(shard, "vectors")
    table: Arrays = {"space": np.empty(rows, np.int8), "vector": np.empty((rows, width), np.float32)}
    for at in range(pieces):
        piece = plan.scratch.batch(f"vectors/{at}", shard)
        for column, array in table.items():
            array[piece["row"]] = piece[column]
    return {name: plan.folder.write(name, [table])}
