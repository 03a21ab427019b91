"""Features and edges as the tensors that a backbone reads."""

import numpy as np
import torch
from torch import Tensor

from ppiscale.data.folds import folds
from ppiscale.data.graph import Graph
from ppiscale.models.backbones.protocol import Backbone, Entities, Messages
from ppiscale.models.objective import Data
from ppiscale.models.protocol import TrainingView

RESIDUES_AT_ONCE = 1 << 16


class EntityTable(Data):
    """Has the fields of `Entities`."""

    codes: Tensor
    residues: Tensor

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, chosen: Tensor | slice) -> Entities:
        return Entities(*(getattr(self, name)[chosen] for name in Entities._fields))

    @torch.no_grad()
    def described_by(self, backbone: Backbone) -> Tensor:
        """`forward` of all entities, a few long sequences at a time."""
        step = max(1, RESIDUES_AT_ONCE // self.residues.shape[1] if self.residues.shape[1] else len(self))
        return torch.cat([backbone(self[start : start + step]) for start in range(0, len(self), step)])


class FoldedGraph(Data):
    """The training edges and the context, from which one fold of the pairs can be hidden."""

    edges: Tensor
    edge_fold: Tensor
    layered: Tensor
    layered_fold: Tensor
    layer: Tensor
    relation: Tensor

    def __init__(self, view: TrainingView, fold_count: int) -> None:
        known = view.train.edges
        labels = known.interacts[:, None] if view.task == "link" else known.labels
        row, layer = np.nonzero(labels)
        pairs = np.concatenate([known.pairs[row], view.context]).astype(np.int64)
        layer = np.concatenate([layer, np.full(len(view.context), labels.shape[1])])
        self.layers = labels.shape[1] + bool(len(view.context))
        edges, layered = Graph.of(view.topology, view.entities).pairs, np.concatenate([pairs, pairs[:, ::-1]])
        super().__init__(
            edges=edges[:, ::-1].T.copy(),
            edge_fold=folds(edges, fold_count, view.seed),
            layered=layered.T.copy(),
            layered_fold=folds(layered, fold_count, view.seed),
            layer=np.tile(layer, 2),
            relation=np.concatenate([layer, layer + self.layers * view.directed]),
        )

    def without(self, fold: int) -> Messages:
        kept = self.layered_fold != fold
        return Messages(
            self.edges[:, self.edge_fold != fold], self.layered[:, kept], self.layer[kept], self.relation[kept]
        )


def no_edges() -> Messages:
    none = torch.empty((2, 0), dtype=torch.int64)
    return Messages(none, none, none[0], none[0])
