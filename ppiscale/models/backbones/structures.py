"""Backbones that read a protein's graph of residues."""

from dataclasses import replace
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric.nn import GCNConv, SAGPooling, global_mean_pool

from ppiscale.models.backbones.gin import GinBackbone
from ppiscale.models.backbones.lesson import Lesson
from ppiscale.models.backbones.pretraining import SelfSupervised
from ppiscale.models.backbones.protocol import Backbone, Entities, Sizes
from ppiscale.models.backbones.residue_graph import IN_CONTACT, RelationalLayer, ResidueGraph
from ppiscale.models.backbones.residues import TOKENS
from ppiscale.models.backbones.standardized import Standardized
from ppiscale.models.examples import shared_mean
from ppiscale.models.protocol import Trainer
from ppiscale.settings.backbone import Recipe

PROTEINS_PER_STEP = 32  # or pairs of them, in the stage that trains a residue encoder alone
CODEBOOK, COMMITMENT, MASKED = 64, 0.25, 0.15


class GearNetLike(Standardized):
    """After Zhang et al. 2023: relational convolutions over the chain and over space, with all layers read out."""

    reads = "structures"
    defaults = Recipe(dropout=0, batch=PROTEINS_PER_STEP, weight_decay=0.01)

    def __init__(self, recipe: Recipe, sizes: Sizes) -> None:
        hidden = recipe.width // 2
        super().__init__(recipe, sizes, 2 * hidden)
        self.width = 2 * hidden
        self.first, self.second = RelationalLayer(TOKENS, hidden), RelationalLayer(hidden, hidden)

    def forward(self, entities: Entities) -> Tensor:
        graph = ResidueGraph.of(entities)
        first = self.first(graph.letters, graph)
        return graph.mean(torch.cat([first, first + self.second(first, graph)], dim=1))


class TwoViews(GinBackbone):
    """A residue encoder is trained and frozen; then a GIN on the interaction network reads its vectors."""

    reads = "structures"
    defaults: ClassVar[Recipe] = Recipe(pretraining_steps=200)

    def __init__(self, recipe: Recipe, sizes: Sizes, encoder: Backbone) -> None:
        super().__init__(recipe, sizes, encoder.width, depth=2)
        self.encoder = encoder

    def forward(self, entities: Entities) -> Tensor:
        return self.encoder(entities)

    def run_stages(self, lesson: Lesson, trainer: Trainer) -> nn.Module:
        recipe = replace(lesson.recipe, steps=lesson.recipe.pretraining_steps, batch=PROTEINS_PER_STEP, dropout=0)
        self.encoder.fit(replace(lesson, recipe=recipe, graph=None, stage="residue encoder"), trainer)
        self.encoder.requires_grad_(False)
        return super().run_stages(lesson, trainer)


class HighPpiLike(TwoViews):
    """After Gao et al. 2023."""

    def __init__(self, recipe: Recipe, sizes: Sizes) -> None:
        super().__init__(recipe, sizes, _ContactGcn(recipe, sizes))


class MapePpiLike(TwoViews):
    """After Wu et al. 2024."""

    def __init__(self, recipe: Recipe, sizes: Sizes) -> None:
        super().__init__(recipe, sizes, _Microenvironments(recipe, sizes))


class _ContactGcn(Standardized):
    """Graph convolutions on the contact map, and the mean of the residues that self-attention pooling keeps."""

    reads = "structures"

    def __init__(self, recipe: Recipe, sizes: Sizes) -> None:
        super().__init__(recipe, sizes, width := recipe.width // 2)
        self.width = width
        self.convolutions = nn.ModuleList([GCNConv(TOKENS, width), GCNConv(width, width)])
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in self.convolutions)
        self.pooling = SAGPooling(width, ratio=0.5)

    def forward(self, entities: Entities) -> Tensor:
        graph = ResidueGraph.of(entities)
        values, contacts = graph.letters, graph.edges[:, graph.relation == IN_CONTACT]
        for convolution, norm in zip(self.convolutions, self.norms, strict=True):
            values = norm(convolution(values, contacts).relu())
        values, _, _, protein, *_ = self.pooling(values, contacts, batch=graph.protein)
        return global_mean_pool(values, protein)


class _Microenvironments(Backbone):
    """Each residue's surroundings as a vector, beside the nearest word of a learned codebook."""

    reads = "structures"

    def __init__(self, recipe: Recipe, sizes: Sizes) -> None:
        super().__init__(recipe, sizes)
        self.hidden = hidden = recipe.width // 2
        self.width = 2 * hidden
        self.first, self.second = RelationalLayer(TOKENS, hidden), RelationalLayer(hidden, hidden)
        self.codebook = nn.Embedding(CODEBOOK, hidden)

    def quantize(self, graph: ResidueGraph) -> tuple[Tensor, Tensor, Tensor]:
        """Unit vectors [residues, hidden], their words [residues, hidden], and the words' numbers."""
        vectors = F.normalize(self.second(self.first(graph.letters, graph), graph))
        words = F.normalize(self.codebook(torch.arange(CODEBOOK, device=vectors.device)))
        nearest = (vectors @ words.T).argmax(1)
        return vectors, F.embedding(nearest, words), nearest

    def forward(self, entities: Entities) -> Tensor:
        graph = ResidueGraph.of(entities)
        return graph.mean(torch.cat(self.quantize(graph)[:2], dim=1))

    def fit(self, lesson: Lesson, trainer: Trainer) -> nn.Module:
        trainer(lesson.stage, modelling := _MaskedCodebook(lesson, self))
        return modelling.cpu().decoder


class _MaskedCodebook(SelfSupervised):
    """Residues are rebuilt from their words; and again with some words of the codebook blanked out."""

    proteins: Tensor  # those with training edges

    def __init__(self, lesson: Lesson, encoder: _Microenvironments) -> None:
        super().__init__(proteins=np.flatnonzero(lesson.view.connected))
        self.schedule = lesson.schedule(lesson.recipe.steps)
        self.entities, self.encoder = lesson.entities, encoder
        self.decoder, self.letters = RelationalLayer(encoder.hidden, encoder.hidden), nn.Linear(encoder.hidden, TOKENS)

    def loss(self, step: int, share: slice) -> Tensor:
        chosen = self.proteins[torch.randint(len(self.proteins), (PROTEINS_PER_STEP,))]
        masked_words = (torch.rand(CODEBOOK) < MASKED).to(chosen.device)
        graph = ResidueGraph.of(self.entities[chosen[share]])
        vectors, words, nearest = self.encoder.quantize(graph)
        apart = (words - vectors.detach()).square().sum(1) + COMMITMENT * (vectors - words.detach()).square().sum(1)
        words, masked = vectors + (words - vectors).detach(), masked_words[nearest]  # a straight-through gradient
        whole, blanked = (
            F.cross_entropy(self.letters(self.decoder(each, graph)).float(), graph.letters, reduction="none")
            for each in (words, words * ~masked[:, None])
        )
        losses = graph.mean((apart + whole + blanked * masked / MASKED)[:, None])
        return shared_mean(losses, PROTEINS_PER_STEP, share)
