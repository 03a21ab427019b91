"""The small networks that weigh the evidence: one says whether a pair interacts, and one in which layers."""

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
        """float32 [pairs, outputs]"""
        logits = np.empty((len(inputs.group), self.bias.shape[1]), np.float32)
        for group in np.unique(inputs.group):
            rows = inputs.group == group
            hidden = (inputs.shared[rows] @ self.shared[group])[:, None] + self.bias[group]
            if width := self.by_layer.shape[1]:
                hidden += (inputs.by_layer[rows].reshape(-1, width) @ self.by_layer[group]).reshape(hidden.shape)
            logits[rows] = self.finish(hidden)
        return logits

    def finish(self, hidden: Any) -> Any:
        """[...] from the first layer's sums, [..., hidden]."""
        narrower = hidden.reshape(-1, hidden.shape[-1]).clip(0) @ self.second + self.second_bias
        return (narrower.clip(0) @ self.last + self.last_bias).reshape(hidden.shape[:-1])
