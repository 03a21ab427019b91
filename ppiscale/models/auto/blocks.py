"""A screen's first stage: the same log-odds as `Scorer`, for every source with every target, as matrix products."""

from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional as F

from ppiscale.models.auto.combiner import Combiner
from ppiscale.models.auto.evidence import MIRRORED_DOTS
from ppiscale.models.auto.loops import FAINT
from ppiscale.models.auto.scorer import Scorer
from ppiscale.models.odds import both_log_odds
from ppiscale.models.weights import part_of

TILES = {"cpu": (128, 2048, 128), "cuda": (2048, 4096, 1024)}  # sources; targets; targets that a combiner takes at once
SPREADS_KEPT = 6

Bags = tuple[Tensor, Tensor, Tensor]  # a sparse matrix's columns, row starts and values
Feature = tuple[Tensor, np.ndarray]  # [features, targets, sources], and each one's column: int [orders, features]


class Blocks:
    """Within a tile, all sources were seen or none was, and so with the targets. What is zero for them is skipped."""

    def __init__(self, scorer: Scorer, output: int, device: torch.device) -> None:
        evidence, self._device = scorer.evidence, device
        self._evidence, self._layer = evidence, output - ("link" in scorer.combiners)
        self._combiners = {
            stage: Combiner(**{name: self._tensor(array) for name, array in vars(combiner).items()})
            for stage, combiner in scorer.combiners.items()
            if stage == "link" or self._layer >= 0
        }
        self._sides = [(self._tensor(left), self._tensor(right)) for left, right in evidence.sides]
        self._used = np.array([[side.any(axis=1) for side in sides] for sides in evidence.sides])  # [dots, 2, entities]
        self._ends = [self._tensor(evidence.tables["summary"])]  # and, for a layer, each entity's profile in it
        self._steps_used = np.diff(evidence.steps.indptr).reshape(len(evidence), -1) > 0

        rows, channels = part_of(evidence.shared, "rows"), [*range(evidence.channels)]
        channels += [evidence.channels + self._layer] * (self._layer >= 0)
        shape = (evidence.steps.shape[1],) * 2
        self._rows = [
            self._bags(sparse.csr_array((rows["weights"][:, each], rows["ends"], rows["starts"]), shape).T.tocsr())
            for each in channels
        ]
        self._spread = lru_cache(SPREADS_KEPT)(self._spread_from)
        if self._layer >= 0:
            self._ends.append(self._tensor(evidence.tables["layers"][:, self._layer]))
            if kernel := evidence.kernel:
                weights = sparse.csr_array((kernel.weights[:, self._layer], kernel.support.T), (len(kernel.ends),) * 2)
                regressed = evidence.similarity @ (weights if evidence.directed else weights + weights.T)
                self._kernel = self._tensor(regressed), self._tensor(evidence.similarity)

    def __call__(self, sources: Tensor, targets: Tensor) -> Tensor:
        log_odds = torch.empty(len(sources), len(targets), device=self._device)
        ends, sizes = (sources.cpu().numpy(), targets.cpu().numpy()), TILES[self._device.type]
        for rows, columns in product(*(self._tiles(end, size) for end, size in zip(ends, sizes, strict=False))):
            tile = self._tile(ends[0][rows], ends[1][columns])
            log_odds[self._tensor(rows)[:, None], self._tensor(columns)] = tile.T
        return log_odds

    def _tiles(self, entities: np.ndarray, size: int) -> list[np.ndarray]:
        seen = self._evidence.tables["seen"][entities]
        alike = np.flatnonzero(seen), np.flatnonzero(~seen)
        return [tile for some in alike if len(some) for tile in np.array_split(some, -(-len(some) // size))]

    def _tile(self, sources: np.ndarray, targets: np.ndarray) -> Tensor:
        """[targets, sources]"""
        shared, by_layer = self._features(sources, targets)
        logits = [
            self._combined(stage, [shared, by_layer] if stage == "layers" else [shared], sources, targets)
            for stage in self._combiners
        ]
        return logits[0] if len(logits) == 1 else both_log_odds(logits[0], logits[1], torch.logaddexp)

    def _features(self, sources: np.ndarray, targets: np.ndarray) -> tuple[list[Feature], list[Feature]]:
        """The pairs' own part of `Inputs.shared` and of `Inputs.by_layer`."""
        evidence, kinds, channels = self._evidence, self._evidence.kinds, self._evidence.channels
        (near, spreads), far = self._spread(sources.tobytes()), np.flatnonzero(self._steps_used[targets].any(axis=0))
        steps, size = self._bags(evidence.steps[(targets * kinds + far[:, None]).ravel()]), (len(targets), len(sources))
        walks = [_times(steps, each).view(len(far), size[0], len(near), size[1]).transpose(1, 2) for each in spreads]
        if len(far) and len(near) and far[0] == near[0] == 0:
            for walk, opened in zip(walks, [*evidence.open_walks[0, 0], 0], strict=False):
                walk[0, 0] *= float(opened)
        places = np.stack([far[:, None] * kinds + near, near * kinds + far[:, None]]).reshape(2, -1)

        shared = [
            (walk.div(FAINT).add_(1).log_().reshape(-1, *size), places * channels + channel)
            for channel, walk in enumerate(walks[:channels])
        ]
        u, v = self._tensor(sources), self._tensor(targets)
        for at, (left, right) in enumerate(self._sides):
            if self._used[at, 0, sources].any() and self._used[at, 1, targets].any():
                columns = kinds**2 * channels + np.array([[at], [MIRRORED_DOTS[at]]])
                shared.append(((right.index_select(0, v) @ left.index_select(0, u).T)[None], columns))
        if self._layer < 0:
            return shared, []
        leanings = (walks[-1] - walks[0] * float(evidence.shared["shares"][self._layer])) / (walks[0] + FAINT)
        by_layer = [(leanings.reshape(-1, *size), places)]
        if evidence.kernel:
            by_layer.append(((self._kernel[1][v] @ self._kernel[0][u].T)[None], np.full((2, 1), kinds**2)))
        return shared, by_layer

    def _combined(self, stage: str, features: list[list[Feature]], sources: np.ndarray, targets: np.ndarray) -> Tensor:
        """[targets, sources]: the mean over orders."""
        combiner, orders = self._combiners[stage], range(2 - self._evidence.directed)
        by_order = [self._first_layer(stage, features, sources, targets, order) for order in orders]
        matrix, first, second = (torch.cat(each, dim=1).T.contiguous() for each in zip(*by_order, strict=True))
        inputs, step = torch.cat([values for part in features for values, _ in part]), TILES[self._device.type][2]
        logits = []
        for some, own in zip(inputs.split(step, dim=1), second.split(step, dim=1), strict=True):
            hidden = (first[:, None] + own[..., None]).flatten(1)  # [orders * hidden, targets * sources]
            hidden.addmm_(matrix, some.flatten(1))
            logits.append(combiner.finish(hidden.unflatten(0, (len(orders), -1))))
        return torch.cat(logits, dim=1).mean(0).view(len(targets), len(sources))

    def _first_layer(
        self, stage: str, features: list[list[Feature]], sources: np.ndarray, targets: np.ndarray, order: int
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Its weights on the `features`, and each source's and each target's sums: [..., hidden] each.

        In `order` 1, the ends have changed places.
        """
        combiner, group = self._combiners[stage], int(self._evidence.group(*np.roll([sources[0], targets[0]], order)))
        sums: list[Any] = [combiner.bias[group, self._layer if stage == "layers" else 0], 0]
        weights = []
        for part, matrix, table in zip(features, (combiner.shared, combiner.by_layer), self._ends, strict=False):
            weights.append(matrix[group, np.hstack([columns[order] for _, columns in part])])
            readers = matrix[group, -2 * table.shape[1] :].chunk(2)  # the last rows read the source, then the target
            for end, entities in enumerate((sources, targets)):
                sums[end] = sums[end] + table[self._tensor(entities)] @ readers[end ^ order]
        return torch.cat(weights), sums[0], sums[1]

    def _spread_from(self, key: bytes) -> tuple[np.ndarray, list[Tensor]]:
        """The kinds of step that the sources have, and for each channel where they lead: [fitted, kinds * sources]."""
        sources, evidence = np.frombuffer(key, np.int64), self._evidence
        near = np.flatnonzero(self._steps_used[sources].any(axis=0))
        stepped = self._tensor(evidence.steps[(sources * evidence.kinds + near[:, None]).ravel()].T.toarray("C"))
        return near, [_times(rows, stepped) for rows in self._rows]

    def _bags(self, matrix: sparse.csr_array) -> Bags:
        columns, starts = (self._tensor(each.astype(np.int64)) for each in (matrix.indices, matrix.indptr[:-1]))
        return columns, starts, self._tensor(matrix.data)

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(np.require(array, requirements=["C", "W"])).to(self._device)


def _times(matrix: Bags, dense: Tensor) -> Tensor:
    """Several times faster than `torch.sparse.mm` on a CPU."""
    columns, starts, values = matrix
    if not dense.shape[1]:
        return dense.new_zeros(len(starts), 0)
    return F.embedding_bag(columns, dense, starts, mode="sum", per_sample_weights=values)
