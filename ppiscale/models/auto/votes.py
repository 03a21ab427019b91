"""A second opinion beside a combiner, straight from the closed-form regressions.

A combiner fits what is peculiar to its inner splits too. A logistic regression on a few columns cannot, so their
weighted mean holds up better on pairs unlike those.
"""

import numpy as np

from ppiscale.models.auto.combiner import GROUPS, Combiner
from ppiscale.models.auto.combining import moments
from ppiscale.models.auto.evidence import Evidence
from ppiscale.models.auto.lessons import Lessons
from ppiscale.models.auto.logistic import logistic

SHARE = 0.4  # of the log-odds
LEAST_ROWS, MOST_ROWS = 500, 40_000
LIFT = 20  # so that the rectifiers pass a negative vote


def with_vote(combiner: Combiner, stage: str, lessons: Lessons, evidence: Evidence) -> Combiner:
    """The pair kernel votes on the layers. The dot products vote on a link, but only between two new entities."""
    inputs, outputs = lessons.inputs, lessons.truth.shape[1]
    on_shared, on_layer = (np.zeros(each.shape[-1]) for each in inputs[1:])
    if stage == "link":
        groups, slopes, values = [0], on_shared, inputs.shared[:, None]
        columns = evidence.open_walks.size + np.arange(len(evidence.sides))
    else:
        groups, slopes, values = [*range(GROUPS)] * bool(evidence.kernel), on_layer, inputs.by_layer
        columns = np.array([evidence.kinds**2])
    rows = np.flatnonzero(np.isin(inputs.group, groups))
    if len(rows) < LEAST_ROWS:
        return combiner
    rows = rows[:: len(rows) // MOST_ROWS + 1]
    scores = values[np.ix_(rows, np.arange(outputs), columns)]
    mean, spread = moments(scores)
    fitted, biases = logistic((scores - mean) / spread, lessons.truth[rows], lessons.weights[rows], 0 * mean)
    slopes[columns] = fitted / spread
    shares = SHARE * np.isin(range(GROUPS), groups)
    return averaged(combiner, shares, on_shared, on_layer, biases - slopes[columns] @ mean)


def averaged(
    combiner: Combiner, shares: np.ndarray, on_shared: np.ndarray, on_layer: np.ndarray, biases: np.ndarray
) -> Combiner:
    """One network for the mean of `combiner` and a linear vote, which has `shares` [groups] of it.

    Two more hidden units do that: the vote, and a constant by which the later biases shrink with the first layer.
    """
    theirs = shares[:, None, None]

    def first_layer(own: np.ndarray, vote: np.ndarray, constant: float) -> np.ndarray:
        beside = np.full((len(vote), 1), constant) * (1 - theirs)
        return np.concatenate([own * (1 - theirs), beside, vote[:, None] * theirs], axis=2, dtype=np.float32)

    bias = first_layer(combiner.bias, biases - combiner.last_bias, 1)
    bias[..., -1] += LIFT
    second = np.pad(np.vstack([combiner.second, combiner.second_bias]), (0, 1))
    second[-1, -1] = 1
    return Combiner(
        first_layer(combiner.shared, on_shared, 0),
        first_layer(combiner.by_layer, on_layer, 0),
        bias,
        second,
        np.zeros_like(second[0]),
        np.append(combiner.last, np.float32(1)),
        combiner.last_bias - LIFT,
    )
