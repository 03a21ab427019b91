"""The settings that a sweep varies, each value checked before any work starts."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pydantic
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from ppiscale.errors import InputError
from ppiscale.models.catalog import model_class
from ppiscale.settings.base import flatten, hint
from ppiscale.settings.training import TrainSettings

Point = dict[str, Any]  # a value for each setting of the space

_CHANGE_THE_PAIRS = "changes which pairs validate and test, so trials could not be compared and would see test pairs"
_FIXED = {
    ("seed",): f"{_CHANGE_THE_PAIRS}. For several seeds in each trial, give `seeds: N`",
    ("split", "task", "directed", "merge_rare_layers", "holdout", "read", "embed.id_map", "embed.max_missing"): (
        f"{_CHANGE_THE_PAIRS}. Run one sweep for each value"
    ),
    ("refit", "workers", "engine.device", "engine.offload"): "does not change a validation score. Set it under `train`",
}
_OWN_GROUPS = {"auto", "cazi", "l3"}  # of settings, read only by the model of that name
_RANGE = "Write a list such as [4, 16], or a range such as {low: 0.001, high: 0.1, log: true}."


class _Range(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(extra="forbid", allow_inf_nan=False)

    low: float = pydantic.Field(validation_alias=pydantic.AliasChoices("low", "min"))
    high: float = pydantic.Field(validation_alias=pydantic.AliasChoices("high", "max"))
    log: bool = False
    step: float | None = pydantic.Field(None, gt=0)


@dataclass(frozen=True)
class Space:
    given: Mapping[str, Any]  # the dotted settings that the user fixed; not resolved, so that a preset may vary
    distributions: dict[str, BaseDistribution]
    lists: dict[str, list[Any]]  # Optuna draws a position in these, since its categories must be scalars

    @classmethod
    def of(cls, written: Any, given: Mapping[str, Any]) -> Self:
        if not isinstance(written, Mapping) or not written:
            raise InputError(f"`space` needs a line for each setting to vary. {_RANGE}")
        varied = {name.partition(".")[0] for name, _ in _entries(written)}
        space = cls({"model": "cazi", **given} if varied & {"auto", "cazi", "model"} == {"cazi"} else given, {}, {})
        usual_model = space.base.model  # first, since a fault here is not the space's
        for name, domain in _entries(written):
            try:
                space._add(name, domain)
            except InputError as error:
                raise InputError(f"In `space`, {name}: {error}") from None
        models = space.lists.get("model", [usual_model])
        for model in models:
            model_class(model)
        for name in space.distributions:
            if (group := name.partition(".")[0]) in _OWN_GROUPS - set(models):
                raise InputError(
                    f"In `space`, {name}: only the model {group} reads it. Put `model: {group}` in `train`."
                )
        return space

    def settings(self, point: Point) -> TrainSettings:
        return TrainSettings.resolve(None, self.given, point)

    @cached_property
    def base(self) -> TrainSettings:
        """With none of the space's values."""
        return self.settings({})

    @property
    def start(self) -> Point:
        """What `train` would use, as far as it lies in the space."""
        usual = _values(self.base)
        return {name: usual[name] for name in self.distributions if self._holds(name, usual[name])}

    def grid(self, names: Sequence[str]) -> list[Point]:
        """Every combination of these listed settings."""
        return [dict(zip(names, each, strict=True)) for each in itertools.product(*map(self.lists.__getitem__, names))]

    @property
    def size(self) -> float:
        """How many different points there are."""
        return math.prod(map(_size, self.distributions.values()))

    def encode(self, point: Point) -> dict[str, Any]:
        return {name: self.lists[name].index(value) if name in self.lists else value for name, value in point.items()}

    def decode(self, drawn: Mapping[str, Any]) -> Point:
        # A step's multiples come as 0.30000000000000004, which would pass for another value than 0.3.
        values = {name: float(f"{value:.12g}") if isinstance(value, float) else value for name, value in drawn.items()}
        return {name: self.lists[name][drawn[name]] if name in self.lists else values[name] for name in self.names}

    @property
    def names(self) -> list[str]:
        return list(self.distributions)

    def describe(self) -> list[list[Any]]:
        """As JSON: each name with its list or range."""
        return [[name, self.lists.get(name) or vars(each)] for name, each in self.distributions.items()]

    def _holds(self, name: str, value: Any) -> bool:
        if name in self.lists:
            return value in self.lists[name]
        return value is not None and self.distributions[name]._contains(value)

    def _add(self, name: str, domain: Any) -> None:
        known = dict(TrainSettings.describe())
        if name not in known:
            raise InputError(f"there is no such setting. {hint(name, known) or TrainSettings.WHERE_LISTED}")
        if name in self.distributions:
            raise InputError("it stands twice. Keep one.")
        for fixed, why in _FIXED.items():
            if name in fixed or name.partition(".")[0] in fixed:
                raise InputError(f"it {why}.")
        domain = domain.tolist() if isinstance(domain, np.ndarray) else domain
        if isinstance(domain, Mapping):
            self.distributions[name] = self._range(name, domain)
        elif isinstance(domain, list | tuple | range) and domain:
            values = [self._checked(name, value) for value in domain]
            self.lists[name] = [value for at, value in enumerate(values) if value not in values[:at]]
            self.distributions[name] = CategoricalDistribution(range(len(self.lists[name])))
        else:
            raise InputError(f"{'it is empty' if domain in (None, [], ()) else f'{domain!r} is one value'}. {_RANGE}")

    def _range(self, name: str, written: Mapping[str, Any]) -> BaseDistribution:
        try:
            ends = _Range.model_validate(written)
        except pydantic.ValidationError as error:
            first = error.errors()[-1]
            raise InputError(f"`{first['loc'][0]}`: {first['msg']}. {_RANGE}") from None
        if ends.low >= ends.high:
            raise InputError(f"the range from {ends.low:g} to {ends.high:g} is empty. `low` must be below `high`.")
        if ends.log and (ends.low <= 0 or ends.step):
            raise InputError("a log range starts above 0, and has no step.")
        low, high = self._checked(name, ends.low), self._checked(name, ends.high)
        if type(low) not in (int, float):
            raise InputError("it is not a number, so list its values.")
        steps = (high - low) / ends.step if ends.step else 1
        if not math.isclose(steps, round(steps)) or (isinstance(low, int) and (ends.step or 1) % 1):
            raise InputError(f"steps of {ends.step:g} do not lead from {low:g} to {high:g} through values it takes.")
        if isinstance(low, int):
            return IntDistribution(low, high, ends.log, int(ends.step or 1))
        return FloatDistribution(low, high, ends.log, ends.step)

    def _checked(self, name: str, value: Any) -> Any:
        """In the setting's own type: YAML reads 1e-3 as text."""
        if isinstance(value, Mapping):
            raise InputError(f"a list holds values, not {value!r}. {_RANGE}")
        return _values(self.settings({name: value}))[name]


def _entries(written: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Dotted names, where the file may nest them."""
    groups = {name.rpartition(".")[0] for name, _ in TrainSettings.describe()}
    for key, domain in written.items():
        if f"{prefix}{key}" in groups and isinstance(domain, Mapping) and domain:
            yield from _entries(domain, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", domain


def _values(settings: TrainSettings) -> dict[str, Any]:
    return dict(flatten(settings.model_dump(mode="json")))


def _size(distribution: Any) -> float:
    if isinstance(distribution, CategoricalDistribution):
        return len(distribution.choices)
    return round((distribution.high - distribution.low) / distribution.step) + 1 if distribution.step else math.inf
