"""Probabilities for pairs of which another share interacts than in validation, by Bayes' rule."""

import logging

import numpy as np

from ppiscale.errors import InputError
from ppiscale.scoring.trained import Trained

log = logging.getLogger(__name__)


def odds_ratio(trained: Trained, prevalence: float | None) -> float:
    """What the odds of interacting are multiplied by, where that share of the pairs is expected to interact."""
    if prevalence is None:
        return 1.0
    if trained.task == "type":
        raise InputError(
            "--prevalence is the share of pairs that interact, and a model of --task type takes it that all do. "
            "Leave it out."
        )
    if (share := trained.share) is None:
        share = 0.5
        log.warning(
            "This model is of an earlier format, which does not say what share of its validation pairs interact. "
            "A half is assumed, which is right unless its files had 0 labels of their own."
        )
    if share == 1:
        raise InputError("All of this model's validation pairs interact, so --prevalence has no meaning. Leave it out.")
    return prevalence / (1 - prevalence) * (1 - share) / share


def at_odds(probability: np.ndarray, ratio: float) -> np.ndarray:
    """float [pairs, outputs], the first being "interacts at all". A layer's chance given that stays as it is."""
    if ratio == 1:
        return probability
    interacts = probability[:, :1]
    return probability * (ratio / (ratio * interacts + (1 - interacts)))
