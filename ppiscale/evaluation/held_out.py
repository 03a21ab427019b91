"""Calibrates a scorer on the validation pairs, and judges it on those and on the test pairs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ppiscale.data.network import Rows
from ppiscale.evaluation.calibration import Calibration, calibrate
from ppiscale.evaluation.metrics import metrics_by_seen
from ppiscale.evaluation.ranking import Ranking
from ppiscale.models.protocol import TrainingView, targets


@dataclass(frozen=True)
class Evaluation:
    calibration: Calibration
    metrics: dict[str, Any]  # by part: `val`, and `test` if there is one
    # Of the test pairs or, if there are none, of the validation pairs:
    truth: np.ndarray  # bool [rows, outputs]
    probability: np.ndarray  # float [rows, outputs]
    ends_seen: np.ndarray  # int [rows]

    @property
    def share(self) -> float:
        """Of the pairs that the calibration saw, those that interact."""
        return float(self.metrics["val"]["interacting"] / self.metrics["val"]["pairs"])


def evaluate(
    score: Callable[[np.ndarray], np.ndarray],
    view: TrainingView,
    test: Rows,
    layers: tuple[str, ...],
    ranking: Ranking | None = None,
) -> Evaluation:
    connected, metrics = view.connected, {}
    seen = view.train.touches(view.entities) | connected  # from shards, the view holds only a sample of the edges
    for part, rows in ({"val": view.val} | ({"test": test} if len(test) else {})).items():
        truth, log_odds, connected_ends = targets(rows, view.task), score(rows.pairs), connected[rows.pairs].sum(axis=1)
        if part == "val":
            calibration = calibrate(truth, log_odds, connected_ends, view.task)
        probability = calibration.probabilities(log_odds, connected_ends, view.task)
        ends_seen = seen[rows.pairs].sum(axis=1)
        metrics[part] = metrics_by_seen(truth, probability, ends_seen, calibration.thresholds, view.task, layers)

    def any_interaction(pairs: np.ndarray) -> np.ndarray:
        return calibration.probabilities(score(pairs), connected[pairs].sum(axis=1), view.task)[:, 0]

    if ranking:
        metrics[part]["screen"] = ranking.figures(any_interaction)
    return Evaluation(calibration, metrics, truth, probability, ends_seen)
