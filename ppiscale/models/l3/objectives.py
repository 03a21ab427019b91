"""The three stages of L3-PPI, on the vectors of a frozen backbone."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from ppiscale.data.network import Rows
from ppiscale.models.backbones.head import rescaled_loss
from ppiscale.models.examples import Labelled
from ppiscale.models.l3.head import L3Head
from ppiscale.models.l3.patterns import Patterns
from ppiscale.models.objective import Data, Objective, Schedule
from ppiscale.models.protocol import TrainingView, targets
from ppiscale.settings.l3 import L3Settings

MOST_PAIRS = 200_000  # edges, and as many negatives, whose paths are mined
MOST_VALIDATION, VALIDATE_EVERY, PATIENCE = 5000, 50, 6


def training_rows(view: TrainingView) -> Rows:
    """The edges, then the pool of negatives; of a very large network, a sample of each."""
    own = view.train[~view.train.interacts]
    negatives = own + Rows(view.spare, np.zeros((len(view.spare), own.labels.shape[1]), bool))
    rng = np.random.default_rng(view.seed)
    edges, negatives = (
        rows[np.sort(rng.permutation(len(rows))[:MOST_PAIRS])] for rows in (view.train.edges, negatives)
    )
    return edges + negatives


class Course(Data):
    """What all stages learn from. A pair's nodes come from the fold of vectors whose graph lacked that pair."""

    vectors: Tensor  # [folds * entities, width], then those of the whole graph
    offsets: Tensor  # int64 [rows]: where each row's fold starts
    pairs: Tensor  # int64 [rows, 2]
    truth: Tensor  # float32 [rows, outputs]

    def __init__(
        self, view: TrainingView, rows: Rows, folds: np.ndarray, fold_of: Callable[[np.ndarray], np.ndarray]
    ) -> None:
        """`folds` is [folds, entities, width], and its last is that of the whole graph."""
        super().__init__(
            vectors=folds.reshape(-1, folds.shape[2]),
            offsets=fold_of(rows.pairs).astype(np.int64) * view.entities,
            **dict(Labelled.of(rows, view.task).named_buffers()),
        )
        self.val, self.whole = Labelled.of(view.val, view.task, MOST_VALIDATION), len(self.vectors) - view.entities
        self.edges, self.negatives_per_edge = len(rows.edges), len(view.train) / len(view.train.edges) - 1

    def draw(self, count: int, share: slice) -> Tensor:
        """A worker's share of `count` random edges, with negatives in training's proportion."""
        count = max(count, share.step or 1)
        negatives = round(count * self.negatives_per_edge)
        pool = torch.randint(max(len(self.pairs) - self.edges, 1), (negatives,)) + self.edges
        return torch.cat([torch.randint(self.edges, (count,)), pool])[share].to(self.pairs.device)


class _Stage(Objective):
    def __init__(self, head: L3Head, course: Course, l3: L3Settings, steps: int, rate: float) -> None:
        super().__init__()
        self.head, self.course, self.l3 = head, course, l3
        self.schedule = Schedule(steps, rate, l3.weight_decay, min(VALIDATE_EVERY, steps), PATIENCE)


class Pretraining(_Stage):
    def __init__(self, head: L3Head, course: Course, patterns: Patterns, l3: L3Settings, steps: int) -> None:
        super().__init__(head, course, l3, steps, l3.learning_rate)
        self.patterns = patterns

    def loss(self, step: int, share: slice) -> Tensor:
        rows = self.course.draw(self.l3.batch, share)
        drawn = self.patterns.draw(rows, self.l3.blank)
        nodes = torch.where(drawn.nodes < 0, -1, drawn.nodes + self.course.offsets[rows, None])
        return self.head.pattern_loss(self.course.vectors, drawn._replace(nodes=nodes))

    def validation_loss(self) -> Tensor:
        """With every path shut: a pair with a new end has no real one."""
        nodes = torch.nn.functional.pad(self.course.val.pairs + self.course.whole, (0, 2), value=-1)
        return rescaled_loss(self.head.surrogate.recognize(self.course.vectors, nodes), self.course.val.truth)


class Prompting(_Stage):
    def loss(self, step: int, share: slice) -> Tensor:
        course = self.course
        rows = course.draw(self.l3.batch // 2, share)
        source, target = course.vectors[course.pairs[rows].T + course.offsets[rows]]
        return self.head.loss(source, target, course.truth[rows], step / self.schedule.steps)

    def validation_loss(self) -> Tensor:
        """Without the path-number loss, so that trials of any gamma and weight can be compared."""
        course = self.course
        logits = [self.head(*course.vectors[pairs.T + course.whole]) for pairs in course.val.pairs.split(256)]
        return rescaled_loss(torch.cat(logits), course.val.truth)


def patterns_of(view: TrainingView, rows: Rows, l3: L3Settings) -> Patterns:
    return Patterns(view.topology, rows.pairs, targets(rows, view.task), view.directed, l3.paths)
