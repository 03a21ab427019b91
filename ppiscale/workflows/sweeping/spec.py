"""A sweep's file, checked."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from ppiscale.errors import InputError
from ppiscale.models.catalog import model_class
from ppiscale.registry.store import check_name
from ppiscale.search.space import Space
from ppiscale.settings.base import flatten, hint, merge, read_yaml
from ppiscale.settings.sweep import SweepSettings
from ppiscale.settings.training import TrainSettings
from ppiscale.shards.dataset import is_shards
from ppiscale.workflows.arguments import several
from ppiscale.workflows.options import checked_options
from ppiscale.workflows.problem import Sources
from ppiscale.workflows.train import located, train

PARTS = ("train", "space")


@dataclass(frozen=True)
class Spec:
    sources: Sources
    train: TrainSettings  # with none of the space's values
    space: Space
    settings: SweepSettings
    register: str | None


def read_spec(
    spec: str | Path | Mapping[str, Any], options: Mapping[str, Any], overrides: Mapping[str, Any] | None
) -> Spec:
    """`options` replace those of the file's `train`. `overrides` are its dotted keys, such as `train.seed`."""
    written = dict(spec) if isinstance(spec, Mapping) else read_yaml(spec)
    try:
        return _read(written, {name: value for name, value in options.items() if value is not None}, overrides or {})
    except InputError as error:
        raise InputError(str(error) if isinstance(spec, Mapping) else f"{spec}: {error}") from None


def _read(written: dict[str, Any], options: Mapping[str, Any], overrides: Mapping[str, Any]) -> Spec:
    for key in map(str, written):
        if key not in (*PARTS, *SweepSettings.model_fields):
            cure = hint(key, [*PARTS, *SweepSettings.model_fields]) or SweepSettings.WHERE_LISTED
            raise InputError(f"There is no key {key!r}. {cure}")
    fixed, domains = written.pop("train", None) or {}, written.pop("space", None)
    own, changes = dict[str, Any](), dict[str, Any]()
    for key, value in flatten(overrides):
        if key in SweepSettings.model_fields:
            own[key] = value
        else:
            changes[key.removeprefix("train.").removeprefix("set.")] = value
    settings = SweepSettings.resolve(None, written, own)

    if isinstance(fixed, Mapping) and options.keys() & {"sequences", "features"}:
        fixed = {name: value for name, value in fixed.items() if name not in ("sequences", "features")}
    fixed = checked_options(train, fixed, changes | dict(options), "`train`", without=("out", "dry_run"))
    files = {each.name: fixed.pop(each.name, None) for each in fields(Sources)}
    if is_shards(files["edges"]):
        raise InputError("A sweep holds the network in memory, and does not read shards. Give it the edges themselves.")
    if (register := fixed.pop("register", None)) is not None:
        check_name(register)
    space = Space.of(domains, merge(fixed.pop("config", None), fixed.pop("set", None), fixed))

    # All trials get the files that the most demanding model needs, so that all have the same pairs.
    model = max(space.lists.get("model", [space.base.model]), key=lambda name: model_class(name).needs_features)
    files |= {name: several(files[name]) for name in ("sequences", "features")}
    return Spec(located(Sources(**files), space.settings({"model": model})), space.base, space, settings, register)
