"""A perceptron with two hidden layers on a table of features, as an objective for the training loop."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, silu

from ppiscale.models.baselines.topology import prior
from ppiscale.models.examples import shared_mean
from ppiscale.models.objective import Objective, Schedule
from ppiscale.models.protocol import State
from ppiscale.models.weights import seeded

WIDTHS, BATCH = (128, 32), 2048
VALIDATIONS = 12
WHITENING_ROWS, LEAST_VARIANCE = 100_000, 0.05


def schedule_of(steps: int, learning_rate: float, weight_decay: float = 0.0) -> Schedule:
    return Schedule(steps, learning_rate, weight_decay, validate_every=max(1, steps // VALIDATIONS), patience=6)


def start_at_prior(layer: nn.Module, truth: np.ndarray) -> None:
    """Otherwise the first steps go on learning that a rare label is rare."""
    layer.bias = nn.Parameter(torch.tensor(np.concatenate([prior(label) for label in truth.T]), dtype=torch.float32))


def cross_entropy(log_odds: Tensor, truth: Tensor, share: slice = slice(None)) -> Tensor:
    """`log_odds` are of a worker's `share` of the rows of `truth` [rows, outputs]."""
    losses = binary_cross_entropy_with_logits(log_odds.float(), truth[share], reduction="none")
    return shared_mean(losses.mean(dim=1), len(truth), share)


class Perceptron(Objective):
    inputs: Tensor  # [rows, columns], whitened
    truth: Tensor  # [rows, outputs]

    def __init__(self, inputs: np.ndarray, truth: np.ndarray, training_rows: int, steps: int, seed: int) -> None:
        """The first `training_rows` rows train; the others validate. `inputs` is whitened in place."""
        self.centre, self.whitening = _whitening(inputs[: training_rows : training_rows // WHITENING_ROWS + 1])
        inputs -= self.centre
        inputs @= self.whitening
        super().__init__(inputs=inputs, truth=truth.astype(np.float32))
        self.training_rows, self.schedule = training_rows, schedule_of(steps, 0.015, 0.02)
        with seeded(seed):
            self.layers = nn.ModuleList(
                map(nn.Linear, (inputs.shape[1], *WIDTHS), (*WIDTHS, truth.shape[1]), strict=True)
            )
        start_at_prior(self.layers[-1], truth[:training_rows])

    def log_odds(self, rows: Tensor | slice) -> Tensor:
        return self.layers[2](silu(self.layers[1](silu(self.layers[0](self.inputs[rows])))))

    def loss(self, step: int, share: slice) -> Tensor:
        rows = torch.randint(self.training_rows, (min(BATCH, self.training_rows),))
        return cross_entropy(self.log_odds(rows[share]), self.truth[rows], share)

    def validation_loss(self) -> Tensor:
        rows = slice(self.training_rows if self.training_rows < len(self.truth) else 0, None)
        return cross_entropy(self.log_odds(rows), self.truth[rows])

    def arrays(self) -> State:
        weights = {name: weight.cpu().numpy() for name, weight in self.layers.state_dict().items()}
        return weights | {"centre": self.centre, "whitening": self.whitening}


def _whitening(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A centre and a matrix that decorrelate the columns. Path counts are nearly collinear, which slows learning."""
    centre, spread = rows.mean(axis=0, dtype=np.float64), rows.std(axis=0, dtype=np.float64)
    spread[spread < 1e-4] = 1
    standard = (rows - centre) / spread
    variance, axes = np.linalg.eigh(standard.T @ standard / len(rows))
    matrix = (axes / np.sqrt(variance + LEAST_VARIANCE)) @ axes.T / spread[:, None]
    return centre.astype(np.float32), matrix.astype(np.float32)
