"""Backbones that read a protein residue by residue. Between layers, a batch is [proteins, channels, positions]."""

from itertools import pairwise
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ppiscale.models.backbones.protocol import Entities, Sizes
from ppiscale.models.backbones.residues import TOKENS
from ppiscale.models.backbones.standardized import Standardized
from ppiscale.settings.backbone import Recipe


class FirstConvolution(nn.Module):
    """A convolution of width 3 on one-hot residues, looked up in a table of all triples."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(3, TOKENS, channels) / 3**0.5)

    def forward(self, residues: Tensor) -> Tensor:
        first, second, third = self.weight * (torch.arange(TOKENS, device=residues.device) > 0)[:, None]
        table = (first[:, None, None] + second[:, None] + third).flatten(0, 2)
        padded = F.pad(residues.int(), (1, 1))
        return F.embedding((padded[:, :-2] * TOKENS + padded[:, 1:-1]) * TOKENS + padded[:, 2:], table).mT


class SequenceBackbone(Standardized):
    reads = "residues"
    defaults: ClassVar[Recipe] = Recipe(dropout=0, batch=128, weight_decay=0.01)


class DppiLike(SequenceBackbone):
    """After Hashemifar et al. 2018: convolutions with average pooling, then a projection that is never trained."""

    def __init__(self, recipe: Recipe, sizes: Sizes) -> None:
        super().__init__(recipe, sizes, recipe.width)
        channels = self.width // 4, self.width // 2, self.width
        self.first = FirstConvolution(channels[0])
        self.others = nn.ModuleList(nn.Conv1d(*each, 5, padding=2) for each in pairwise(channels))
        self.norms = nn.ModuleList(nn.GroupNorm(1, each) for each in channels[1:])
        self.projection = nn.Linear(self.width, self.width).requires_grad_(False)

    def forward(self, entities: Entities) -> Tensor:
        hidden = self.first(entities.residues).relu()
        for convolution, norm in zip(self.others, self.norms, strict=True):
            hidden = norm(convolution(F.avg_pool1d(hidden, 4))).relu()
        return self.projection(hidden.mean(2))


class DnnPpi(SequenceBackbone):
    """Li et al. 2018: an embedding, three convolutions with max pooling, and the last state of an LSTM."""

    def __init__(self, recipe: Recipe, sizes: Sizes) -> None:
        super().__init__(recipe, sizes, recipe.width)
        self.embedding = nn.Embedding(TOKENS, 16, padding_idx=0)
        self.convolutions = nn.ModuleList(
            nn.Conv1d(inputs, 10, kernel, padding=kernel // 2) for inputs, kernel in ((16, 10), (10, 8), (10, 5))
        )
        self.lstm = nn.LSTM(10, self.width, batch_first=True)

    def forward(self, entities: Entities) -> Tensor:
        residues = entities.residues
        padding_first = residues.gather(1, (residues > 0).argsort(dim=1, stable=True))
        hidden = self.embedding(padding_first.int()).mT
        for convolution in self.convolutions:
            hidden = F.max_pool1d(convolution(hidden), 2).relu()
        return self.lstm(hidden.mT)[1][0][0]


class Pipr(SequenceBackbone):
    """Chen et al. 2019: five units of convolution, max pooling and a bidirectional GRU with a shortcut."""

    def __init__(self, recipe: Recipe, sizes: Sizes) -> None:
        super().__init__(recipe, sizes, recipe.width)
        hidden = self.width // 4
        self.first = FirstConvolution(hidden)
        self.grus = nn.ModuleList(nn.GRU(hidden, hidden, batch_first=True, bidirectional=True) for _ in range(5))
        self.others = nn.ModuleList(nn.Conv1d(3 * hidden, each, 3, padding=1) for each in [hidden] * 4 + [self.width])

    def forward(self, entities: Entities) -> Tensor:
        hidden = self.first(entities.residues)
        for gru, convolution in zip(self.grus, self.others, strict=True):
            pooled = F.max_pool1d(hidden, 3, ceil_mode=True)
            hidden = convolution(torch.cat([gru(pooled.mT)[0].mT, pooled], dim=1))
        return hidden.mean(2)
