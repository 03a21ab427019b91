"""What Optuna makes of the trials so far: which settings to try next, and which of them matter."""

from collections.abc import Collection

import numpy as np
import optuna
from optuna.samplers import BaseSampler, RandomSampler, TPESampler
from optuna.trial import TrialState

from ppiscale.search.ledger import Trial
from ppiscale.search.space import Point, Space

RANDOM_TRIALS = 8  # before the sampler has enough to go by
ASKS = 8  # for a point that has not been tried; then any such point will do
LEAST_FOR_IMPORTANCE = 5

# The sampler ranks pruned trials last, but would forget failed ones and try their like again.
_STATES = {
    "running": TrialState.RUNNING,
    "complete": TrialState.COMPLETE,
    "stopped": TrialState.PRUNED,
    "failed": TrialState.PRUNED,
}


def propose(space: Space, trials: Collection[Trial], sign: int, seed: int) -> Point:
    """A point that is none of the `trials`', of which the space must have one left. The first is `space.start`.

    It depends on the arguments alone, so a resumed search needs no saved state. `sign` is -1 if lower is better.
    """
    seed = int(np.random.SeedSequence([seed, len(trials)]).generate_state(1)[0])
    study = _study(space, trials, sign, TPESampler(n_startup_trials=RANDOM_TRIALS, seed=seed))
    if not trials:
        study.enqueue_trial(space.encode(space.start))
    tried, asked = [trial.point for trial in trials], 0
    while (point := space.decode(study.ask(space.distributions).params)) in tried:
        if (asked := asked + 1) == ASKS:
            study.sampler = RandomSampler(seed)
    return point


def importances(space: Space, trials: Collection[Trial]) -> dict[str, float]:
    """Each setting's share of the variation in the complete trials' scores (fANOVA); empty if they cannot tell."""
    scores = [trial.outcome.score for trial in trials if trial.outcome.score is not None]
    if len(scores) < LEAST_FOR_IMPORTANCE or len(set(scores)) == 1:
        return {}
    evaluator = optuna.importance.FanovaImportanceEvaluator(n_trees=32, max_depth=8, seed=0)
    return optuna.importance.get_param_importances(_study(space, trials, 1, RandomSampler()), evaluator=evaluator)


def _study(space: Space, trials: Collection[Trial], sign: int, sampler: BaseSampler) -> optuna.Study:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(direction="maximize" if sign > 0 else "minimize", sampler=sampler)
    optuna.logging.set_verbosity(verbosity)
    study.add_trials(
        optuna.create_trial(
            state=_STATES[trial.outcome.state],
            value=trial.outcome.score,
            params=space.encode(trial.point),
            distributions=space.distributions,
        )
        for trial in trials
    )
    return study
