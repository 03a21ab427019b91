"""Numbers for the ids of a stream of edges."""

from collections import Counter, defaultdict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ppiscale.data.readers.formats.base import JOIN
from ppiscale.data.readers.text import Text, numbers


class Numbering:
    """Batches wait until they have several times as many values as are known, which keeps the work linear."""

    def __init__(self) -> None:
        self.notes: list[str] = []
        self._ends = np.empty((0, 2), np.int32)  # positions in `_known`
        self._known = pa.nulls(0, pa.string())
        self._waiting: list[Text] = []  # source, target, source ...
        self._waiting_values = self._waiting_rows = 0
        self._drained_uses = np.zeros(0, np.int64)

    def __len__(self) -> int:
        return len(self._known)

    def add(self, source: Text, target: Text) -> None:
        self._waiting += [source, target]
        self._waiting_values += len(source.values) + len(target.values)
        self._waiting_rows += len(source.codes)
        if self._waiting_values > 16 * len(self._known):
            self._flush()

    @property
    def rows(self) -> int:
        """Those held now."""
        return len(self._ends) + self._waiting_rows

    def positions_in(self, other: Numbering) -> np.ndarray:
        """int32: from a number given here to the same id's in the finished `other`, or -1."""
        self._flush()
        found = pc.index_in(self._known, value_set=other._known)
        return np.from_dlpack(found.fill_null(numbers(np.array([-1], np.int32))[0]))

    def drain(self) -> np.ndarray:
        """Hands over the `ends` of the rows so far, which `finish` will then not have."""
        self._flush()
        self._drained_uses = self._uses()
        ends, self._ends = self._ends, np.empty((0, 2), np.int32)
        return ends

    def finish(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """`names`, sorted; int32 [rows, 2] `ends`; and int32 `rank`: the rows hold `names[rank[ends]]`."""
        self._flush()
        if pc.any(pc.match_substring(self._known, JOIN)).as_py():
            names, rank = np.unique(np.array(self._told_apart(), object), return_inverse=True)
        else:
            order = pc.sort_indices(self._known)  # UTF-8 sorts as code points do
            names, rank = np.array(self._known.take(order).to_pylist(), object), np.argsort(np.from_dlpack(order))
        return names, self._ends, rank.astype(np.int32)

    def _flush(self) -> None:
        merged = pa.chunked_array([self._known, *(text.values for text in self._waiting)]).dictionary_encode()
        if not len(merged):
            return
        positions = np.concatenate([np.from_dlpack(chunk.indices) for chunk in merged.chunks])
        value, row = len(self._known), len(self._ends)
        self._ends.resize((row + self._waiting_rows, 2), refcheck=False)  # in place: no second copy
        for at, text in enumerate(self._waiting):
            self._ends[row : row + len(text.codes), at % 2] = positions[value:].take(text.codes)
            value, row = value + len(text.values), row + len(text.codes) * (at % 2)
        self._known, self._waiting, self._waiting_values, self._waiting_rows = merged.chunk(0).dictionary, [], 0, 0

    def _uses(self) -> np.ndarray:
        uses = np.bincount(self._ends.ravel(), minlength=len(self._known))
        uses[: len(self._drained_uses)] += self._drained_uses
        return uses

    def _told_apart(self) -> list[str]:
        """For symbols joined to their taxa: one that organisms share stays bare only in the one with most rows."""
        ids = [name.partition(JOIN)[::2] for name in self._known.to_pylist()]
        taxa: Counter[str] = Counter()
        owners = defaultdict(list)
        for (symbol, taxon), uses in zip(ids, self._uses(), strict=True):
            if uses:
                taxa[taxon] += uses
                owners[symbol].append(taxon)
        main = {symbol: max(sorted(found), key=taxa.__getitem__) for symbol, found in owners.items()}
        if len(taxa) > 1:
            self.notes.append(
                f"The partners come from {len(taxa)} organisms, most from taxon {taxa.most_common(1)[0][0]}. "
                "Set read.organism to keep one."
            )
        return [symbol if main.get(symbol, taxon) == taxon else f"{symbol}@{taxon}" for symbol, taxon in ids]
