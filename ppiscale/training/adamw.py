"""PyTorch's fused AdamW, without `torch.optim.Optimizer`, whose first use spends seconds on importing the compiler."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.optim.adamw import adamw

MOMENTS = ("exp_avg", "exp_avg_sq")
_DEFAULTS = {"lr": 1e-3, "beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "amsgrad": False, "maximize": False}


class AdamW:
    """As much of `torch.optim.AdamW` as an engine uses, with the same steps to the last bit."""

    def __init__(self, parameters: Iterable[Tensor], **options: Any) -> None:
        self._parameters = list(parameters)
        self.param_groups: list[dict[str, Any]] = [_DEFAULTS | options]
        self.state: dict[Tensor, dict[str, Tensor]] = {}

    @torch.no_grad()
    def step(self) -> None:
        reached = {each: each.grad for each in self._parameters if each.grad is not None}
        for each in reached.keys() - self.state.keys():
            self.state[each] = {name: torch.zeros_like(each) for name in MOMENTS}
            self.state[each]["step"] = each.new_zeros((), dtype=torch.float32)
        means, squares, steps = ([self.state[each][name] for each in reached] for name in (*MOMENTS, "step"))
        adamw(list(reached), list(reached.values()), means, squares, [], steps, **self.param_groups[0])

    def zero_grad(self) -> None:
        for each in self._parameters:
            each.grad = None
