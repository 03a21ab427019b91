"""The real length-3 patterns that the surrogate learns from."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from ppiscale.data.graph import Graph
from ppiscale.errors import InputError
from ppiscale.models.objective import Data
from ppiscale.sharing import shareable

FANS_PER_PAIR = 4
PATH_DROPOUT = 0.2


class Drawn(NamedTuple):
    """A batch of patterns."""

    nodes: Tensor  # int64 [patterns, 3 + paths]: source, target, hub, spokes; negative where there is none
    truth: Tensor  # float32 [patterns, outputs]


class Patterns(Data):
    """For each labelled pair, its strongest fans: the paths source - spoke - hub - target that share a hub.

    A fan has the shape of the prompt graph, so the surrogate meets in pretraining what it later reads. A pair without
    paths stays in, as a fan with every path shut, which the gate can also produce.
    """

    pairs: Tensor  # int64 [pairs, 2]
    truth: Tensor  # float32 [pairs, outputs]
    fans: Tensor  # int32 [orders, pairs, fans, 1 + paths]: hub, then spokes
    counts: Tensor  # int64 [orders, pairs]: fans that are there

    def __init__(
        self, edges: ArrayLike, pairs: ArrayLike, truth: ArrayLike, directed: bool = False, paths: int = 4
    ) -> None:
        """`edges` (int [edges, 2]) are the known interactions, and must hold no test pair.

        `truth` is 0 or 1 for each of `pairs`: [pairs] or [pairs, outputs]. No path of a pair uses the pair's own edge.
        """
        pairs = np.asarray(pairs, np.int64)
        fans = _mined(np.asarray(edges, np.int64), np.stack([pairs] if directed else [pairs, pairs[:, ::-1]]), paths)
        counts = (fans[..., 0] >= 0).sum(axis=2)
        if not counts.any():
            raise InputError(
                f"None of the {len(pairs):,} training pairs is joined by a path of three other edges, so L3-PPI has no "
                "pattern to pretrain on: the network is too sparse, or made of stars or trees. Use --set "
                "l3.enabled=false for the ordinary head, or l3.pretrain=false for the prompts without pretraining."
            )
        super().__init__(
            pairs=pairs, truth=np.asarray(truth, np.float32).reshape(len(pairs), -1), fans=fans, counts=counts
        )

    def draw(self, rows: Tensor, blank: float = 0.8) -> Drawn:
        """A random fan of each of the pairs `rows`. The share `blank` lose all paths."""
        device = self.pairs.device
        order = torch.randint(len(self.fans), rows.shape, device=device)
        noise = torch.rand(len(rows), 1 + self.fans.shape[-1], device=device)
        fan = self.fans[order, rows, (noise[:, 0] * self.counts[order, rows]).long()]
        kept = (noise[:, 1:] >= PATH_DROPOUT).index_fill(1, order.new_zeros(1), True) & (noise[:, 1:2] >= blank)
        ends = torch.where(order[:, None] > 0, self.pairs[rows].flip(1), self.pairs[rows])
        return Drawn(torch.cat([ends, fan.where(kept, -1)], dim=1), self.truth[rows])


@shareable
def _mined(edges: np.ndarray, pairs: np.ndarray, paths: int) -> np.ndarray:
    from ppiscale.features.fans import strongest_fans  # Numba is slow to import, and scoring does not need it

    graph = Graph.of(edges[edges[:, 0] != edges[:, 1]], max(edges.max(initial=0), pairs.max(initial=0)) + 1)
    hubs, spokes, _ = strongest_fans(graph, pairs.reshape(-1, 2), FANS_PER_PAIR, paths)
    return np.dstack([hubs, spokes]).reshape(*pairs.shape[:2], FANS_PER_PAIR, 1 + paths)
