"""Fits the evidence on each inner split, the combiners on what it said of the held rows, and the evidence on all."""

import logging
from itertools import islice

import numpy as np
from tqdm import tqdm

from ppiscale.models.auto.combining import Combining
from ppiscale.models.auto.evidence import Codes
from ppiscale.models.auto.inner import inner_splits
from ppiscale.models.auto.lessons import Lessons, lessons
from ppiscale.models.auto.plan import Plan
from ppiscale.models.auto.profiles import fit_evidence
from ppiscale.models.linear import SequenceCode
from ppiscale.models.protocol import State, Trainer, TrainingView
from ppiscale.models.weights import named, seeded
from ppiscale.settings.auto import AutoSettings

log = logging.getLogger(__name__)

MOST_VALIDATION, USUAL_STEPS = 10_000, 1000


def fit(view: TrainingView, settings: AutoSettings, trainer: Trainer) -> State:
    assert view.features is not None
    plan = Plan.of(view, settings)
    code = SequenceCode.fit(view.features[view.train.touches(view.entities)], settings.code_width)
    codes = Codes.of(code, view.features)
    splits = islice(inner_splits(view, codes.wide, plan.signed), plan.rounds)
    rounds = [
        lessons(fit_evidence(inner.view, codes, plan), inner.held, inner.weights, view.task)
        for inner in tqdm(splits, desc="Inner splits", total=plan.rounds, disable=None, leave=False)
    ]
    evidence = fit_evidence(view, codes, plan)
    val = view.val[np.random.default_rng(view.seed).permutation(len(view.val))[:MOST_VALIDATION]]
    state = (
        named("code", vars(code)) | named("evidence", evidence.save()) | {"codes": codes.wide, "plan": np.array(plan)}
    )
    for stage, stopping in lessons(evidence, val, np.ones(len(val), np.float32), view.task).items():
        with seeded(view.seed):
            train = Lessons.joined([each.pop(stage) for each in rounds])
            combining = Combining(stage, train, stopping, settings.steps or view.steps_for(USUAL_STEPS))
        trainer(stage, combining)
        state |= named(stage, vars(combining.learned()))
    return state
