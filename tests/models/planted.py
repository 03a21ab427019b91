"""A network whose proteins bind only within their group, which shows in just one kind of input."""

from dataclasses import dataclass

import numpy as np

from ppiscale.data.network import Rows
from ppiscale.features.entities import EntityFeatures, Space
from ppiscale.models.protocol import TrainingView

MARKED, BLANK, HIDDEN, LENGTH = 40, 24, 16, 24
MOTIFS = "WH" * 6, "MC" * 6


def fold(length, hairpin):
    """Alpha carbons [length, 3] on a line, or on a line that turns back halfway so that its two halves touch."""
    step = np.arange(length)
    along = np.minimum(step, length - 1 - step) if hairpin else step
    places = np.stack([3.8 * along, 3.8 * hairpin * (2 * step >= length), 0 * step], axis=1)
    return (places + np.random.default_rng(0).normal(0, 0.3, places.shape).round(2)).astype(np.float32)  # no ties


def random_letters(rng, length, alphabet="ADEGIKLNSTV"):
    return "".join(rng.choice(list(alphabet), length))


def features_of(group, marked, reads, rng):
    """The group shows only in what a model `reads`: as a shifted vector, a motif anywhere, or a fold.

    Unmarked proteins are all alike, so that nothing but their partners tells them apart.
    """
    vectors, coordinates = np.zeros((len(group), 8), np.float32), np.empty(len(group), object)
    residues = np.full(len(group), "A" * LENGTH, object)
    for at in np.flatnonzero(marked):
        vectors[at] = rng.standard_normal(8) / 2
        if reads == "vectors":
            vectors[at, :4] += 2 * group[at] - 1
        elif reads == "residues":
            letters, start = random_letters(rng, LENGTH - 12, "AG"), rng.integers(LENGTH - 12)
            residues[at] = letters[:start] + MOTIFS[group[at]] + letters[start:]
        else:
            residues[at] = random_letters(rng, LENGTH // 2, "DE") + random_letters(rng, LENGTH // 2, "KR")
            coordinates[at] = fold(LENGTH, group[at]) @ np.linalg.qr(rng.standard_normal((3, 3)))[0]
    return EntityFeatures((Space("planted", 8),), np.zeros(len(group), np.int8), vectors, residues, coordinates)


@dataclass(frozen=True)
class Planted:
    view: TrainingView
    of_hidden: Rows  # pairs of marked proteins that training never met
    of_blank: Rows  # held-out pairs of unmarked proteins that have partners


def plant(reads, densities=(0.5, 0.5)):
    """`densities`: the share of each group's pairs that are edges. Negatives are across the groups."""
    rng, entities = np.random.default_rng(0), MARKED + BLANK + HIDDEN
    group, role = np.arange(entities) % 2, np.repeat(["marked", "blank", "hidden"], [MARKED, BLANK, HIDDEN])
    pairs = np.stack(np.triu_indices(entities, 1), axis=1).astype(np.int32)
    rows = Rows(pairs, (group[pairs[:, :1]] == group[pairs[:, 1:]]))
    rows = rows[rng.random(len(rows)) < np.where(rows.interacts, np.take(densities, group[pairs[:, 0]]), 0.4)]
    hidden, blank = role[rows.pairs] == "hidden", (role[rows.pairs] == "blank").all(axis=1)
    blank &= rng.random(len(rows)) < 0.5
    known = rows[~hidden.any(axis=1) & ~blank]
    val = rng.random(len(known)) < 0.15
    features = features_of(group, role != "blank", reads, rng)
    view = TrainingView(entities, False, "link", known[~val], known[val], features, seed=0)
    return Planted(view, rows[hidden.all(axis=1)], rows[blank])
