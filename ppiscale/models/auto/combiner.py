"""The small networks that weigh the evidence: one says whether a pair interacts, and one in which layers."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ppiscale.models.auto.evidence import Inputs
from ppiscale.models.auto.loops import add_and_rectify

if TYPE_CHECKING:
    from torch import Tensor

GROUPS = 4


@dataclass(frozen=True)
class Combiner:
    """The first layer is apart for each group of pairs, by which ends were seen. Arrays may be NumPy's or torch's."""

    shared: Any  # [groups, columns, hidden]
    by_layer: Any  # [groups, columns, hidden]
    bias: Any  # [groups, outputs, hidden]
    second: Any  # [hidden, narrower]
    second_bias: Any  # [narrower]
    last: Any  # [narrower]
    last_bias: Any  # [1]

    def __call__(self, inputs: Inputs) -> np.ndarray:
        """float32 [pairs, outputs], of pairs that are all in one group."""
        group, (outputs, width) = inputs.group[0], self.bias.shape[1:]
        hidden = np.zeros((len(inputs.group), outputs, width), np.float32)
        if columns := self.by_layer.shape[1]:
            np.matmul(inputs.by_layer.reshape(-1, columns), self.by_layer[group], out=hidden.reshape(-1, width))
        add_and_rectify(hidden, inputs.shared @ self.shared[group], self.bias[group])
        narrower = hidden.reshape(-1, width) @ self.second
        add_and_rectify(narrower[None], self.second_bias[None], np.zeros_like(narrower))
        return np.asarray((narrower @ self.last + self.last_bias).reshape(-1, outputs))

    def finish(self, hidden: Tensor) -> Tensor:
        """With torch: [batch, rows] from the first layer's sums, [batch, hidden, rows], which it overwrites."""
        second, last = (each.expand(len(hidden), -1, -1) for each in (self.second.T, self.last[None]))
        narrower = second.bmm(hidden.relu_()).add_(self.second_bias[:, None]).relu_()
        return last.bmm(narrower)[:, 0] + self.last_bias
