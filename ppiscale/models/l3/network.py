"""Graph networks on one fixed shape of graph, the fan: source - spokes - hub - target, with a path for each spoke.

All fans of a batch have the same edges, so message passing is a few dense operations. Each layer's linear map is
applied before its sum, and broadcasting does the rest: a node that many fans share is mapped once.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class Fan(NamedTuple):
    """Each [..., 1, width] but `spokes`, [..., slots, width]. Leading axes broadcast."""

    source: Tensor
    spokes: Tensor
    hub: Tensor
    target: Tensor

    def map(self, function: Callable[..., Tensor], *others: Fan) -> Fan:
        return Fan(*map(function, self, *others, strict=True))


class Gates(NamedTuple):
    """The weights of a fan's edges. A spoke hears its path's gate, and is heard at that gate over the slots.

    So a fan with all its paths open weighs the same whatever their number, and one with none is the bare pair.
    """

    inward: Tensor  # [..., slots, 1]
    outward: Tensor
    joined: Tensor  # [..., 1, 1]: of the edge between hub and target, which all paths share

    @classmethod
    def of(cls, gates: Tensor) -> Gates:
        """From [..., slots]."""
        return cls(gates[..., None], gates[..., None] / gates.shape[-1], gates.mean(-1)[..., None, None])


class Sum(nn.Module):
    """GIN's aggregation (Xu et al. 2019): a node and its neighbours, added up."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.bias = nn.Parameter(torch.zeros(width))

    def forward(self, fan: Fan, gates: Gates | None) -> Fan:
        return self._summed(fan, gates, self.bias)

    @staticmethod
    def _summed(fan: Fan, gates: Gates | None, bias: Tensor | float) -> Fan:
        # Bracketed so that the operands that vary with both pair and path meet last.
        source, spokes, hub, target = fan
        if gates is None:
            inner = spokes + hub + bias
            return Fan(source + (spokes + bias), source + inner, target + inner, target + (hub + bias))
        heard = gates.outward.mT @ spokes + bias
        return Fan(
            source + heard,
            torch.addcmul(spokes + bias, gates.inward, source + hub),
            torch.addcmul(hub + heard, gates.joined, target),
            torch.addcmul(target + bias, gates.joined, hub),
        )


class Normalized(Sum):
    """GCN's (Kipf and Welling 2017): each message is divided by the roots of both ends' weighted degrees."""

    def forward(self, fan: Fan, gates: Gates | None) -> Fan:
        ones = fan.map(lambda node: node.new_ones(node.shape[-2], 1))
        scale = self._summed(ones, gates, 0).map(torch.rsqrt)
        return self._summed(fan.map(torch.mul, scale), gates, 0).map(self.bias.addcmul, scale)


class Attended(Sum):
    """GAT's (Velickovic et al. 2018), with one head: an edge's weight multiplies its share before the softmax."""

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.attention = nn.Parameter(torch.randn(width, 2) / width**0.5)  # of a sender, and of a receiver

    def forward(self, fan: Fan, gates: Gates | None) -> Fan:
        source, spokes, hub, target = ((node, node @ self.attention) for node in fan)
        inward, outward, joined = gates or (1.0, 1.0, 1.0)

        def mean(receiver: tuple[Tensor, Tensor], *senders: tuple[tuple[Tensor, Tensor], Tensor | float]) -> Tensor:
            total, mass = self.bias.new_zeros(()), self.bias.new_zeros(())
            for sender, weight in ((receiver, 1.0), *senders):
                share = weight * F.leaky_relu(sender[1][..., :1] + receiver[1][..., 1:], 0.2).clamp(-30, 30).exp()
                many = sender is spokes and receiver is not spokes
                total = total + (share.mT @ sender[0] if many else share * sender[0])
                mass = mass + (share.sum(-2, keepdim=True) if many else share)
            return total / mass + self.bias

        return Fan(
            mean(source, (spokes, outward)),
            mean(spokes, (source, inward), (hub, inward)),
            mean(hub, (spokes, outward), (target, joined)),
            mean(target, (hub, joined)),
        )


AGGREGATIONS = {"gin": Sum, "gcn": Normalized, "gat": Attended}


class FanNetwork(nn.Module):
    """Its first and last linear maps are left to the caller, who can apply them to fewer rows."""

    def __init__(self, kind: str, inputs: int, width: int, layers: int) -> None:
        super().__init__()
        self.first, self.last = nn.Linear(inputs, width, bias=False), nn.Linear(width, width, bias=False)
        self.aggregations = nn.ModuleList(AGGREGATIONS[kind](width) for _ in range(layers))
        # The end of one layer, which in GIN is an MLP, and the start of the next.
        self.between = nn.ModuleList(
            nn.Sequential(
                *([nn.Linear(width, width), nn.ReLU(inplace=True)] if kind == "gin" else []),
                nn.Linear(width, width, bias=False),
            )
            for _ in range(layers - 1)
        )

    def forward(self, fan: Fan, gates: Gates | None = None) -> Fan:
        """From nodes that `first` has mapped to nodes for `last`: the spokes pooled, and the hub weighed, by the gates.

        Without gates there is one spoke, and every edge has the weight 1.
        """
        for layer, aggregate in enumerate(self.aggregations):
            fan = fan.map(self.between[layer - 1]) if layer else fan
            fan = aggregate(fan, gates).map(torch.relu_)
        return fan._replace(spokes=gates.outward.mT @ fan.spokes, hub=gates.joined * fan.hub) if gates else fan
