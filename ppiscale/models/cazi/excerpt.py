"""As much of a network in shards as one process can hold, for the student to learn from and for the evaluation."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Self

import numpy as np
import torch

from ppiscale.data.graph import WHOLE
from ppiscale.data.network import Rows
from ppiscale.data.spare import PER_EDGE
from ppiscale.models.cazi.fitting import describe
from ppiscale.models.cazi.objectives import Taught
from ppiscale.models.cazi.sampling import SampledTeaching, Sampler
from ppiscale.models.protocol import State, TrainingView
from ppiscale.shards.dataset import Shards
from ppiscale.shards.store import Store

# Pairs of a small network cost little, as they share their ends; those of a large one each bring two more entities.
SMALL_ENTITIES, ROWS_IF_SMALL, ROWS_IF_LARGE = 50_000, 250_000, 16_000
# The arrays of a fitted model that have a row for each entity, and along which axis.
ENTITY_AXES = {
    "accounts": 0,
    "attention": 0,
    "candidates": 0,
    "around.connected": 0,
    "around.profile": 0,
    "around.partners": 1,
    "around.positions": 1,
}


def most_rows(shards: Shards) -> int:
    """Of each part, the edges or the held-out pairs that an excerpt takes."""
    return ROWS_IF_SMALL if shards.about.entities <= SMALL_ENTITIES else ROWS_IF_LARGE


@dataclass(frozen=True, kw_only=True)
class Excerpt(TrainingView):
    """Its entities are numbered anew. `connected` is as in the whole network."""

    chosen: np.ndarray  # [entities], ascending: their numbers in the shards
    linked: np.ndarray  # bool [entities]
    fold: np.ndarray  # [training edges]

    @classmethod
    def of(cls, store: Store, seed: int, also: Sequence[int] | np.ndarray = ()) -> Self:
        """With the entities `also`, beside the ends of its pairs."""
        shards, about, most = store.shards, store.shards.about, most_rows(store.shards)

        def draw(step: int) -> list[Rows]:
            return [shards.training_pairs(fold, most // about.folds, seed, step) for fold in range(about.folds)]

        folds, val = draw(0), shards.sample("val", most)
        train = reduce(operator.add, folds)
        chosen = np.union1d((train + val).pairs, np.asarray(also, np.int32))
        spare = np.concatenate([rows.pairs[~rows.interacts] for step in range(PER_EDGE) for rows in draw(1 + step)])
        spare = np.searchsorted(chosen, spare[np.isin(spare, chosen).all(axis=1)])
        return cls(
            len(chosen), about.directed, about.task, _within(chosen, train), _within(chosen, val),
            store.features(chosen), seed, spare, chosen=chosen, linked=shards.connected[chosen],
            fold=np.repeat(np.arange(about.folds), [len(rows.edges) for rows in folds]),
        )  # fmt: skip

    @property
    def connected(self) -> np.ndarray:
        return self.linked

    def renumbered(self, rows: Rows) -> Rows:
        return _within(self.chosen, rows)

    def taught(self, teaching: SampledTeaching, sampler: Sampler) -> Taught:
        folds, described = np.unique(self.fold).tolist(), []
        for graph in (*folds, WHOLE):
            parts = [descriptions(teaching, sampler, block, graph) for block in sampler.blocks(self.chosen)]
            rows = {name: axis for name, axis in ENTITY_AXES.items() if name in parts[0]}
            described.append(parts[0] | {n: np.concatenate([each[n] for each in parts], at) for n, at in rows.items()})
        members = [torch.from_numpy(np.flatnonzero(self.fold == each)) for each in folds]
        return Taught(sampler.store.codes(self.chosen), described, members)


def descriptions(teaching: SampledTeaching, sampler: Sampler, entities: np.ndarray, graph: int) -> State:
    """What `describe` says of `entities`, from a sample of their neighbourhood."""
    batch = sampler.around(entities, graph).to(teaching.here.device)
    return restricted(describe(teaching.teacher, batch.codes, batch.graph), batch.seeds.cpu().numpy())


def restricted(state: State, entities: np.ndarray) -> State:
    return state | {name: state[name].take(entities, axis) for name, axis in ENTITY_AXES.items() if name in state}


def _within(chosen: np.ndarray, rows: Rows) -> Rows:
    return Rows(np.searchsorted(chosen, rows.pairs).astype(np.int32), rows.labels)
