"""A second opinion beside a combiner, straight from the closed-form regressions.

A combiner fits what is peculiar to its inner splits too. A logistic regression on a few columns cannot, so their
weighted mean holds up better on pairs unlike those.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ppiscale.data.groups import grouped
from ppiscale.models.auto.combiner import GROUPS, Combiner
from ppiscale.models.auto.combining import moments
from ppiscale.models.auto.evidence import Evidence, Inputs
from ppiscale.models.auto.lessons import Lessons
from ppiscale.models.auto.logistic import logistic

USUAL_SHARE, MOST_SHARE = 0.4, 0.5  # of the log-odds
LEAST_ROWS, MOST_ROWS = 500, 40_000
LIFT = 20  # so that the rectifiers pass a negative vote


@dataclass(frozen=True)
class Vote:
    groups: np.ndarray  # bool [groups]: where it counts
    on_shared: np.ndarray  # [columns]
    on_layer: np.ndarray  # [columns]
    biases: np.ndarray  # [outputs]

    @classmethod
    def fit(cls, stage: str, lessons: Lessons, evidence: Evidence) -> Self | None:
        """The pair kernel votes on the layers. The dot products vote on a link, but only between two new entities."""
        inputs, outputs = lessons.inputs, lessons.truth.shape[1]
        on_shared, on_layer = (np.zeros(each.shape[-1]) for each in inputs[1:])
        if stage == "link":
            groups, slopes, values = np.arange(GROUPS) == 0, on_shared, inputs.shared[:, None]
            columns = evidence.open_walks.size + np.arange(len(evidence.sides))
        else:
            groups, slopes, values = np.full(GROUPS, bool(evidence.kernel)), on_layer, inputs.by_layer
            columns = np.array([evidence.kinds**2])
        rows = np.flatnonzero(groups[inputs.group])
        if len(rows) < LEAST_ROWS:
            return None
        rows = rows[:: len(rows) // MOST_ROWS + 1]
        scores = values[np.ix_(rows, np.arange(outputs), columns)]
        mean, spread = moments(scores)
        fitted, biases = logistic((scores - mean) / spread, lessons.truth[rows], lessons.weights[rows], 0 * mean)
        slopes[columns] = fitted / spread
        return cls(groups, on_shared, on_layer, biases - slopes[columns] @ mean)

    def __call__(self, inputs: Inputs) -> np.ndarray:
        return np.asarray((inputs.shared @ self.on_shared)[:, None] + inputs.by_layer @ self.on_layer + self.biases)

    def share(self, combiner: Combiner, val: Lessons) -> float:
        """What it earns on the validation pairs. The combiner's own rows would always give it nothing."""
        voted = [rows for rows in grouped(val.inputs.group, GROUPS) if self.groups[val.inputs.group[rows]].any()]
        if not voted:
            return USUAL_SHARE
        by_group = (Inputs(*(each[rows] for each in val.inputs)) for rows in voted)
        scores = np.concatenate([np.dstack([combiner(inputs), self(inputs)]) for inputs in by_group])
        rows, usual = np.concatenate(voted), np.array([1 - USUAL_SHARE, USUAL_SHARE])
        slopes, _ = logistic(scores, val.truth[rows], val.weights[rows], usual)
        return min(float(slopes[1] / max(slopes.sum(), 1e-9)), MOST_SHARE)


def averaged(combiner: Combiner, vote: Vote, share: float) -> Combiner:
    """One network for the mean of `combiner` and `vote`, which has `share` of it.

    Two more hidden units do that: the vote, and a constant by which the later biases shrink with the first layer.
    """
    theirs = share * vote.groups[:, None, None]

    def first_layer(own: np.ndarray, voting: np.ndarray, constant: float) -> np.ndarray:
        beside = np.full((len(voting), 1), constant) * (1 - theirs)
        return np.concatenate([own * (1 - theirs), beside, voting[:, None] * theirs], axis=2, dtype=np.float32)

    bias = first_layer(combiner.bias, vote.biases - combiner.last_bias, 1)
    bias[..., -1] += LIFT
    second = np.pad(np.vstack([combiner.second, combiner.second_bias]), (0, 1))
    second[-1, -1] = 1
    return Combiner(
        first_layer(combiner.shared, vote.on_shared, 0),
        first_layer(combiner.by_layer, vote.on_layer, 0),
        bias,
        second,
        np.zeros_like(second[0]),
        np.append(combiner.last, np.float32(1)),
        combiner.last_bias - LIFT,
    )
