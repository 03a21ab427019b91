"""The split and the features: made once for a sweep, or once for each way of making features that it tries."""

from dataclasses import replace

import numpy as np

from ppiscale.errors import InputError
from ppiscale.models.protocol import targets
from ppiscale.search.course import written
from ppiscale.search.space import Point
from ppiscale.search.trial import validation_figures
from ppiscale.sharing import fingerprint
from ppiscale.workflows.problem import Problem, prepare
from ppiscale.workflows.sweeping.spec import Spec

# `prepare` reads no setting of these groups, but for those that name a backbone or its input.
_MODELS_OWN, _YET_READ = ("auto.", "cazi.", "l3.", "backbone.", "baselines.", "engine."), ("l3.backbone", "auto.also")
MOST_VARIANTS = 32


class Problems:
    def __init__(self, spec: Spec) -> None:
        self._space = space = spec.space
        self._names = [name for name in space.names if name in _YET_READ or not name.startswith(_MODELS_OWN)]
        if ranges := [name for name in self._names if name not in space.lists]:
            raise InputError(f"In `space`, {ranges[0]}: each value has the features made again, so list the values.")
        self._points = space.grid(self._names)
        if len(self._points) > MOST_VARIANTS:
            raise InputError(
                f"{', '.join(self._names)} make {len(self._points)} combinations, each with features of its own. "
                f"The limit is {MOST_VARIANTS}."
            )
        self._problems = [prepare(spec.sources, space.settings(point)) for point in self._points]
        self.first = self._problems[0]
        kept = list(map(_pairs, self._problems))
        for point, pairs in zip(self._points, kept, strict=True):
            if pairs != kept[0]:
                raise InputError(
                    f"{written(point)} and {written(self._points[0])} keep different pairs, so their trials could "
                    "not be compared. Remove the entities that one of them leaves out, or run a sweep for each."
                )
        views = [problem.view() for problem in self._problems]
        self._keys = [fingerprint(view) for view in views]
        self.views = dict(zip(self._keys, views, strict=True))

    def view_of(self, point: Point) -> str:
        return self._keys[self._index(point)]

    def problem_of(self, point: Point) -> Problem:
        return replace(self._problems[self._index(point)], settings=self._space.settings(point))

    def checked_metric(self, metric: str | None) -> str:
        metric = metric or ("micro_f1" if self.first.task == "type" else "auprc")
        view = self.views[self._keys[0]]
        blank = np.zeros(targets(view.val, view.task).shape)
        if validation_figures(lambda pairs: blank, view, self.first.layers).get(metric) is None:
            raise InputError(f"The validation pairs of this task and split give no {metric}. Choose another `metric`.")
        return metric

    def _index(self, point: Point) -> int:
        return self._points.index({name: point[name] for name in self._names})


def _pairs(problem: Problem) -> str:
    parts = [(rows.pairs, rows.labels) for rows in vars(problem.split).values()]
    return fingerprint(problem.network.entities.tolist(), parts)
