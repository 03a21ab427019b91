"""The small networks that weigh the evidence: one says whether a pair interacts, and one in which layers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ppiscale.models.auto.evidence import Inputs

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
        group, (pairs, layers, width) = inputs.group[0], inputs.by_layer.shape
        hidden = (inputs.shared @ self.shared[group])[:, None] + self.bias[group]
        if self.by_layer.shape[1]:
            hidden += (inputs.by_layer.reshape(pairs * layers, width) @ self.by_layer[group]).reshape(hidden.shape)
        logits = self.finish(hidden.reshape(-1, hidden.shape[2]).T, lambda each: np.maximum(each, 0, out=each))
        return np.asarray(logits.reshape(pairs, -1))

    def finish(self, hidden: Any, rectify: Callable[[Any], Any]) -> Any:
        """[..., rows] from the first layer's sums, [..., hidden, rows]. `rectify` is a ReLU, and may work in place."""
        narrower = self.second.T @ rectify(hidden)
        narrower += self.second_bias[:, None]
        return (self.last[None] @ rectify(narrower))[..., 0, :] + self.last_bias
