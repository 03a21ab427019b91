"""A batch of proteins as one graph of residues."""

from typing import NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric.nn import RGCNConv, global_mean_pool

from ppiscale.models.backbones.protocol import Entities
from ppiscale.models.backbones.residues import TOKENS

CONTACT, NEAREST = 10.0, 5  # angstroms between alpha carbons; residues
RELATIONS = NEAR, IN_CONTACT, BEFORE, AFTER = range(4)


class ResidueGraph(NamedTuple):
    """It depends on distances alone, so not on how a structure is turned. An unresolved residue keeps its chain."""

    letters: Tensor  # float32 [residues, TOKENS], one-hot
    protein: Tensor  # int64 [residues]
    edges: Tensor  # int64 [2, edges]: sender, receiver
    relation: Tensor  # int64 [edges]

    @classmethod
    def of(cls, entities: Entities) -> Self:
        present = entities.residues > 0
        protein, position = present.nonzero().T
        places, neighbours = entities.coordinates[present], entities.neighbours[present].long()
        receiver, rank = (neighbours >= 0).nonzero().T
        sender = receiver + neighbours[receiver, rank] - position[receiver]
        in_space, later = torch.stack([sender, receiver]), position.nonzero()[:, 0]
        parts = [
            in_space[:, rank < NEAREST],
            in_space[:, (places[sender] - places[receiver]).norm(dim=1) < CONTACT],
            torch.stack([later - 1, later]),
            torch.stack([later, later - 1]),
        ]
        relation = torch.cat([torch.full_like(part[0], at) for at, part in zip(RELATIONS, parts, strict=True)])
        letters = F.one_hot(entities.residues[present].long(), TOKENS).float()
        return cls(letters, protein, torch.cat(parts, dim=1), relation)

    def mean(self, values: Tensor) -> Tensor:
        """[proteins, width] from [residues, width]"""
        return global_mean_pool(values, self.protein)


class RelationalLayer(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.convolution, self.norm = RGCNConv(inputs, outputs, len(RELATIONS)), nn.LayerNorm(outputs)

    def forward(self, values: Tensor, graph: ResidueGraph) -> Tensor:
        return self.norm(self.convolution(values, graph.edges, graph.relation).relu())
