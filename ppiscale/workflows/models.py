"""`models`: the versions in the MLflow registry. In Python, `ppiscale.models.list`, `.show` and `.promote`."""

from collections.abc import Sequence
from typing import Any

from ppiscale.registry.lookup import LATEST, Registry


def list(name: str | None = None) -> Sequence[dict[str, Any]]:
    """What `show` gives, for every version of every model or of one."""
    return Registry().versions(name and name.removeprefix("models:/"))


def show(model: str) -> dict[str, Any]:
    """A version's aliases, metrics, inputs with their SHA-256, encoders and split. A name alone means its newest."""
    return Registry().describe(model if {"/", "@"} & set(model.removeprefix("models:/")) else f"{model}/{LATEST}")


def promote(model: str, alias: str) -> dict[str, Any]:
    """Points `alias` at a version, if that loads. Returns what `show` does, and the alias's `previous` version."""
    return Registry().promote(model, alias.removeprefix("@"))
