"""Finds each entity's vector: ready in a features file, or embedded from its sequence."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from ppiscale.data.network import Network, Rows
from ppiscale.data.readers import Source
from ppiscale.data.sequences import Sequences, read_sequences
from ppiscale.errors import InputError, some
from ppiscale.features.catalog import Catalog, Matches, read_vectors
from ppiscale.features.embedding import embed_sequences
from ppiscale.features.encoders import choose_encoders, encoders_of, is_language_model
from ppiscale.features.encoders.base import Encoder
from ppiscale.features.entities import EntityFeatures, Space
from ppiscale.features.missing import check_missing
from ppiscale.features.proteins import Proteins, Wanted
from ppiscale.features.spaces import describe, distinct_spaces, same_space
from ppiscale.features.vectors import Vectors
from ppiscale.settings.embedding import EmbedSettings, Molecule

log = logging.getLogger(__name__)

_VECTORS = Wanted()


def _read(sequences: Sequence[Source | Sequences], settings: EmbedSettings) -> list[Sequences]:
    return [each if isinstance(each, Sequences) else read_sequences(each, settings.molecule) for each in sequences]


class _Inputs:
    """The files that the user gave, read and checked, with the space of each."""

    def __init__(
        self,
        sequences: Sequence[Source | Sequences],
        features: Sequence[Source | Vectors],
        settings: EmbedSettings,
        spaces: tuple[Space, ...] | None,
        wanted: Wanted = _VECTORS,
        opened: dict[Molecule, Encoder] | None = None,
    ) -> None:
        if not sequences and not features and spaces is None:
            raise InputError("Give the entities' sequences with --sequences, or their vectors with --features.")
        self._settings, self._spaces = settings, spaces
        texts = _read(sequences, settings)
        self.proteins = None if wanted.reads == "vectors" else Proteins(texts, wanted, settings)
        ready = [each if isinstance(each, Vectors) else read_vectors(each) for each in features]
        if self.proteins and ready:  # The sequences are for the model, and the vectors for the baselines beside it.
            texts = []
        molecules = {each.molecule: each.file for each in texts}
        if spaces is None:
            self._encoders = choose_encoders(molecules, settings)
        else:
            self._encoders = {} if opened is None else opened
            needed = {molecule: file for molecule, file in molecules.items() if molecule not in self._encoders}
            self._encoders |= encoders_of(spaces, needed, settings)
        for each in ready:
            self._check(each)
        self.catalog = Catalog([*texts, *ready], settings.id_map)

    def _check(self, ready: Vectors) -> None:
        holds = f"{ready.file} holds vectors of {describe(ready.space)}"
        if self._spaces is not None:
            if not any(same_space(ready.space, space) for space in self._spaces):
                raise InputError(
                    f"{holds}, but the model was trained on {' and '.join(map(describe, self._spaces))}. "
                    "Give vectors of that encoder, or the sequences with --sequences."
                )
        elif not self._settings.language_model and is_language_model(ready.space.encoder):
            raise InputError(f"{holds}, but embed.language_model is false. Give the sequences with --sequences.")

    def _space(self, records: Sequences | Vectors) -> Space:
        return records.space if isinstance(records, Vectors) else self._encoders[records.molecule].space

    def features(self, matches: Matches, wanted: np.ndarray) -> EntityFeatures:
        """The features of the `wanted` (bool [ids]) matches, all of which were found."""
        files, rows = matches.files[wanted], matches.rows[wanted]
        used = {int(at): self.catalog.files[at] for at in np.unique(files)}
        spaces = distinct_spaces([*(self._spaces or ()), *map(self._space, used.values())])
        kinds = np.zeros(len(rows), np.int8)
        vectors = np.zeros((len(rows), max((space.width for space in spaces), default=0)), np.float32)
        pending = []
        for at, records in used.items():
            own, space = files == at, self._space(records)
            kinds[own] = next(kind for kind, each in enumerate(spaces) if same_space(each, space))
            if isinstance(records, Vectors):
                vectors[own, : space.width] = records.take(rows[own].tolist())
            else:
                encoder = self._encoders[records.molecule]
                pending.append((own, encoder, records.spelt(rows[own].tolist(), encoder.prepare)))
        for own, encoder, spelt in pending:  # Only now, when every input has been checked.
            vectors[own, : encoder.space.width] = embed_sequences(encoder, spelt, self._settings.cache)
        return EntityFeatures(tuple(spaces), kinds, vectors)


def find_features(
    ids: np.ndarray,
    sequences: Sequence[Source | Sequences],
    features: Sequence[Source | Vectors],
    settings: EmbedSettings,
    spaces: tuple[Space, ...] | None = None,
    opened: dict[Molecule, Encoder] | None = None,
) -> tuple[EntityFeatures, np.ndarray]:
    """The features of the ids that were found, in order, and who those are (bool [ids]).

    With a model's `spaces`, sequences go through the model's own encoders and other vectors are refused. `opened` keeps
    those encoders from one call to the next.
    """
    inputs = _Inputs(sequences, features, settings, spaces, opened=opened)
    matches = inputs.catalog.match(list(ids))
    if matches.ambiguity:
        raise InputError(matches.ambiguity)
    return inputs.features(matches, matches.found), matches.found


def find_proteins(
    ids: np.ndarray,
    sequences: Sequence[Source | Sequences],
    settings: EmbedSettings,
    spaces: tuple[Space, ...],
    wanted: Wanted,
) -> tuple[EntityFeatures, np.ndarray]:
    """`find_features` for a fitted model that reads residues. It has no use for vectors, so they are left zero."""
    proteins = Proteins(_read(sequences, settings), wanted, settings)
    matches = proteins.catalog.match(list(ids))
    if matches.ambiguity:
        raise InputError(matches.ambiguity)
    count = int(matches.found.sum())
    vectors = np.zeros((count, max(space.width for space in spaces)), np.float32)
    residues, coordinates = proteins.of(list(ids[matches.found]))
    return EntityFeatures(spaces, np.zeros(count, np.int8), vectors, residues, coordinates), matches.found


def _without_empty_layers(network: Network) -> Network:
    """A layer with no pair left can be neither learnt nor evaluated."""
    filled = np.asarray(network.rows.labels.any(axis=0))
    if not network.layers or filled.all():
        return network
    log.warning("No pair with sequences is left in %s: left out as layers.", some(compress(network.layers, ~filled)))
    rows = Rows(network.rows.pairs, network.rows.labels[:, filled])
    return replace(network, layers=tuple(compress(network.layers, filled)), rows=rows)


def _record_ids(catalog: Catalog, matches: Matches, ids: np.ndarray, kept: np.ndarray) -> dict[str, str]:
    """See `EntityFeatures`. A record that serves several entities names none of them."""
    places = zip(matches.files[kept].tolist(), matches.rows[kept].tolist(), strict=True)
    records, own = [catalog.files[file].ids[row] for file, row in places], set(ids[kept])
    uses = Counter(records)
    return {each: name for each, name in zip(records, ids[kept], strict=True) if uses[each] == 1 and each not in own}


def network_features(
    network: Network,
    sequences: Sequence[Source],
    features: Sequence[Source],
    settings: EmbedSettings,
    wanted: Wanted = _VECTORS,
) -> tuple[Network, EntityFeatures, list[str]]:
    """The network between entities that have a sequence, their features, and the ids of those that have none."""
    inputs = _Inputs(sequences, features, settings, None, wanted)
    matches = inputs.catalog.match(list(network.entities))
    found, missing = matches.found, network.entities[~matches.found].tolist()
    usable = network.rows[found[network.rows.pairs].all(axis=1)]
    # An entity that loses all its partners goes too: it would only ever be drawn as an easy negative.
    paired = usable.touches(len(found))
    check_missing(inputs.catalog, matches, network.entities, paired, bool(usable.interacts.any()), settings)
    # Before the vectors, which may take hours to embed.
    residues, coordinates = inputs.proteins.of(list(network.entities[paired])) if inputs.proteins else (None, None)
    vectors = replace(
        inputs.features(matches, paired),
        residues=residues,
        coordinates=coordinates,
        record_ids=_record_ids(inputs.catalog, matches, network.entities, paired),
    )
    network = _without_empty_layers(network.keep(paired, "an end has no sequence"))
    if not network.kinds.any():
        network = replace(network, kinds=vectors.kinds)
    elif (network.kinds != vectors.kinds).all():  # The same two kinds, numbered the other way round.
        vectors = replace(vectors, spaces=vectors.spaces[::-1], kinds=network.kinds)
    return network, vectors, missing
