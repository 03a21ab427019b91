"""The surrogate: tells from a fan whether, and how, its source and target interact."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ppiscale.models.dropout import dropout
from ppiscale.models.experts import Experts, pair_features
from ppiscale.models.l3.network import Fan, FanNetwork, Gates
from ppiscale.settings.l3 import HeadSettings


class Surrogate(nn.Module):
    def __init__(self, inputs: int, outputs: int, directed: bool, dropout: float, settings: HeadSettings) -> None:
        super().__init__()
        self.settings, self.directed, self.dropout = settings, directed, dropout
        self.network = FanNetwork(settings.network, inputs, settings.width, settings.layers)
        blocks = 1 if settings.readout == "sum" else 5 + directed
        self.classify = Experts(blocks * settings.width, settings.width, outputs, count=1)

    def forward(self, fan: Fan, gates: Tensor) -> Tensor:
        """Logits [..., outputs], from nodes that `network.first` has mapped and the paths' gates [..., slots]."""
        fan = self.network(fan, Gates.of(gates))
        if self.settings.readout == "sum":
            summary = self.network.last(fan.source + fan.spokes + fan.hub + fan.target)
        else:
            source, spokes, hub, target = torch.broadcast_tensors(*fan.map(self.network.last))
            summary = torch.cat([pair_features(source, target, self.directed), spokes, hub], dim=-1)
        noisy = dropout(summary.flatten(0, -2), self.settings.head_dropout, self.training)
        return self.classify(noisy).unflatten(0, summary.shape[:-2])

    def recognize(self, vectors: Tensor, nodes: Tensor) -> Tensor:
        """Logits [patterns, outputs] of real patterns: `Drawn.nodes`, which are rows of `vectors`."""

        def mapped(entities: Tensor) -> Tensor:
            return self.network.first(dropout(F.embedding(entities, vectors), self.dropout, self.training))

        inner, position = nodes[:, 2:].clamp(min=0).unique(return_inverse=True)  # patterns share many of these
        hub, spokes = F.embedding(position, mapped(inner)).tensor_split([1], dim=1)
        source, target = mapped(nodes[:, :2]).chunk(2, dim=1)
        return self(Fan(source, spokes, hub, target), (nodes[:, 3:] >= 0).to(source.dtype))
