"""The logistic regression that weighs a few scores against each other."""

import numpy as np

PRIOR_STRENGTH = 20.0  # matters only where rows are few


def logistic(
    scores: np.ndarray, truth: np.ndarray, weights: np.ndarray, prior: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Of `scores` [rows, outputs, columns]: slopes that are near `prior` and not negative, and a bias an output."""
    from scipy.optimize import minimize
    from scipy.special import expit

    _, outputs, columns = scores.shape
    start = np.pad(prior, (0, outputs))

    def loss_and_gradient(point: np.ndarray) -> tuple[float, np.ndarray]:
        logits, away = scores @ point[:columns] + point[columns:], point - start
        error = (expit(logits) - truth) * weights[:, None]
        loss = weights @ (np.logaddexp(0, logits) - logits * truth).sum(axis=1) + PRIOR_STRENGTH / 2 * away @ away
        return loss, np.append(np.tensordot(error, scores), error.sum(axis=0)) + PRIOR_STRENGTH * away

    best = minimize(loss_and_gradient, start, jac=True, bounds=[(0, None)] * columns + [(None, None)] * outputs).x
    return best[:columns], best[columns:]
