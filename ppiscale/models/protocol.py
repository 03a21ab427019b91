"""What every model is given, and the four things that it must do."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self, get_args

import numpy as np

from ppiscale.data.network import Rows
from ppiscale.features.entities import EntityFeatures, Reads
from ppiscale.settings.training import Task, TrainSettings

if TYPE_CHECKING:
    import torch

    from ppiscale.models.objective import Objective

TASKS: tuple[Task, ...] = get_args(Task)
USUAL_EDGES = 6000
State = dict[str, np.ndarray]
# Runs the training loop on a named objective, and leaves its best weights in it.
type Trainer = Callable[[str, Objective], None]
# From int64 [sources] and int64 [targets] to float [sources, targets], all on one device.
type BlockScorer = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]


def targets(rows: Rows, task: Task) -> np.ndarray:
    """bool [rows, outputs]: "interacts at all" (but not for `type`), then each layer (but not for `link`)."""
    interacts = rows.interacts[:, None]
    return {"link": interacts, "type": rows.labels, "multiplex": np.hstack([interacts, rows.labels])}[task]


@dataclass(frozen=True)
class TrainingView:
    """All that a model may learn from. No test pair is in it."""

    entities: int
    directed: bool
    task: Task
    train: Rows
    val: Rows  # only for stopping and choosing, never for fitting; empty in a refit
    features: EntityFeatures | None
    seed: int
    # More training negatives, int32 [pairs, 2], where those of `train` are uniform; see `data.spare`.
    spare: np.ndarray = field(default_factory=lambda: np.empty((0, 2), np.int32))
    # Known pairs of unknown type, int32 [pairs, 2], none of them a training row. Only `type` has any.
    context: np.ndarray = field(default_factory=lambda: np.empty((0, 2), np.int32))
    # In a refit, the `Model.choices` of the fit that had validation pairs.
    choices: dict[str, Any] = field(default_factory=dict)

    @property
    def topology(self) -> np.ndarray:
        """int32 [pairs, 2]: all that may enter a graph. The training edges in their order, then the context."""
        return np.concatenate([self.train.edges.pairs, self.context])

    @property
    def connected(self) -> np.ndarray:
        """bool [entities]: who has edges in training."""
        return self.train.edges.touches(self.entities)

    @property
    def growth(self) -> float:
        """How many times `USUAL_EDGES` the training edges are, and at least 1."""
        return max(1, int(self.train.interacts.sum()) / USUAL_EDGES)

    def steps_for(self, usual: int) -> int:
        """A default number of steps, which grows with the root of the training edges once they are many."""
        return round(usual * self.growth**0.5)


class Explanation(NamedTuple):
    opened: np.ndarray  # bool [pairs, orders, gates, K]: the prompt paths that are open, with either end first
    paths: np.ndarray  # int64 [pairs]: real length-3 paths in the network that the model knows
    strongest: np.ndarray  # int32 [pairs, some, 2]: the inner entities of a few, from the source on; -1 past the last


class Model(ABC):
    needs_features: ClassVar[bool] = True
    # What `predict` says that an end's part of the score rests on, with and without training edges.
    known_basis: str = "topology"
    new_basis: str = "prior"

    def __init__(self, settings: TrainSettings) -> None:
        self.settings = settings

    @classmethod
    def reads(cls, settings: TrainSettings) -> Reads:
        """What it needs to know of each entity."""
        return "vectors"

    @abstractmethod
    def fit(self, view: TrainingView, trainer: Trainer) -> None: ...

    @abstractmethod
    def scorer(self, features: EntityFeatures | None) -> Callable[[np.ndarray], np.ndarray]:
        """Does each entity's part once, and returns a function from int [pairs, 2] to log-odds [pairs, outputs].

        `features` starts with the view's entities and may go on with new ones. A row's score depends on no other
        row, and both orders of an undirected pair score alike. Outputs are the columns of `targets`.
        """

    @abstractmethod
    def save(self) -> State:
        """Plain numeric arrays, so that loading runs no code."""

    @abstractmethod
    def load(self, state: State) -> Self: ...

    def scorer_on(self, features: EntityFeatures | None, device: torch.device) -> Callable[[np.ndarray], np.ndarray]:
        """`scorer`, for a model that can give the same scores sooner on a GPU."""
        return self.scorer(features)

    def block_scorer(self, features: EntityFeatures | None, output: int, device: torch.device) -> BlockScorer | None:
        """A screen's first stage, if the model has one: one output's log-odds for every source with every target.

        They may be approximate, since the best are scored again. A block has about a million pairs on a CPU and
        16 million on a GPU.
        """
        return None

    def explainer(self, features: EntityFeatures | None) -> Callable[[np.ndarray], Explanation] | None:
        """Like `scorer`, for a model that can give the paths behind a score."""
        return None

    def choices(self) -> dict[str, Any] | None:
        """What a model that chooses its own parts has chosen, for `metrics.json`."""
        return None

    def layer_attention(self) -> np.ndarray | None:
        """float [layers]: the share of its attention that the model gives each layer, if it can tell."""
        return None

    def entity_attention(self) -> np.ndarray | None:
        """float [entities, layers]: the same for each entity of the view; zeros for one that has no edges."""
        return None


class ArrayModel(Model):
    """A model that keeps all it learns in `state`."""

    state: State

    def save(self) -> State:
        return {name: np.ascontiguousarray(array) for name, array in self.state.items()}

    def load(self, state: State) -> Self:
        self.state = dict(state)
        return self
