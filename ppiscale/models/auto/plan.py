"""What suits a task of a given size, within the time budget."""

import logging
from typing import NamedTuple

import numpy as np

from ppiscale.models.protocol import TrainingView
from ppiscale.settings.auto import AutoSettings

log = logging.getLogger(__name__)

MOST_EXACT_EDGES = 7000  # for the pair kernel, whose exact form takes cubic time
LEAST_ROUNDS, USEFUL_ROUNDS, MOST_ROUNDS = 2, 6, 12
USEFUL_ROWS = 30_000  # held out over all rounds; more teach the combiners nothing
HELD_SHARE = 0.25
MATCHED_SHARE = 0.9
FLOPS, STEPS_A_SECOND = 5e10, 3e8  # what two cores manage in dense products, and along edges
FIXED_SECONDS = 60  # for the combiners, the baselines and the report


class Plan(NamedTuple):
    rounds: int  # inner splits
    signed: bool  # whether the negative rows are evidence too
    kernel: bool  # whether layers have a pair kernel

    @classmethod
    def of(cls, view: TrainingView, settings: AutoSettings) -> Plan:
        edges = int(view.train.interacts.sum())
        # Multiplex models are screened, and past the exact form degrees have enough edges to tell the layers.
        kernel = view.task == "type" or (view.task == "multiplex" and edges <= MOST_EXACT_EDGES)
        useful = int(np.clip(USEFUL_ROWS / (HELD_SHARE * edges), USEFUL_ROUNDS, MOST_ROUNDS))
        each = _seconds_a_round(view, settings.code_width, kernel)
        affordable = int((60 * settings.minutes - FIXED_SECONDS) / each) - 1  # the last fit is on all training pairs
        if settings.rounds is None and affordable < LEAST_ROUNDS:
            least = (FIXED_SECONDS + each * (LEAST_ROUNDS + 1)) / 60
            log.warning("The least that auto can do takes about %.0f minutes on 2 cores, which is over budget.", least)
        return cls(settings.rounds or max(min(useful, affordable), LEAST_ROUNDS), _negatives_inform(view), kernel)


def _negatives_inform(view: TrainingView) -> bool:
    """Uniform ones say nothing. Degree-matched ones would give an inner split away, by what an entity lacks of each."""
    if len(view.spare) or view.train.interacts.all():
        return False
    yes, no = (
        np.bincount(view.train.pairs[rows].ravel(), minlength=view.entities)
        for rows in (view.train.interacts, ~view.train.interacts)
    )
    return bool((yes == no)[yes + no > 0].mean() < MATCHED_SHARE)


def _seconds_a_round(view: TrainingView, code_width: int, kernel: bool) -> float:
    from ppiscale.models.auto import kernel as pair_kernel
    from ppiscale.models.auto import profiles, steps

    degree = np.bincount(view.topology.ravel(), minlength=view.entities).astype(float)
    seen, edges = float(np.count_nonzero(degree)), float(view.train.interacts.sum())
    landmarks, candidates = min(seen, profiles.LANDMARKS), min(seen, steps.MOST_CANDIDATES)
    flops = landmarks**3 + 2 * view.entities * (candidates + landmarks) * code_width
    if kernel:
        rows, support = min(edges, pair_kernel.MOST_ROWS), pair_kernel.SUPPORT
        flops += edges**3 / 2 if edges <= MOST_EXACT_EDGES else 3 * rows * support**2
    channels = 1 + (view.train.labels.shape[1] if view.task != "link" else 0)
    walked = (degree @ degree + 200 * edges) * (3 + channels / 4) + 6 * view.entities * candidates
    return float(0.3 + flops / FLOPS + walked / STEPS_A_SECOND)
