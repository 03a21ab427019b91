"""The course of a search: which trial starts next, and what follows when one ends."""

import itertools
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime

import numpy as np

from ppiscale.errors import InputError
from ppiscale.search.ledger import Ledger, Outcome, Trial
from ppiscale.search.space import Point, Space
from ppiscale.search.study import propose
from ppiscale.search.trial import Common, Order
from ppiscale.settings.base import shown
from ppiscale.settings.sweep import SweepSettings
from ppiscale.training.stopping import LEAST_PEERS, MedianRule

log = logging.getLogger(__name__)

HOPELESS = 20  # failures without one success
# Validation losses are compared only among trials that agree in these, which change what the loss means.
_DEFINE_THE_LOSS = ("model", "cazi.preset", "cazi.conditional", "l3.backbone", "backbone.rescaled")


@dataclass
class Course:
    space: Space
    settings: SweepSettings
    common: Common
    ledger: Ledger
    view_of: Callable[[Point], str]
    ended: Callable[[Trial], None] = lambda trial: None
    _waiting: list[Trial] = field(init=False)  # those that an earlier attempt left unfinished
    _origin: float = field(init=False)

    def __post_init__(self) -> None:
        self._origin = time.monotonic() - max((trial.elapsed for trial in self.ledger.trials.values()), default=0)
        self._waiting = self.ledger.having("running")
        if not self.ledger.having("complete") and self.is_over:  # all failed, and the cause may have been cured since
            for trial in self.ledger.having("failed", "stopped"):
                self.ledger.forget(trial)
            self._origin = time.monotonic()

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._origin

    @property
    def planned(self) -> int:
        return int(min(self.settings.most_trials, self.space.size))

    @property
    def is_over(self) -> bool:
        """Whether no more trials will start."""
        late = self.settings.minutes is not None and self.elapsed >= 60 * self.settings.minutes
        hopeless = len(self.ledger.having("failed")) >= HOPELESS and not self.ledger.having("complete")
        spent = len(self.ledger.trials) >= self.planned or (late and bool(self.ledger.trials)) or hopeless
        return spent and not self._waiting

    @property
    def best(self) -> Trial | None:
        """Of equals, the earliest."""
        complete = self.ledger.having("complete")
        return max(complete, key=lambda trial: self.common.sign * (trial.outcome.score or 0), default=None)

    def start(self) -> tuple[int, Order] | None:
        """The next trial's number and order; None if there is none."""
        while not self.is_over:
            trial = self._waiting.pop(0) if self._waiting else self._new()
            log.info("Trial %d starts: %s", trial.number, written(trial.point))
            try:
                return trial.number, self._order(trial)
            except InputError as error:  # each value is valid, but not these together
                self.end(trial.number, Outcome(state="failed", reason=str(error)))
        return None

    def end(self, number: int, outcome: Outcome) -> None:
        former = self.best
        trial = self.ledger.trials[number].model_copy(update={"outcome": outcome, "elapsed": self.elapsed})
        self.ledger.record(trial)
        best = self.best
        for each in (former, trial):
            if each and each is not best:
                self.ledger.clear_work(each)
        result = f"{self.common.metric} {outcome.score:.4f}" if outcome.score is not None else outcome.state
        log.info(
            "Trial %d: %s in %.1f s%s [%d%s done%s]", number, result, outcome.seconds,
            f" ({last_line(outcome.reason)})" if outcome.reason else "",
            len(self.ledger.having("complete", "stopped", "failed")),
            "" if self.settings.minutes and not self.settings.trials else f" of {self.planned}",
            f"; best {best.outcome.score:.4f}, trial {best.number}" if best else "",
        )  # fmt: skip
        self.ended(trial)

    def _new(self) -> Trial:
        trials = self.ledger.trials
        point = propose(self.space, list(trials.values()), self.common.sign, self.settings.search_seed)
        number = next(number for number in itertools.count() if number not in trials)
        trial = Trial(number=number, point=point, started=datetime.now(UTC), elapsed=self.elapsed)
        self.ledger.clear_work(trial)  # of another point, if its record was deleted
        self.ledger.record(trial)
        return trial

    def _order(self, trial: Trial) -> Order:
        peers = self.ledger.having("complete") if self.settings.stop_early else []
        alike = [
            peer for peer in peers if all(peer.point.get(name) == trial.point.get(name) for name in _DEFINE_THE_LOSS)
        ]
        means = [np.cumsum(peer.outcome.scores) / np.arange(1, self.common.seeds + 1) for peer in peers]
        return Order(
            settings=self.space.settings(trial.point),
            view=self.view_of(trial.point),
            work=self.ledger.work(trial),
            rule=MedianRule.of(peer.outcome.curves for peer in alike),
            medians=np.median(means, axis=0).tolist() if len(peers) >= LEAST_PEERS else [],
        )


def written(point: Point) -> str:
    return " ".join(f"{name}={shown(value)}" for name, value in point.items())


def last_line(reason: str) -> str:
    """Of a traceback, the error."""
    return reason.strip().rpartition("\n")[2]
