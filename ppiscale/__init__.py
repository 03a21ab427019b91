"""Predict which proteins, genes or drugs interact, in what way, and how far to trust the answer."""

from importlib import import_module
from typing import Any

from ppiscale import models as models
from ppiscale.errors import InputError as InputError
from ppiscale.imports import importing

__version__ = "0.4.0"

COMMANDS = ("demo", "inspect", "embed", "train", "predict", "screen", "audit", "shard", "sweep", "run", "models")


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `--help` does not wait for torch.
    if name in COMMANDS:
        with importing():
            return getattr(import_module(f"ppiscale.workflows.{name}"), name)
    raise AttributeError(f"module 'ppiscale' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*COMMANDS, "InputError", "__version__"]
