"""From what is known of two entities to the log-odds of their pair."""

from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ppiscale.models.cazi.surroundings import End
from ppiscale.models.experts import Experts, pair_features
from ppiscale.models.odds import both_log_odds
from ppiscale.models.protocol import TASKS
from ppiscale.settings.cazi import CaziSettings
from ppiscale.settings.training import Task

LAYER_HIDDEN = 16
PATH_RESOLUTION = 100  # counts of paths are read on a log scale, down to this part of an entity's own
LAYER_WEIGHT = 6  # of a positive's mean loss over layers, beside its loss on "interacts at all"


class Shape(NamedTuple):
    """What the network fixes about the model."""

    task: Task
    layers: int
    directed: bool
    code: int  # width

    @classmethod
    def load(cls, saved: np.ndarray) -> Self:
        task, layers, directed, code = saved.tolist()
        return cls(TASKS[task], layers, bool(directed), code)

    def save(self) -> np.ndarray:
        return np.array([TASKS.index(self.task), *self[1:]])

    @property
    def roles(self) -> int:
        return 1 + self.directed

    @property
    def outputs(self) -> int:
        return {"link": 1, "type": self.layers, "multiplex": 1 + self.layers}[self.task]

    def profile(self, cazi: CaziSettings) -> int:
        return 2 * self.roles * (1 + self.layers) * cazi.degrees


class PairHead(nn.Module):
    """The mixture of experts, plus one small network that reads each layer's degrees in the same way."""

    def __init__(self, cazi: CaziSettings, shape: Shape, width: int) -> None:
        super().__init__()
        self.cazi, self.shape = cazi, shape
        self.conditional = cazi.conditional and shape.task == "multiplex"
        blocks = 2 + shape.roles  # that `pair_features` makes
        inputs = blocks * (width + shape.profile(cazi) + cazi.affinities) + cazi.affinities + 3 * cazi.paths
        self.experts = Experts(inputs, cazi.expert_width, shape.outputs, cazi.experts)
        self.reads_layers = cazi.degrees and shape.task != "link"
        if self.reads_layers:
            self.by_layer = nn.Linear(blocks * 2 * shape.roles, LAYER_HIDDEN)
            self.by_layer_context = nn.Linear(inputs, LAYER_HIDDEN)
            self.by_layer_out = nn.Linear(LAYER_HIDDEN, 1)

    def forward(self, source: End, target: End, path_weights: Tensor) -> Tensor:
        """Logits [pairs, outputs]. If `conditional`, a layer's are those given that the pair interacts."""
        sides, directed = [[end.vector, end.profile] for end in (source, target)], self.shape.directed
        between = []
        if self.cazi.affinities:
            sides[0].append(_affinity(source.code, target.partners))
            sides[1].append(_affinity(target.code, source.partners))
            between.append(_affinity(source.code, target.code))
        if self.cazi.paths:
            between.append((PATH_RESOLUTION * (source.position * target.position) @ path_weights).asinh() / 2)
        first, second = (torch.cat(side, dim=1) for side in sides)
        features = torch.cat([pair_features(first, second, directed), *between], dim=1)
        logits = self.experts(features).float()
        if self.reads_layers:
            first, second = (
                end.profile.unflatten(1, (-1, 1 + self.shape.layers)).mT[:, 1:] for end in (source, target)
            )
            hidden = self.by_layer(pair_features(first, second, directed))  # [pairs, layers, hidden]
            by_layer = self.by_layer_out(F.silu(hidden + self.by_layer_context(features)[:, None]))[..., 0]
            logits = logits + F.pad(by_layer, (self.shape.outputs - self.shape.layers, 0))
        return logits

    def losses(self, logits: Tensor, truth: Tensor) -> Tensor:
        """[pairs]: binary cross-entropy (Eq. 8) against float [pairs, outputs]."""
        losses = F.binary_cross_entropy_with_logits(logits, truth, reduction="none")
        if self.conditional:
            return losses[:, 0] + LAYER_WEIGHT * truth[:, 0] * losses[:, 1:].mean(1)
        return losses.mean(1)

    def log_odds(self, logits: Tensor) -> Tensor:
        if not self.conditional:
            return logits
        interacts, given = logits[:, :1], logits[:, 1:]
        return torch.cat([interacts, both_log_odds(interacts, given, torch.logaddexp)], dim=1)


def _affinity(codes: Tensor, others: Tensor) -> Tensor:
    return torch.linalg.vecdot(codes, others)[:, None] * (4 / codes.shape[1])
