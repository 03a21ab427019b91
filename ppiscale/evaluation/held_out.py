"""Calibrates a scorer on the validation pairs, and judges it on those and on the test pairs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ppiscale.data.network import Rows
from ppiscale.evaluation.calibration import Calibration, calibrate
from ppiscale.evaluation.metrics import metrics_by_seen
from ppiscale.models.protocol import TrainingView, targets


@dataclass(frozen=True)
class Evaluation:
    calibration: Calibration
    metrics: dict[str, Any]  # by part: `val`, and `test` if there is one
    # Of the test pairs or, if there are none, of the validation pairs:
    truth: np.ndarray  # bool [rows, outputs]
    probability: np.ndarray  # float [rows, outputs]
    ends_seen: np.ndarray  # int [rows]


def evaluate(
    score: Callable[[np.ndarray], np.ndarray], view: TrainingView, test: Rows, layers: tuple[str, ...]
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
    return Evaluation(calibration, metrics, truth, probability, ends_seen)
