"""Deep Graph Infomax and its multiplex heirs: tell a graph from the same graph with shuffled features."""

import torch
from torch import Tensor, nn
from torch_geometric.nn import GCNConv

from ppiscale.models.backbones.pretraining import Pretrained, contrast, shuffled
from ppiscale.models.backbones.protocol import Messages, Sizes
from ppiscale.settings.backbone import Recipe

CONSENSUS_WEIGHT, CONSENSUS_DECAY = 0.1, 0.1


class Dgi(Pretrained):
    """Velickovic et al. 2019."""

    def __init__(self, recipe: Recipe, sizes: Sizes) -> None:
        super().__init__(recipe, sizes)
        self.convolution, self.activation = GCNConv(sizes.code, self.width), nn.PReLU(self.width)

    def propagate(self, vectors: Tensor, graph: Messages) -> Tensor:
        return self.activation(self.convolution(vectors, graph.edges))

    def critic(self) -> nn.Module:
        return _DgiCritic(self.width)


class Dmgi(Pretrained):
    """Park et al. 2020. A vector is the layers' mean, to which the consensus is drawn: new entities have one too."""

    def __init__(self, recipe: Recipe, sizes: Sizes) -> None:
        super().__init__(recipe, sizes)
        self.convolutions = nn.ModuleList(GCNConv(sizes.code, self.width) for _ in range(sizes.layers))

    def by_layer(self, codes: Tensor, graph: Messages) -> Tensor:
        """[layers, entities, width]"""
        return torch.stack(
            [each(codes, graph.layered[:, graph.layer == at]).relu() for at, each in enumerate(self.convolutions)]
        )

    def pool(self, by_layer: Tensor) -> Tensor:
        return by_layer.mean(0)

    def propagate(self, vectors: Tensor, graph: Messages) -> Tensor:
        return self.pool(self.by_layer(vectors, graph))

    def critic(self) -> nn.Module:
        return _DmgiCritic(self.width, self.sizes.entities)


class Hdmi(Dmgi):
    """Jing et al. 2021: the same convolutions, fused by attention, under three losses."""

    def __init__(self, recipe: Recipe, sizes: Sizes) -> None:
        super().__init__(recipe, sizes)
        self.attention = nn.ModuleList(nn.Linear(self.width, 1) for _ in range(sizes.layers))

    def pool(self, by_layer: Tensor) -> Tensor:
        scores = torch.stack([score(layer) for score, layer in zip(self.attention, by_layer, strict=True)])
        return (scores.tanh().softmax(0) * by_layer).sum(0)

    def critic(self) -> nn.Module:
        return _HdmiCritic(self.width, self.sizes.code)


class _Discriminator(nn.Module):
    """Bilinear, between a vector and the summary of its graph. Vectors are [..., entities, width]."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.bilinear = nn.Linear(width, width, bias=False)

    def forward(self, true: Tensor, false: Tensor) -> Tensor:
        summary = self.bilinear(_summary(true)).mT
        return contrast(true @ summary, false @ summary)


def _summary(vectors: Tensor) -> Tensor:
    return vectors.mean(-2, keepdim=True).sigmoid()


class _DgiCritic(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.discriminator = _Discriminator(width)

    def forward(self, backbone: Dgi, codes: Tensor, graph: Messages) -> Tensor:
        return self.discriminator(backbone.propagate(codes, graph), backbone.propagate(shuffled(codes), graph))


class _DmgiCritic(nn.Module):
    def __init__(self, width: int, entities: int) -> None:
        super().__init__()
        self.discriminator = _Discriminator(width)
        self.consensus = nn.Parameter(torch.zeros(entities, width))

    def forward(self, backbone: Dmgi, codes: Tensor, graph: Messages) -> Tensor:
        true, false = backbone.by_layer(codes, graph), backbone.by_layer(shuffled(codes), graph)
        consensus = self.consensus[: len(codes)]
        near, far = ((consensus - backbone.pool(each)).square().mean() for each in (true, false))
        agreement = near - far + CONSENSUS_DECAY * consensus.square().mean()
        return len(true) * self.discriminator(true, false) + CONSENSUS_WEIGHT * agreement


class _HdmiCritic(nn.Module):
    """Mutual information of a vector with the summary (extrinsic), its own features (intrinsic), and both (joint)."""

    def __init__(self, width: int, code: int) -> None:
        super().__init__()
        self.extrinsic, self.intrinsic = _Discriminator(width), nn.Linear(code, width, bias=False)
        self.of_summary, self.of_codes = (
            nn.Sequential(nn.Linear(inputs, width), nn.Sigmoid(), nn.Linear(width, width)) for inputs in (width, code)
        )
        self.joint = nn.Linear(width, width, bias=False)

    def forward(self, backbone: Hdmi, codes: Tensor, graph: Messages) -> Tensor:
        order = torch.randperm(len(codes))
        layers = backbone.by_layer(codes, graph), backbone.by_layer(codes[order], graph)
        true, false = (torch.cat([each, backbone.pool(each)[None]]) for each in layers)  # the fusion is one more view
        own, features = self.intrinsic(codes), self.of_codes(codes)
        intrinsic = contrast(torch.linalg.vecdot(true, own), torch.linalg.vecdot(false, own))
        summary, vectors = self.of_summary(_summary(true)), self.joint(true)
        joint = (torch.linalg.vecdot(vectors, (summary + each).sigmoid()) for each in (features, features[order]))
        return self.extrinsic(true, false) + intrinsic + contrast(*joint)
