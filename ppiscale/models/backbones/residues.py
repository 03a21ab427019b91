"""Residues and their places in space as arrays of one length."""

import logging

import numpy as np

from ppiscale.errors import InputError
from ppiscale.features.entities import EntityFeatures, Reads

log = logging.getLogger(__name__)

AMINO_ACIDS = "ACDEFGHIKLMNPQRSTVWY"
TOKENS = len(AMINO_ACIDS) + 2  # with 0 for padding, and the last for any other letter
NEIGHBOURS = 12

_TOKEN_OF = np.full(256, TOKENS - 1, np.uint8)
_TOKEN_OF[list(AMINO_ACIDS.encode())] = np.arange(1, TOKENS - 1)


def residue_arrays(features: EntityFeatures, reads: Reads, most: int) -> dict[str, np.ndarray]:
    """The fields of `Entities` but the codes, for each protein's first `most` residues."""
    length, placed = most * (reads != "vectors"), most * (reads == "structures")
    residues = np.zeros((len(features), length), np.uint8)
    coordinates = np.full((len(features), placed, 3), np.nan, np.float32)
    neighbours = np.full((len(features), placed, NEIGHBOURS), -1, np.int16)
    if length:
        if features.residues is None or not all(features.residues):
            raise InputError("This model reads the residues of proteins. Give every entity's with --sequences.")
        for row, text in zip(residues, features.residues, strict=True):
            row[: len(text)] = _TOKEN_OF[np.frombuffer(text[:most].encode(), np.uint8)]
        if longer := sum(len(text) > most for text in features.residues):
            log.warning("%d proteins are read only as far as residue %d (backbone.residues).", longer, most)
    if placed:
        if features.coordinates is None:
            raise InputError("This model reads the structures of proteins. Give their folder with --structures.")
        for entity, places in enumerate(features.coordinates):
            if places is not None:
                coordinates[entity, : len(places)] = places[:most]
                _find_neighbours(coordinates[entity], neighbours[entity])
    return {"residues": residues, "coordinates": coordinates, "neighbours": neighbours}


def _find_neighbours(places: np.ndarray, out: np.ndarray) -> None:
    from scipy.spatial import KDTree

    resolved = np.flatnonzero(np.isfinite(places[:, 0]))
    nearest = KDTree(places[resolved]).query(places[resolved], range(2, NEIGHBOURS + 2))[1]
    out[resolved] = np.append(resolved, -1)[nearest]  # the tree pads with its own size
