"""Finds the residues and structures of proteins, for the models that read them."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tqdm import tqdm

from ppiscale.data.matching import Names
from ppiscale.data.molecules import NOUNS, clean
from ppiscale.data.sequences import Sequences
from ppiscale.data.sequences_table import read_id_map
from ppiscale.data.structures import read_coordinates, structure_files
from ppiscale.errors import InputError, some
from ppiscale.features.catalog import Catalog
from ppiscale.features.entities import Reads
from ppiscale.settings.embedding import EmbedSettings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Wanted:
    """What a model reads, and the user's folder of structures."""

    reads: Reads = "vectors"
    structures: str | Path | None = None


class Proteins:
    def __init__(self, texts: Sequence[Sequences], wanted: Wanted, settings: EmbedSettings) -> None:
        if not texts:
            raise InputError(
                "This model reads the residues of proteins, which --features do not hold. Give them with --sequences, "
                "or choose a model that reads vectors, such as `frozen`."
            )
        if others := [each for each in texts if each.molecule != "protein"]:
            raise InputError(
                f"This model reads only proteins, but {others[0].file} holds {NOUNS[others[0].molecule]}. "
                "Choose a model that reads vectors, such as `frozen`."
            )
        if wanted.reads == "structures" and wanted.structures is None:
            raise InputError("This model reads structures. Give a folder of PDB or mmCIF files with --structures.")
        self._texts, self._settings, self._folder = texts, settings, wanted.structures
        self._files = structure_files(wanted.structures) if wanted.reads == "structures" and wanted.structures else {}
        self.catalog = Catalog(texts, settings.id_map)

    def of(self, ids: list[str]) -> tuple[np.ndarray, np.ndarray | None]:
        """The `residues` and `coordinates` of `EntityFeatures`."""
        matches = self.catalog.match(ids)
        if missing := [name for name, found in zip(ids, matches.found, strict=True) if not found]:
            raise InputError(
                f"This model reads residues, but {len(missing):,} entities have a vector and no sequence: "
                f"{some(missing)}. {matches.ambiguity or self.catalog.hint(missing)}"
            )
        residues = np.empty(len(ids), object)
        for at, records in enumerate(self._texts):
            own = matches.files == at
            residues[own] = records.spelt(matches.rows[own].tolist(), lambda text, sure: clean(text, "protein", sure))
        if not self._files or not ids:
            return residues, None
        records_of = [(self._texts[at], row) for at, row in zip(matches.files, matches.rows, strict=True)]
        paths = self._paths(ids, [(records.ids[row], *records.aliases[row]) for records, row in records_of])
        coordinates, faults = np.empty(len(ids), object), {}
        for at, path in tqdm(paths.items(), desc="Reading structures", disable=None, delay=1, leave=False):
            try:
                coordinates[at] = read_coordinates(path, ids[at], residues[at])
            except InputError as fault:  # All are named at once: mending them one run at a time would take days.
                faults[path.name] = fault
        if faults:
            (_, first), *rest = faults.items()
            raise InputError(f"{first} Also at fault: {some(dict(rest), 20)}." if rest else str(first))
        return residues, coordinates

    def _paths(self, ids: list[str], other_names: list[tuple[str, ...]]) -> dict[int, Path]:
        """A file may be named for an entity's id, for any name in its sequence's header, or through the id map."""
        files, names, id_map = list(self._files.values()), Names(list(self._files), [()] * len(self._files)), {}
        if self._settings.id_map:
            id_map = names.through(read_id_map(self._settings.id_map), ids)
        paths = {}
        for at, (name, others) in enumerate(zip(ids, other_names, strict=True)):
            if found := id_map.get(name) or next(filter(None, map(names.find, (name, *others))), None):
                paths[at] = files[found[0]]
        if missing := [name for at, name in enumerate(ids) if at not in paths]:
            share = len(missing) / len(ids)
            fact = f"{len(missing):,} of {len(ids):,} proteins have no structure in {self._folder}: {some(missing)}."
            if share > self._settings.max_missing:
                raise InputError(
                    f"{fact} The files there are named like {some(file.name for file in files[:2])}. Name each for its "
                    "protein, pair the ids in an embed.id_map table or, to read these by sequence alone, set "
                    f"embed.max_missing={np.ceil(share * 100) / 100:g}."
                )
            log.warning("%s They are read by sequence alone.", fact)
        return paths
