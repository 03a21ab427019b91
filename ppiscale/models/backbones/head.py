"""The ordinary pair head, and its losses."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ppiscale.models.dropout import dropout
from ppiscale.models.examples import shared_mean
from ppiscale.models.experts import Experts, pair_features
from ppiscale.settings.backbone import Recipe

SCALES = (2 ** torch.arange(-4, 0.1, 0.25)).tolist()


class PairMlp(nn.Module):
    """An MLP on the sum, difference and product of the two ends' projected vectors."""

    def __init__(self, width: int, outputs: int, directed: int, recipe: Recipe) -> None:
        super().__init__()
        self.shape, self.directed = [width, outputs, int(directed)], bool(directed)
        hidden = recipe.head_width
        self.read = nn.Sequential(nn.Linear(width, hidden))
        self.read.extend([nn.ReLU(), nn.Linear(hidden, hidden)] if recipe.signed else [nn.SiLU()])
        self.head = Experts((3 + directed) * hidden, hidden, outputs, count=1)

    def pair(self, ends: Tensor) -> Tensor:
        """From what `read` gives, [pairs, 2, hidden]."""
        return pair_features(ends[:, 0], ends[:, 1], self.directed)

    def forward(self, ends: Tensor) -> Tensor:
        """Logits [pairs, outputs]."""
        return self.head(self.pair(ends))


def shared_dropout(values: Tensor, rate: float, count: int, share: slice) -> Tensor:
    """Dropout on a worker's `share` of `count` rows, with the noise that one process would draw for them."""
    if not rate or len(values) == count:
        return dropout(values, rate, training=True)
    return values * dropout(values.new_ones(count, *values.shape[1:]), rate, training=True)[share]


def pair_loss(logits: Tensor, truth: Tensor, share: slice = slice(None)) -> Tensor:
    """`logits` are of a worker's `share` of the rows of `truth` [pairs, outputs]."""
    losses = F.binary_cross_entropy_with_logits(logits.float(), truth[share], reduction="none").mean(1)
    return shared_mean(losses, len(truth), share)


def rescaled_loss(logits: Tensor, truth: Tensor) -> Tensor:
    """The loss at the best temperature. Calibration undoes overconfidence, so that should not stop training."""
    return torch.stack([pair_loss(logits * scale, truth) for scale in SCALES]).min()
