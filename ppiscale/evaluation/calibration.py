"""From a model's log-odds to probabilities and yes-or-no calls, learned on validation pairs."""

from dataclasses import dataclass

import numpy as np

from ppiscale.settings.training import Task

# Keeps a map that few rows support near the one that it starts from; about the evidence of 20 rows.
PRIOR_STRENGTH = 5.0
LEAST_SLOPE = 0.01  # a map never reverses the model's ranking
MOST_EXPONENT = 700  # that float64 holds


@dataclass(frozen=True)
class Calibration:
    """Platt scaling for each output, apart for pairs with 0, 1 and 2 ends that have training edges."""

    maps: np.ndarray  # float [3, outputs, (slope, intercept)]
    thresholds: np.ndarray  # float [outputs], where validation F1 is best

    def probabilities(self, log_odds: np.ndarray, connected_ends: np.ndarray, task: Task) -> np.ndarray:
        """float [pairs, outputs]"""
        slope, intercept = (each.take(connected_ends, axis=0) for each in np.moveaxis(self.maps, -1, 0))
        probability = 1 / (1 + np.exp(np.minimum(-(log_odds * slope + intercept), MOST_EXPONENT)))
        if task == "multiplex":  # to interact in some layer is at least as likely as in any one
            probability[:, 0] = probability.max(axis=1)
        return probability


def calibrate(truth: np.ndarray, log_odds: np.ndarray, connected_ends: np.ndarray, task: Task) -> Calibration:
    from ppiscale.evaluation.metrics import Curve  # scipy.stats is slow to import, and `predict` does not need it

    maps = np.empty((3, truth.shape[1], 2))
    for output, (answers, scores) in enumerate(zip(truth.T, log_odds.T, strict=True)):
        pooled = _platt(answers, scores, np.array([1.0, 0.0]))
        for ends in range(3):
            maps[ends, output] = _platt(answers[connected_ends == ends], scores[connected_ends == ends], pooled)
    probability = Calibration(maps, np.empty(0)).probabilities(log_odds, connected_ends, task)
    thresholds = [
        _just_below(Curve.of(answers, scores).best_f1_threshold, scores) if answers.any() else 0.5
        for answers, scores in zip(truth.T, probability.T, strict=True)
    ]
    return Calibration(maps, np.array(thresholds))


def _just_below(threshold: float, scores: np.ndarray) -> float:
    """Midway to the next score, so that rounding does not decide the call of the pair that set the threshold."""
    return (threshold + scores[scores < threshold].max(initial=0)) / 2


def _platt(truth: np.ndarray, scores: np.ndarray, prior: np.ndarray) -> np.ndarray:
    from scipy.optimize import minimize
    from scipy.special import expit

    def loss_and_gradient(line: np.ndarray) -> tuple[float, np.ndarray]:
        logits, away = line[0] * scores + line[1], line - prior
        error = expit(logits) - truth
        loss = np.logaddexp(0, logits).sum() - logits[truth].sum() + PRIOR_STRENGTH / 2 * away @ away
        return loss, np.array([error @ scores, error.sum()]) + PRIOR_STRENGTH * away

    return minimize(loss_and_gradient, prior, jac=True, bounds=[(LEAST_SLOPE, None), (None, None)]).x
