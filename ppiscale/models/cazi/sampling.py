"""The teacher's stage on shards: a step reads a sampled neighbourhood of its pairs, in a graph that lacks them."""

import time
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from ppiscale.data.graph import WHOLE
from ppiscale.data.network import Rows
from ppiscale.errors import InputError, LoneError
from ppiscale.features.degrees import profile_of
from ppiscale.features.tokenizer import SupraGraph
from ppiscale.models.cazi.graph import MessageGraph, partner_sums, path_weights, role_graph
from ppiscale.models.cazi.head import Shape
from ppiscale.models.cazi.memory import Load
from ppiscale.models.cazi.model import for_task
from ppiscale.models.cazi.objectives import LEAST_VALIDATION, TeacherObjective
from ppiscale.models.cazi.surroundings import Surroundings
from ppiscale.models.examples import Labelled
from ppiscale.models.objective import Data
from ppiscale.settings.cazi import CaziSettings
from ppiscale.shards.prefetch import Prefetcher
from ppiscale.shards.store import Store

VALIDATION_PAIRS, AHEAD = 4096, 2


class Batch(Data):
    """A sampled graph, whose first entities are the seeds. Only they have partners and positions."""

    codes: Tensor  # [entities, code width]
    seeds: Tensor  # int64: their positions, shaped as they were given
    graph: MessageGraph
    scored: Labelled


@dataclass(frozen=True)
class Sampler:
    store: Store
    cazi: CaziSettings
    shape: Shape
    seed: int
    share: slice  # this worker's, of a step's pairs

    def blocks(self, entities: np.ndarray) -> list[np.ndarray]:
        """Each has as many as this worker's share of a step has ends, and so needs no more memory."""
        return np.array_split(entities, -(-len(entities) // max(4 * self.cazi.batch_edges // self.share.step, 1)))

    def of_pairs(self, rows: Rows, graph: int, draw: int) -> Batch:
        rows = for_task(rows[self.share] if len(rows) >= self.share.step else rows, self.shape.task)
        batch = self.around(rows.pairs, graph, draw)
        batch.scored = Labelled.of(Rows(batch.seeds.numpy(), rows.labels), self.shape.task)
        return batch

    def around(self, seeds: np.ndarray, graph: int, draw: int = 0) -> Batch:
        cazi, shape, store = self.cazi, self.shape, self.store
        fanouts = [each for each in (cazi.fanout, cazi.second_fanout) if each]
        try:
            entities, seeds, edges = store.neighbourhood(seeds, graph, fanouts, (self.seed, draw))
            codes, places = store.codes(entities), store.places(entities, graph)
        except InputError as error:
            raise LoneError(str(error)) from None
        edges, first, rank = for_task(edges, shape.task), int(seeds.max()) + 1, None if cazi.paths else 0
        degrees = places.degrees[..., [0, 0]] if shape.task == "link" else places.degrees

        # The mean code of the sampled partners stands for that of all.
        roles = role_graph(edges, len(entities), shape.directed)
        nodes = (np.arange(shape.roles)[:, None] * len(entities) + np.arange(first)).ravel()
        degree = degrees[:first, :, 0].T.ravel()
        partners = partner_sums(roles, codes, nodes)
        partners *= (degree / (degree + 1) / roles.degree[nodes].clip(1))[:, None]
        around = Surroundings(
            connected=degrees[:, :, 0].sum(axis=1) > 0,
            profile=profile_of(degrees)[:, : None if cazi.degrees else 0],
            partners=partners.reshape(shape.roles, first, -1),
            positions=places.positions[:first, :, :rank].swapaxes(0, 1).copy(),
            path_weights=path_weights(*(each[:rank] for each in store.shards.spectrum(graph))),
        )
        supra = SupraGraph.of(edges, len(entities), shape.directed)
        batch = Batch(codes=codes, seeds=seeds.astype(np.int64))
        batch.graph = MessageGraph(supra, places.tokens[supra.entity], around, shape.layers)
        return batch


class Batches:
    """One worker's share of the validation pairs, and of each step's, which is made while earlier steps train."""

    def __init__(self, sampler: Sampler) -> None:
        self._sampler, shards = sampler, sampler.store.shards
        self._folds, graph = shards.about.folds, WHOLE
        val = shards.sample("val", 2 * VALIDATION_PAIRS)
        val = val[shards.connected[val.pairs].all(axis=1)]
        if len(val) < LEAST_VALIDATION:  # as in a zero-shot split
            if self._folds == 1:
                raise InputError("Too few validation pairs have both ends in training. Make shards with more folds.")
            self._folds = graph = self._folds - 1
            val = shards.training_pairs(graph, VALIDATION_PAIRS // 2, sampler.seed, 0)
        order = np.random.default_rng(sampler.seed).permutation(len(val))[:VALIDATION_PAIRS]
        parts = np.array_split(order, -(-len(order) // (2 * sampler.cazi.batch_edges)))
        self.validation = [sampler.of_pairs(val[part], graph, 0) for part in parts]
        self._prefetcher, self._asked = Prefetcher(self._make, AHEAD), list[float]()

    def __deepcopy__(self, _: Any) -> Self:
        return self

    def __call__(self, step: int) -> Batch:
        batch = self._prefetcher(step)
        if not self._asked:  # nothing can be ready for the first step
            self._prefetcher.waited = 0
        self._asked[1:] = [time.perf_counter()]  # so it holds the first time and the latest
        return batch

    def load(self) -> Load:
        graph, pairs = (batch := self._make(0)).graph, len(batch.seeds)
        sizes = graph.entities, len(graph.entity), len(graph.within.rows), len(graph.across.rows), pairs
        return Load(*sizes, graphs=len(self.validation) + AHEAD + 2)

    def close(self) -> float | None:
        """The share of the time from the first step to the last that went to waiting, if there were steps."""
        self._prefetcher.close()
        self.validation.clear()
        return self._prefetcher.waited / (self._asked[1] - self._asked[0]) if len(self._asked) > 1 else None

    def _make(self, step: int) -> Batch:
        sampler, fold = self._sampler, step % self._folds
        rows = sampler.store.shards.training_pairs(fold, sampler.cazi.batch_edges, sampler.seed, step)
        if not len(rows):  # a small network's fold may be empty
            return self._make(step + 1)
        return sampler.of_pairs(rows, fold, step)


class SampledTeaching(TeacherObjective):
    here: Tensor  # empty: tells where the engine has put this module, whose weights ZeRO may have moved away

    def __init__(self, cazi: CaziSettings, shape: Shape, batches: Batches) -> None:
        super().__init__(cazi, shape, here=np.empty(0))
        self.batches = batches

    def loss(self, step: int, share: slice) -> Tensor:
        return self._on(self.batches(step))

    def validation_loss(self) -> Tensor:
        return torch.stack([self._on(batch) for batch in self.batches.validation]).mean()

    def _on(self, batch: Batch) -> Tensor:
        batch.to(self.here.device)
        return self._loss(batch.codes, batch.graph, batch.scored)
