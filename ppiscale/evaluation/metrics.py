"""How well probabilities match the answers. A figure that the rows cannot give is None."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ppiscale.settings.training import Task

CALIBRATION_BINS = 10
SEEN = {"both": 2, "one": 1, "neither": 0}


@dataclass(frozen=True)
class Curve:
    """Counts of what is called at each distinct score, best score first. One sort serves every ranking figure."""

    scores: np.ndarray
    called: np.ndarray
    hits: np.ndarray

    @classmethod
    def of(cls, truth: np.ndarray, scores: np.ndarray) -> Curve:
        order = np.argsort(-scores)
        last = np.flatnonzero(np.append(np.diff(scores[order]) != 0, True))
        return cls(scores[order][last], last + 1, np.cumsum(truth[order])[last])

    @property
    def precision(self) -> np.ndarray:
        return self.hits / self.called

    @property
    def recall(self) -> np.ndarray:
        return self.hits / self.hits[-1]

    @property
    def auroc(self) -> float:
        misses = self.called - self.hits
        return float(np.trapezoid(np.append(0, self.recall), np.append(0, misses / misses[-1])))

    @property
    def auprc(self) -> float:
        """Average precision, without interpolation."""
        return float(np.diff(self.recall, prepend=0) @ self.precision)

    @property
    def best_f1_threshold(self) -> float:
        return float(self.scores[np.argmax(self.hits / (self.called + self.hits[-1]))])


def reliability(truth: np.ndarray, probability: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows, mean probability and share of positives in each equal-width bin that has rows."""
    bins = np.minimum((probability * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    rows = np.bincount(bins)
    used = rows > 0
    return rows[used], np.bincount(bins, probability)[used] / rows[used], np.bincount(bins, truth)[used] / rows[used]


def binary_metrics(truth: np.ndarray, probability: np.ndarray) -> dict[str, float | None]:
    """AUROC, AUPRC, Brier score and expected calibration error of bool [rows] against float [rows]."""
    figures: dict[str, float | None] = dict.fromkeys(("auroc", "auprc", "brier", "ece"))
    if len(truth):
        rows, claimed, observed = reliability(truth, probability)
        figures["brier"] = float(np.mean((probability - truth) ** 2))
        figures["ece"] = float(rows @ np.abs(claimed - observed) / len(truth))
    if 0 < truth.sum() < len(truth):
        curve = Curve.of(truth, probability)
        figures |= {"auroc": curve.auroc, "auprc": curve.auprc}
    return figures


def metrics(
    truth: np.ndarray, probability: np.ndarray, thresholds: np.ndarray, task: Task, layers: tuple[str, ...]
) -> dict[str, Any]:
    """All figures for [rows, outputs]. The headline is the mean over layers; for `link`, the one output."""
    outputs = [
        {"positives": int(answers.sum()), **binary_metrics(answers, scores)}
        for answers, scores in zip(truth.T, probability.T, strict=True)
    ]
    labels = slice(1 if task == "multiplex" else 0, None)
    answers, called = truth[:, labels], (probability >= thresholds)[:, labels]
    figures: dict[str, Any] = {
        "pairs": len(truth),
        "interacting": int(truth.any(axis=1).sum()),
        **{name: _mean([output[name] for output in outputs[labels]]) for name in ("auroc", "auprc", "brier", "ece")},
        "micro_f1": _share(2 * (answers & called).sum(), answers.sum() + called.sum()),
        "hamming_score": _share((answers == called).sum(), answers.size),
        # Of the likelier answer. On a hard, balanced task the threshold of the best F1 calls nearly everything.
        "accuracy": _share((answers == (probability[:, labels] >= 0.5)).sum(), answers.size),
        "subset_accuracy": _share((answers == called).all(axis=1).sum(), len(truth)),
    }
    if task == "multiplex":
        figures["any_layer"] = outputs[0]
    if task != "link":
        figures["per_sample_auroc"] = _per_sample_auroc(answers, probability[:, labels])
        figures["layers"] = dict(zip(layers, outputs[labels], strict=True))
    return figures


def metrics_by_seen(
    truth: np.ndarray,
    probability: np.ndarray,
    ends_seen: np.ndarray,
    thresholds: np.ndarray,
    task: Task,
    layers: tuple[str, ...],
) -> dict[str, Any]:
    """`metrics` of all rows, and again by how many ends (int [rows]) training saw."""

    def of(chosen: np.ndarray) -> dict[str, Any]:
        return metrics(truth[chosen], probability[chosen], thresholds, task, layers)

    by_seen = {name: of(ends_seen == ends) for name, ends in SEEN.items()}
    return of(ends_seen >= 0) | {"by_seen": by_seen, "with_new_end": of(ends_seen < 2)}


def _per_sample_auroc(truth: np.ndarray, probability: np.ndarray) -> float | None:
    """How well a pair's own layers are ranked, averaged over pairs that are in some layers but not all."""
    from scipy.stats import rankdata  # slow to import, and an audit does not need it

    present, layers = truth.sum(axis=1), truth.shape[1]
    mixed = (present > 0) & (present < layers)
    if not mixed.any():
        return None
    present, ranks = present[mixed], rankdata(probability[mixed], axis=1)
    wins = (ranks * truth[mixed]).sum(axis=1) - present * (present + 1) / 2
    return float(np.mean(wins / (present * (layers - present))))


def _share(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def _mean(figures: list[Any]) -> float | None:
    known = [figure for figure in figures if figure is not None]
    return _share(sum(known), len(known))
