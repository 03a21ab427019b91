"""A linear map for each network layer, applied to that layer's run of nodes."""

from typing import Any

import torch
from torch import Tensor, nn

from ppiscale.settings.engine import BUCKET


class PerLayerLinear(nn.Module):
    divided = False  # set by the engine under ZeRO 3, which frees the weights between the two passes

    def __init__(self, layers: int, inputs: int, outputs: int) -> None:
        super().__init__()
        bound = inputs**-0.5  # as `nn.Linear`
        self.weight = nn.Parameter(torch.empty(layers, inputs, outputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(layers, outputs).uniform_(-bound, bound))

    def forward(self, nodes: Tensor, sizes: list[int]) -> Tensor:
        """[nodes, inputs] to [nodes, outputs]; `sizes` counts each layer's nodes."""
        device = nodes.device.type
        dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else nodes.dtype
        return _Runs.apply(nodes.to(dtype), self.weight, self.bias.to(dtype), sizes, self.divided)

    def each(self, inputs: list[Tensor], sizes: list[int]) -> list[Tensor]:
        return [self(nodes, sizes) for nodes in inputs]


class LargeLinear(nn.Module):
    """The same with a module for each layer, since ZeRO gathers a module's weights and reduces its gradient whole."""

    def __init__(self, layers: int, inputs: int, outputs: int) -> None:
        super().__init__()
        self.apart = nn.ModuleList(PerLayerLinear(1, inputs, outputs) for _ in range(layers))

    def each(self, inputs: list[Tensor], sizes: list[int]) -> list[Tensor]:
        """A layer's runs of all `inputs` are multiplied at once, so that its gradient is formed once."""
        layers = zip(self.apart, sizes, *(nodes.split(sizes) for nodes in inputs), strict=True)
        outputs = [
            linear(torch.cat(runs), [size * len(runs)]).split([size] * len(runs)) for linear, size, *runs in layers
        ]
        return [torch.cat(runs) for runs in zip(*outputs, strict=True)]


def per_layer_linear(layers: int, inputs: int, outputs: int) -> PerLayerLinear | LargeLinear:
    return (LargeLinear if inputs * outputs > BUCKET else PerLayerLinear)(layers, inputs, outputs)


class _Runs(torch.autograd.Function):
    """Writes each product into its place, where splitting and joining would copy the widest tensors of a step."""

    @staticmethod
    def forward(ctx: Any, nodes: Tensor, weight: Tensor, bias: Tensor, sizes: list[int], divided: bool) -> Tensor:
        ctx.sizes, out = sizes, nodes.new_empty(len(nodes), weight.shape[2])
        ctx.weight, weight = weight, weight.to(nodes.dtype)
        ctx.save_for_backward(nodes, None if divided else weight)  # a copy or alias would keep what ZeRO 3 frees
        for layer, (run, into) in enumerate(zip(nodes.split(sizes), out.split(sizes), strict=True)):
            torch.addmm(bias[layer], run, weight[layer], out=into)
        return out

    @staticmethod
    def backward(ctx: Any, by_out: Tensor) -> tuple[Tensor, Tensor, Tensor, None, None]:
        nodes, weight = ctx.saved_tensors
        weight = ctx.weight.to(by_out.dtype) if weight is None else weight
        # A GPU writes products of bf16 as float32, which saves converting the largest tensors of a step.
        widened = {"out_dtype": ctx.weight.dtype} if nodes.is_cuda and nodes.dtype != ctx.weight.dtype else {}
        by_weight = torch.empty_like(ctx.weight if widened else weight)
        by_nodes, by_bias = torch.empty_like(nodes), torch.empty_like(weight[:, 0])
        runs = zip(*(each.split(ctx.sizes) for each in (nodes, by_out, by_nodes)), strict=True)
        for layer, (run, by_run, into) in enumerate(runs):
            torch.mm(by_run, weight[layer].T, out=into)
            torch.mm(run.T, by_run, **widened, out=by_weight[layer])
            torch.sum(by_run, 0, out=by_bias[layer])
        return by_nodes, by_weight, by_bias, None, None
