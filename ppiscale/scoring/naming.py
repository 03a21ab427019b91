"""Which entity an id means: the one rule of `predict` and `screen`, which docs/predict.md gives."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

import numpy as np

from ppiscale.data.readers import Source
from ppiscale.data.sequences import Sequences, read_sequences
from ppiscale.errors import some
from ppiscale.features.catalog import Catalog, Records
from ppiscale.features.vectors import Vectors
from ppiscale.scoring.trained import Trained
from ppiscale.settings.embedding import Molecule

log = logging.getLogger(__name__)


def read_records(
    trained: Trained, sequences: Sequence[Source], features: Iterable[Vectors], molecule: Molecule | Literal["auto"]
) -> list[Records]:
    """The files of --sequences and --features. Beside sequences, a model that reads residues has no use for vectors."""
    texts = [read_sequences(each, molecule) for each in sequences]
    return [*texts] if texts and trained.reads != "vectors" else [*texts, *features]


class Naming:
    """A shared name makes a record the model's entity only in a proteome: elsewhere it may be a variant."""

    def __init__(self, trained: Trained, files: Sequence[Records], id_map: str | None) -> None:
        self._trained = trained
        # Apart, because a record may have both a sequence and a vector.
        self._catalogs = [
            Catalog(alike, id_map)
            for form in (Sequences, Vectors)
            if (alike := [each for each in files if isinstance(each, form)])
        ]
        self._same: dict[str, str] = {}  # from a record's id to the model's entity that it is
        self._alike: dict[str, str] = {}  # and to one that it only shares a name with
        entities, kinds, met = trained.entities.tolist(), trained.kinds, set[str]()
        found = (Catalog([each], id_map).records_of(entities) for each in files)
        for records in sorted(found, key=len, reverse=True):
            there = np.bincount(kinds[[name in records for name in entities]], minlength=kinds.max() + 1)
            is_proteome = (2 * there >= np.bincount(kinds).clip(1)).any()
            for name, record in records.items():
                (self._same if is_proteome and name not in met else self._alike).setdefault(record, name)
            met.update(records)

    def resolved(self, names: Sequence[str]) -> dict[str, str]:
        """For each name: the model's id of that entity; or else the id of its record; or else the name itself."""
        own, records = self._trained.numbers, dict[str, str]()
        for catalog in self._catalogs:
            records |= catalog.records_of([name for name in names if name not in own and name not in records])
        ids = (records.get(name, name) for name in names)
        return {
            name: self._trained.entities[own[each]] if each in own else self._same.get(each, each)
            for name, each in zip(names, ids, strict=True)
        }

    def own_ids(self, names: Sequence[str]) -> dict[str, str]:
        """Those names that mean one of the model's entities and are not its id, with that id. The log says which."""
        resolved = self.resolved(names)
        own = {name: each for name, each in resolved.items() if each != name and each in self._trained.numbers}
        if own:
            log.info("%s ids are taken for the model's entities: %s.", f"{len(own):,}", _equations(own))
        new = ((name, each) for name, each in resolved.items() if each not in self._trained.numbers)
        alike = {name: self._alike[each] for name, each in new if each in self._alike}
        if alike and self._trained.features:
            log.warning(
                "Scored as new entities, though the model may know them by other ids: %s. With its ids, their known "
                "partners count too.",
                _equations(alike),
            )
        return own


def _equations(other: Mapping[str, str]) -> str:
    return some((f"{name} = {own}" for name, own in other.items()), 3)
