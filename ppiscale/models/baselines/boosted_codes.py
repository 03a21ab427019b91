"""XGBoost on the two ends' sequence vectors."""

from collections.abc import Callable

import numpy as np
import torch

from ppiscale.features.entities import EntityFeatures
from ppiscale.models.baselines.topology import mixed, prior, sample
from ppiscale.models.baselines.trees import boost, leaf_sum
from ppiscale.models.experts import pair_features
from ppiscale.models.linear import SequenceCode
from ppiscale.models.protocol import ArrayModel, Trainer, TrainingView, targets
from ppiscale.models.weights import named, part_of

CODE_WIDTH, ROUNDS, BINS = 64, 300, 32
MOST_ROWS, STOPPING_ROWS, PAIRS_AT_ONCE = 500_000, 20_000, 1 << 14
PARAMETERS = {"eta": 0.1, "max_depth": 8, "max_bin": BINS, "colsample_bytree": 0.3}


class BoostedCodes(ArrayModel):
    """A booster for each output, on the sum, difference and product of the ends' codes."""

    known_basis = new_basis = "sequence"

    def fit(self, view: TrainingView, trainer: Trainer) -> None:
        import xgboost

        assert view.features is not None
        code = SequenceCode.fit(view.features[view.train.touches(view.entities)], CODE_WIDTH)
        limits, codes = ((view.train, MOST_ROWS), (view.val, STOPPING_ROWS)), code(view.features)
        train, val = (rows[sample(len(rows), most, view.seed)] for rows, most in limits)
        data = xgboost.QuantileDMatrix(_features(codes, train.pairs, view.directed), max_bin=BINS)
        val_features, answers = _features(codes, val.pairs, view.directed), targets(train, view.task).T
        self.state = named("code", vars(code)) | {"directed": np.array([view.directed])}
        self.state["starts"] = np.concatenate([prior(truth) for truth in answers])
        rounds = max(1, round(ROUNDS * self.settings.baselines.effort))
        for output, (truth, val_truth) in enumerate(zip(answers, targets(val, view.task).T, strict=True)):
            if mixed(truth):
                data.set_label(truth)
                parameters = PARAMETERS | {"seed": view.seed}
                self.state |= named(
                    str(output), boost(data, (val_features, val_truth), parameters, rounds, prior(truth))
                )

    def scorer(self, features: EntityFeatures | None) -> Callable[[np.ndarray], np.ndarray]:
        assert features is not None
        codes, starts = SequenceCode(**part_of(self.state, "code"))(features), self.state["starts"]
        boosters = [part_of(self.state, str(output)) for output in range(len(starts))]

        def score(pairs: np.ndarray) -> np.ndarray:
            rows = _features(codes, pairs, bool(self.state["directed"][0]))
            return starts + np.stack([leaf_sum(each, rows) if each else np.zeros(len(rows)) for each in boosters], 1)

        return lambda pairs: np.concatenate(list(map(score, np.array_split(pairs, len(pairs) // PAIRS_AT_ONCE + 1))))


def _features(codes: np.ndarray, pairs: np.ndarray, directed: bool) -> np.ndarray:
    source, target = torch.from_numpy(codes[pairs.T])
    return pair_features(source, target, directed).numpy()
