"""What all groups of settings share: strict validation, and merging of a YAML file, options and `--set`."""

import difflib
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar, Self

import pydantic
import yaml
from pydantic.fields import FieldInfo
from yaml.scanner import ScannerError

from ppiscale.errors import InputError


class Settings(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True, coerce_numbers_to_str=True
    )
    WHERE_LISTED: ClassVar[str] = "`ppiscale settings` lists them all."

    @classmethod
    def resolve(cls, config: str | Path | None = None, *overrides: Mapping[str, Any] | None) -> Self:
        """Defaults, then the YAML file, then each mapping in turn. Keys are dotted or nested; None means not given."""
        known = [name for name, _ in cls.describe()]
        nested: dict[str, Any] = {}
        for key, value in merge(config, *overrides).items():
            if key not in known:
                raise InputError(f"There is no setting {key!r}. {hint(key, known) or cls.WHERE_LISTED}")
            *groups, name = key.split(".")
            level = nested
            for group in groups:
                level = level.setdefault(group, {})
            level[name] = value
        try:
            return cls.model_validate(nested)
        except pydantic.ValidationError as error:
            first = error.errors()[0]
            where, why = ".".join(map(str, first["loc"])), first["msg"].removeprefix("Value error, ")
            given = "" if isinstance(first["input"], dict) else f" is {first['input']!r}"
            raise InputError(f"Setting {where}{given}: {why}." if where else f"Settings: {why}.") from None

    @classmethod
    def describe(cls, prefix: str = "") -> Iterator[tuple[str, FieldInfo]]:
        """Every setting's dotted name and declaration."""
        for name, field in cls.model_fields.items():
            if isinstance(field.annotation, type) and issubclass(field.annotation, Settings):
                yield from field.annotation.describe(f"{prefix}{name}.")
            else:
                yield prefix + name, field


def shown(value: Any) -> str:
    """A setting's value, short enough for a log line or a label."""
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def flatten(nested: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in nested.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def merge(config: str | Path | None, *overrides: Mapping[str, Any] | None) -> dict[str, Any]:
    """The dotted settings that the YAML file and the mappings give. The last one wins."""
    layers = (read_yaml(config) if config else None, *overrides)
    return {key: value for layer in layers for key, value in flatten(layer or {}) if value is not None}


def hint(key: str, known: Collection[str]) -> str:
    """What a misspelt `key` may have meant; empty if nothing is near."""
    near = [name for name in known if name.endswith(f".{key}") or name.startswith(f"{key}.")]
    near = near or difflib.get_close_matches(key.lower(), known, n=1)
    return f"Did you mean {near[0]!r}?" if near else ""


def read_yaml(path: str | Path) -> dict[str, Any]:
    try:
        with Path(path).expanduser().open("rb") as file:
            content = yaml.load(file, _Loader) or {}
    except (OSError, ValueError, yaml.YAMLError) as error:
        cure = "\nWrite `name: value` lines, with plain spaces and no tabs." * isinstance(error, ScannerError)
        raise InputError(f"Cannot read the settings in {path}: {error}{cure}") from None
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold `setting: value` lines.")
    return content


class _Loader(yaml.SafeLoader):
    """Refuses a key that stands twice, of which PyYAML would keep only the last."""

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node, seen = super().compose_mapping_node(anchor), set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value!r} stands twice; keep one", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return node
