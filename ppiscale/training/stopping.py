"""The median stopping rule, by a stage's share of its steps.

It is a plain value and asks no server, so all workers of a fit stop at the same step.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from ppiscale.errors import InputError
from ppiscale.training.checkpoint import Progress

SHARES = np.linspace(0, 1, 21)
LEAST_SHARE = 1 / 3  # before which no stage is stopped
LEAST_PEERS = 4
MARGIN = 0.02  # of the median loss; closer than this, the loss does not tell which will score better

Curves = Mapping[str, list[float]]  # by stage: the best validation loss so far, at each of `SHARES`


class Stopped(InputError):
    """The fit's settings are too poor to go on with."""


def curve(progress: Progress) -> list[float]:
    best = np.minimum.accumulate(progress.validation)
    return np.interp(SHARES * progress.planned, progress.steps, best).tolist()


@dataclass(frozen=True)
class MedianRule:
    medians: Curves

    @classmethod
    def of(cls, peers: Iterable[Curves]) -> Self:
        distinct: dict[str, set[tuple[float, ...]]] = {}  # a stage that several fits shared counts once
        for curves in peers:
            for stage, losses in curves.items():
                distinct.setdefault(stage, set()).add(tuple(losses))
        enough = {stage: list(curves) for stage, curves in distinct.items() if len(curves) >= LEAST_PEERS}
        return cls({stage: np.median(curves, axis=0).tolist() for stage, curves in enough.items()})

    def __call__(self, stage: str, progress: Progress) -> None:
        share = progress.step / progress.planned
        if stage in self.medians and share >= LEAST_SHARE and not progress.done:
            best, median = min(progress.validation), np.interp(share, SHARES, self.medians[stage])
            if best > median + MARGIN * abs(median):
                raise Stopped(f"at {share:.0%} of the {stage}, loss {best:.4g} against a median of {median:.4g}")
