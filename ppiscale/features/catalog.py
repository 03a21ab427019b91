"""All the sequence and feature files of a run as one list of records, and the record of each id."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from ppiscale.data.matching import Names
from ppiscale.data.readers import Source
from ppiscale.data.sequences import Sequences
from ppiscale.data.sequences_table import read_id_map
from ppiscale.errors import InputError, some
from ppiscale.features.vectors import Vectors, read_frame, read_parquet

Records = Sequences | Vectors
_HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"


def is_hdf5(source: Source) -> bool:
    if not isinstance(source, str | Path) or not Path(source).expanduser().is_file():
        return False
    with Path(source).expanduser().open("rb") as file:
        return file.read(len(_HDF5_SIGNATURE)) == _HDF5_SIGNATURE


def read_vectors(source: Source) -> Vectors:
    if not isinstance(source, str | Path):
        return read_frame(source)
    if not is_hdf5(source):
        return read_parquet(Path(source).expanduser())
    from ppiscale.features.hdf5 import read_hdf5

    return read_hdf5(Path(source).expanduser())


@dataclass(frozen=True)
class Matches:
    files: np.ndarray  # int [ids], positions in `Catalog.files`; -1 where no one record matches
    rows: np.ndarray  # int [ids], positions in that file
    ambiguity: str  # Names the ids that match several different records; empty if none does.

    @property
    def found(self) -> np.ndarray:
        return self.files >= 0


class Catalog:
    def __init__(self, files: Sequence[Records], id_map: str | None = None) -> None:
        self.files, self._id_map = files, id_map
        self._ids = [name for records in files for name in records.ids]
        self._places = [(at, row) for at, records in enumerate(files) for row in range(len(records.ids))]
        self._names = Names(self._ids, chain.from_iterable(records.aliases for records in files))

    def _content(self, record: int) -> Hashable:
        at, row = self._places[record]
        return self.files[at].content(row)

    def _where(self, record: int) -> str:
        at, row = self._places[record]
        return self.files[at].where(row)

    def match(self, ids: Sequence[str]) -> Matches:
        """The user's mapping table goes first, so that it can settle an ambiguous name."""
        mapped = self._names.through(read_id_map(self._id_map), ids) if self._id_map else {}
        places, ambiguous = np.full((len(ids), 2), -1), []
        for position, name in enumerate(ids):
            records = mapped.get(name) or self._names.find(name)
            if len(records) > 1:
                records = list({self._content(record): record for record in reversed(records)}.values())
            if len(records) == 1:
                places[position] = self._places[records[0]]
            elif len(candidates := sorted({self._ids[record] for record in records})) < len(records):
                raise InputError(
                    f"The id {name!r} is given with different content in "
                    f"{' and '.join(map(self._where, sorted(records)[:3]))}. Keep one of them."
                )
            elif records:
                ambiguous.append(f"{name!r} may be {' or '.join(candidates[:8])}{' ...' * (len(candidates) > 8)}")
        shown = "; ".join(ambiguous[:20]) + "; ..." * (len(ambiguous) > 20)
        cure = "Say which is meant in a two-column table, given as embed.id_map."
        ambiguity = f"Ambiguous ids ({len(ambiguous):,}): {shown}. {cure}" if ambiguous else ""
        return Matches(places[:, 0], places[:, 1], ambiguity)

    def records_of(self, ids: Sequence[str]) -> dict[str, str]:
        """From each id that matches one record to that record's own id."""
        matches = self.match(ids)
        found = zip(ids, matches.files.tolist(), matches.rows.tolist(), strict=True)
        return {name: self.files[file].ids[row] for name, file, row in found if file >= 0}

    def hint(self, missing: Sequence[str]) -> str:
        """Why so many ids may be missing, and the cure."""
        cased = self._names.in_other_case(missing)
        why = f"{some(cased, 3)} would match in another letter case, which may mean another species. " if cased else ""
        examples = " and ".join(some(records.ids[:2]) for records in self.files)
        return (
            f"{why}The ids there look like {examples}. Add the missing ones, or pair the ids in an embed.id_map table."
        )
