"""The teacher: from sequences and a message graph to a latent vector for each entity."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ppiscale.models.cazi.graph import MessageGraph
from ppiscale.models.cazi.layers import Discriminator, GraphConvolution, GraphTransformer, LayerAttention, NodeAttention
from ppiscale.models.dropout import dropout
from ppiscale.settings.cazi import CaziSettings


class Encoded(NamedTuple):
    latent: Tensor  # [entities, latent]
    attention: Tensor  # [nodes]: an entity's weight on each of its layers
    contrastive_loss: Tensor  # the weighted discriminator and consensus losses; 0 outside training


def cosine_gap(one: Tensor, other: Tensor, common: Tensor) -> Tensor:
    """[rows]: `one`'s cosine to `common` less `other`'s. It divides sums, where `F.cosine_similarity` divides rows."""
    one, other, common = one.float(), other.float(), common.float()
    lengths = [(each * each).sum(1).clamp_min(1e-16).sqrt() for each in (one, other, common)]
    return ((one * common).sum(1) / lengths[0] - (other * common).sum(1) / lengths[1]) / lengths[2]


class Teacher(nn.Module):
    def __init__(self, cazi: CaziSettings, layers: int, code_width: int, profile_width: int) -> None:
        super().__init__()
        self.cazi, width = cazi, cazi.width
        self.read_entity = nn.Linear(code_width + profile_width, width)
        self.read_tokens = nn.Linear(cazi.token_width, width, bias=False) if cazi.tokenizer else None
        self.encoder: Any = GraphConvolution(layers, width)
        self.layer_attention = LayerAttention(layers, width)
        if cazi.enhancement:
            self.encoder = GraphTransformer(layers, width, cazi.head_width, cazi.heads, cazi.depth)
            self.node_attention = NodeAttention(layers, width)
            self.consensus = nn.Linear(width, width)
            if cazi.discriminator_weight:
                self.discriminator = Discriminator(layers, width)
        else:
            self.layer_attention.requires_grad_(False)  # a plain mean over layers
        self.to_latent = nn.Linear(2 * width, cazi.latent)

    def forward(self, codes: Tensor, graph: MessageGraph) -> Encoded:
        """`codes`: [entities, code width], from the sequences."""
        cazi = self.cazi
        own = self.read_entity(torch.cat([dropout(codes, cazi.dropout, self.training), graph.around.profile], dim=1))
        inputs = own.index_select(0, graph.entity)  # [nodes, width]
        if self.read_tokens is not None:
            inputs = inputs + self.read_tokens(graph.tokens)
        contrasts = self.training and cazi.enhancement and (cazi.discriminator_weight or cazi.consensus_weight)
        if contrasts:
            # Dealing a layer's inputs to random nodes is the same as rewiring its edges at random.
            dealt = (graph.layer + torch.rand(len(inputs), device=inputs.device, dtype=torch.float64)).argsort()
            nodes, corrupted = self.encoder.in_step([inputs, inputs.index_select(0, dealt)], graph)
        else:
            nodes = self.encoder(inputs, graph)
        if cazi.enhancement:
            nodes = self.node_attention(nodes, graph)
        pooled, attention = self.layer_attention(nodes, graph)  # [entities, width]
        consensus = pooled + self.consensus(pooled) if cazi.enhancement else pooled

        loss = torch.zeros((), device=codes.device)
        if contrasts:
            if cazi.discriminator_weight:
                loss = loss + cazi.discriminator_weight * self.discriminator(nodes, corrupted, graph)
            negative, _ = self.layer_attention(torch.empty_like(corrupted).index_copy(0, dealt, corrupted), graph)
            apart = 1 + cosine_gap(negative, pooled, consensus)
            loss = loss + cazi.consensus_weight * apart.mean()
        return Encoded(self.to_latent(torch.cat([consensus, F.silu(own)], dim=1)), attention, loss)
