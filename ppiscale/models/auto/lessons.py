"""Held-out rows as the combiners meet them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ppiscale.data.network import Rows
from ppiscale.models.auto.evidence import Evidence, Inputs
from ppiscale.models.auto.scorer import in_chunks
from ppiscale.settings.training import Task

MOST_CELLS = 150_000  # of a split, for the layers' combiner: edges times layers


@dataclass(frozen=True)
class Lessons:
    inputs: Inputs
    truth: np.ndarray  # bool [rows, outputs]
    weights: np.ndarray  # float32 [rows]

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        columns = zip(*((*part.inputs, part.truth, part.weights) for part in parts), strict=True)
        *inputs, truth, weights = map(np.concatenate, columns)
        return cls(Inputs(*inputs), truth, weights)


def lessons(evidence: Evidence, rows: Rows, weights: np.ndarray, task: Task) -> dict[str, Lessons]:
    """By stage: all rows for `link`, and the edges for `layers`. An undirected pair stands in both orders."""
    interacts, most = rows.interacts, MOST_CELLS // rows.labels.shape[1]
    layered = interacts & (interacts.cumsum() <= most)

    def of(at: np.ndarray) -> list[dict[str, Lessons]]:
        edges, parts = layered[at], []
        for inputs in evidence.inputs(rows.pairs[at]):
            no_layers = inputs._replace(by_layer=np.empty((len(at), 1, 0), np.float32))
            link = Lessons(no_layers, interacts[at, None], weights[at])
            layers = Lessons(Inputs(*(each[edges] for each in inputs)), rows.labels[at[edges]], weights[at[edges]])
            parts.append({"link": link, "layers": layers})
        return parts

    parts = [part for _, each in in_chunks(of, evidence, rows.pairs) for part in each] or of(np.arange(0))
    stages = {"link": ["link"], "type": ["layers"], "multiplex": ["link", "layers"]}[task]
    return {stage: Lessons.joined([part[stage] for part in parts]) for stage in stages}
