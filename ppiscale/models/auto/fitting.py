"""Fits the evidence on each inner split, the combiners on what it said of the held rows, and the evidence on all."""

from itertools import islice

import numpy as np
from tqdm import tqdm

from ppiscale.models.auto.combining import Combining
from ppiscale.models.auto.evidence import Codes
from ppiscale.models.auto.guests import Guests
from ppiscale.models.auto.inner import inner_splits
from ppiscale.models.auto.lessons import Lessons, lessons
from ppiscale.models.auto.plan import Plan
from ppiscale.models.auto.profiles import fit_evidence
from ppiscale.models.auto.scorer import Scorer
from ppiscale.models.auto.votes import Vote, averaged
from ppiscale.models.linear import SequenceCode
from ppiscale.models.protocol import State, Trainer, TrainingView
from ppiscale.models.weights import named, seeded
from ppiscale.settings.training import TrainSettings

MOST_VALIDATION, USUAL_STEPS = 10_000, 1000
GUEST_ROUNDS = 3


def fit(view: TrainingView, settings: TrainSettings, trainer: Trainer) -> State:
    assert view.features is not None
    auto = settings.auto
    plan, steps = Plan.of(view, auto), auto.steps or view.steps_for(USUAL_STEPS)
    code = SequenceCode.fit(view.features[view.train.touches(view.entities)], auto.code_width)
    splits, rounds = inner_splits(view, Codes.of(code, view.features).wide, plan.signed), []
    for inner in tqdm(islice(splits, plan.rounds), desc="Inner splits", total=plan.rounds, disable=None, leave=False):
        rounds.append(lessons(fit_evidence(inner.view, code, plan), inner.held, inner.weights, view.task))

    evidence, combiners = fit_evidence(view, code, plan), {}
    state = named("code", vars(evidence.code)) | named("evidence", evidence.save())
    val = view.val[np.random.default_rng(view.seed).permutation(len(view.val))[:MOST_VALIDATION]]
    for stage, stopping in lessons(evidence, val, np.ones(len(val), np.float32), view.task).items():
        taught = Lessons.joined([each.pop(stage) for each in rounds])
        with seeded(view.seed):
            combining = Combining(stage, taught, stopping, steps)
        trainer(stage, combining)
        combiners[stage] = combining.learned()
        if vote := Vote.fit(stage, taught, evidence):
            share = view.choices.get("votes", {}).get(stage, vote.share(combiners[stage], stopping))
            combiners[stage], state[f"votes.{stage}"] = averaged(combiners[stage], vote, share), np.array([share])
        state |= named(stage, vars(combiners[stage]))

    if auto.also:  # on further splits: on their own, the combiners would look better than they are
        trials = [
            (inner, Scorer(fit_evidence(inner.view, code, plan), combiners)(inner.held.pairs))
            for inner in islice(splits, GUEST_ROUNDS)
        ]
        if (guests := Guests.fit(list(dict.fromkeys(auto.also)), trials, view, settings, trainer)).models:
            state |= named("guests", guests.save())
    return state | {"codes": evidence.codes.wide, "rounds": np.array([plan.rounds])}
