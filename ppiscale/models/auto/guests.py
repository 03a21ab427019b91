"""Whole models of the catalog beside the evidence, each with the weight that it earns on inner splits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ppiscale.data.network import Rows, pair_keys
from ppiscale.errors import InputError
from ppiscale.features.entities import EntityFeatures
from ppiscale.models.auto.inner import Inner
from ppiscale.models.auto.logistic import logistic
from ppiscale.models.catalog import model_class
from ppiscale.models.protocol import Model, State, Trainer, TrainingView, targets
from ppiscale.models.weights import named, part_of
from ppiscale.settings.training import TrainSettings

LEAST_WEIGHT = 0.1  # in some group of pairs; a model with less is not worth its time in scoring

Score = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Guests:
    models: dict[str, Model]
    weights: np.ndarray  # [ends seen, 1 + models]: of the evidence's log-odds, then of each model's
    biases: np.ndarray  # [ends seen, outputs]

    @classmethod
    def fit(
        cls,
        names: Sequence[str],
        trials: Sequence[tuple[Inner, np.ndarray]],
        view: TrainingView,
        settings: TrainSettings,
        trainer: Trainer,
    ) -> Self:
        """`trials`: inner splits, each with the evidence's log-odds of its held rows."""

        def fitted(name: str, view: TrainingView, run: str) -> Model:
            model = model_class(name)(settings)
            model.fit(view, lambda stage, objective: trainer(f"{name}{run}-{stage}", objective))
            return model

        scores, seen = [], []
        for number, (inner, own) in enumerate(trials, 1):
            tried = (fitted(name, _with_negatives(inner, view), f"-{number}") for name in names)
            scores.append(np.stack([own, *(each.scorer(view.features)(inner.held.pairs) for each in tried)], axis=2))
            seen.append(inner.view.train.touches(view.entities)[inner.held.pairs].sum(axis=1))
        truth = np.concatenate([targets(inner.held, view.task) for inner, _ in trials])
        rows = np.concatenate(scores), truth, np.concatenate([inner.weights for inner, _ in trials])

        def mixed(columns: np.ndarray) -> list[np.ndarray]:
            groups = (np.concatenate(seen) == ends for ends in range(3))
            alone = np.eye(len(columns))[0]  # a group with few rows keeps to the evidence
            mixes = [logistic(rows[0][group][..., columns], rows[1][group], rows[2][group], alone) for group in groups]
            return [np.stack(each) for each in zip(*mixes, strict=True)]

        kept = 1 + np.flatnonzero(mixed(np.arange(1 + len(names)))[0][:, 1:].max(axis=0) >= LEAST_WEIGHT)
        models = {name: fitted(name, view, "") for at, name in enumerate(names, 1) if at in kept}
        return cls(models, *mixed(np.append(0, kept)))

    def save(self) -> State:
        state = {"weights": self.weights, "biases": self.biases}
        for at, (name, model) in enumerate(self.models.items()):
            state |= {f"name{at}": np.frombuffer(name.encode(), np.uint8)} | named(f"model{at}", model.save())
        return state

    @classmethod
    def load(cls, state: State, settings: TrainSettings) -> Self:
        names = [state[f"name{at}"].tobytes().decode() for at in range(state["weights"].shape[1] - 1)]
        models = {name: model_class(name)(settings).load(part_of(state, f"model{at}")) for at, name in enumerate(names)}
        return cls(models, state["weights"], state["biases"])

    def scorer(self, own: Score, seen: np.ndarray, features: EntityFeatures) -> Score:
        """`seen`: bool [entities]"""
        scorers = [own, *(model.scorer(features) for model in self.models.values())]

        def score(pairs: np.ndarray) -> np.ndarray:
            ends = seen[pairs].sum(axis=1)
            return self.biases[ends] + sum(
                self.weights[ends, at, None] * each(pairs) for at, each in enumerate(scorers)
            )

        return score


def check_guests(names: Sequence[str], settings: TrainSettings) -> None:
    for name in names:
        if name == "auto" or model_class(name).reads(settings) != "vectors":
            raise InputError(f"Setting auto.also takes other models that read vectors or topology, and not {name!r}.")


def _with_negatives(inner: Inner, outer: TrainingView) -> TrainingView:
    """The inner split as other models expect a view: with negatives among its own entities, none of them held."""
    seen, held = inner.view.train.touches(outer.entities), pair_keys(inner.held.pairs, outer.directed)

    def usable(pairs: np.ndarray) -> np.ndarray:
        return np.asarray(seen[pairs].all(axis=1) & ~np.isin(pair_keys(pairs, outer.directed), held))

    negatives: Rows = outer.train[~outer.train.interacts]
    train = inner.view.train.edges + negatives[usable(negatives.pairs)]
    return replace(inner.view, train=train, spare=outer.spare[usable(outer.spare)])
