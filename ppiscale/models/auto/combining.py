"""Trains a combiner on the held rows of the inner splits."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ppiscale.models.auto.combiner import GROUPS, Combiner
from ppiscale.models.auto.lessons import Lessons
from ppiscale.models.backbones.head import SCALES, shared_dropout
from ppiscale.models.examples import shared_mean
from ppiscale.models.objective import Data, Objective, Schedule

HIDDEN, NARROWER = 32, 16
CELLS = {"link": 256, "layers": 512}  # of each group in a step: rows times outputs
RATE, DROPOUT, VALIDATIONS = 5e-3, 0.1, 20
PENALTIES = 2e-2, 5e-6  # on the squared weights, at the first step and at the last
APART = 0.3  # the scale of a group's own weights
EVENING = 0.75  # a group counts by this power of its rows, so that small ones are learned too


class Standardized(Data):
    """Rows group by group."""

    shared: Tensor
    by_layer: Tensor
    truth: Tensor  # float32 [rows, outputs]
    weights: Tensor  # [rows]
    sizes: Tensor  # int64 [groups]

    def __init__(self, lessons: Lessons, moments: list[tuple[np.ndarray, np.ndarray]]) -> None:
        order = np.argsort(lessons.inputs.group, kind="stable")
        shared, by_layer, truth, weights = (
            each[order].astype(np.float32, copy=False) for each in (*lessons.inputs[1:], lessons.truth, lessons.weights)
        )
        for values, (mean, spread) in zip((shared, by_layer), moments, strict=True):
            values -= mean
            values /= spread
        sizes = np.bincount(lessons.inputs.group, minlength=GROUPS)
        super().__init__(shared=shared, by_layer=by_layer, truth=truth, weights=weights, sizes=sizes)

    @property
    def arrays(self) -> tuple[Tensor, ...]:
        return self.shared, self.by_layer, self.truth, self.weights


class Combining(Objective):
    """A group's first layer is the common one plus its own, which starts at zero: a group with few rows stays near.

    The best penalty differs a thousandfold between networks. It falls as training goes on, so that the choice of a step
    on the validation pairs is the choice of a penalty too.
    """

    def __init__(self, stage: str, train: Lessons, val: Lessons, steps: int) -> None:
        super().__init__()
        self.schedule = Schedule(steps, RATE, 0, -(-steps // VALIDATIONS), VALIDATIONS)
        self.moments = [moments(each) for each in train.inputs[1:]]
        self.train_rows, self.val_rows = Standardized(train, self.moments), Standardized(val, self.moments)
        outputs = train.truth.shape[1]
        self.batch = max(CELLS[stage] // outputs, 16)
        self.columns = [train.inputs.shared.shape[1], train.inputs.by_layer.shape[2], outputs]
        width = sum(self.columns)
        self.common = nn.Parameter(torch.randn(width, HIDDEN) * (0.3 / width) ** 0.5)
        self.apart = nn.Parameter(torch.zeros(GROUPS, width, HIDDEN))
        self.second = nn.Parameter(torch.randn(HIDDEN, NARROWER) / HIDDEN**0.5)
        self.last = nn.Parameter(torch.randn(NARROWER) / NARROWER**0.5)
        self.second_bias, self.last_bias = nn.Parameter(torch.zeros(NARROWER)), nn.Parameter(torch.zeros(1))

    def loss(self, step: int, share: slice) -> Tensor:
        """As many rows of each group, so that all first layers are one batched product."""
        rows = self.train_rows
        places = rows.sizes.cumsum(0) - rows.sizes + torch.rand(self.batch, 1, device=rows.sizes.device) * rows.sizes
        drawn = places.long().clamp(max=len(rows.truth) - 1)[share]  # [batch, groups]
        *inputs, truth, weights = (
            each.index_select(0, drawn.ravel()).unflatten(0, drawn.shape) for each in rows.arrays
        )
        noisy = (shared_dropout(each, DROPOUT, self.batch, share) for each in inputs)
        losses = _losses(_logits(self._combiner(), slice(None), *noisy), truth, weights)
        penalty = PENALTIES[0] * (PENALTIES[1] / PENALTIES[0]) ** (step / self.schedule.steps)
        penalized = torch.cat([each.ravel() for each in (self.common, self.apart, self.second, self.last)])
        size = (penalized * penalized).sum()
        return shared_mean(losses * F.normalize(rows.sizes**EVENING, p=1, dim=0), self.batch, share) + penalty * size

    def validation_loss(self) -> Tensor:
        """At each group's best temperature, which calibration will find."""
        rows, combiner, total = self.val_rows, self._combiner(), torch.zeros((), device=self.common.device)
        by_group = zip(*(each[:, None].split(rows.sizes.tolist()) for each in rows.arrays), strict=True)
        for group, (shared, by_layer, truth, weights) in enumerate(by_group):
            logits = _logits(combiner, slice(group, group + 1), shared, by_layer).contiguous()
            total += torch.stack([_losses(logits * (1.5 * scale), truth, weights).sum() for scale in SCALES[6:]]).min()
        return total / len(rows.truth)

    @torch.no_grad()
    def learned(self) -> Combiner:
        """On inputs as they come, not standardized."""
        raw = Combiner(**{name: each.detach().cpu().numpy() for name, each in vars(self._combiner()).items()})
        (mean, spread), (layer_mean, layer_spread) = self.moments
        shared, by_layer = raw.shared / spread[:, None], raw.by_layer / layer_spread[:, None]
        bias = raw.bias - (mean @ shared + layer_mean @ by_layer)[:, None]
        return replace(raw, shared=shared, by_layer=by_layer, bias=bias)

    def _combiner(self) -> Combiner:
        shared, by_layer, bias = (self.common + APART * self.apart).split(self.columns, dim=1)
        return Combiner(shared, by_layer, bias, self.second, self.second_bias, self.last, self.last_bias)


def moments(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and spread. One that never varies gets a spread so large that it is never read."""
    sample = values[:: len(values) // 20_000 + 1].astype(np.float64)
    mean, spread = (each(sample, axis=tuple(range(values.ndim - 1))) for each in (np.mean, np.std))
    return mean.astype(np.float32), np.where(spread > 1e-6, spread, 1e6).astype(np.float32)


def _logits(combiner: Combiner, groups: slice, shared: Tensor, by_layer: Tensor) -> Tensor:
    """[rows, groups, outputs], from [rows, groups, columns] and [rows, groups, outputs, columns]."""
    rows, count, outputs, columns = by_layer.shape
    hidden = (combiner.shared[groups].mT @ shared.permute(1, 2, 0))[:, :, None] + combiner.bias[groups].mT[..., None]
    if columns:  # with the rows last, as sums over a short axis are slow
        own = combiner.by_layer[groups].mT @ by_layer.permute(1, 2, 0, 3).flatten(1, 2).mT
        hidden = hidden + own.view(hidden.shape)
    return combiner.finish(hidden.flatten(2)).view(count, outputs, rows).permute(2, 0, 1).float()


def _losses(logits: Tensor, truth: Tensor, weights: Tensor) -> Tensor:
    return F.binary_cross_entropy_with_logits(logits, truth, reduction="none").mean(2) * weights
