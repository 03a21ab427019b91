"""Tensors in, tensors out: no files, Ray or MLflow.

The command `ppiscale models` has this package's name, so its Python functions `list`, `show` and `promote` are looked
up here. They live in `workflows.models`, and no model uses them.
"""

from importlib import import_module
from typing import Any

ACTIONS = ("list", "show", "promote")


def __getattr__(name: str) -> Any:
    if name in ACTIONS:
        return getattr(import_module("ppiscale.workflows.models"), name)
    raise AttributeError(f"module 'ppiscale.models' has no attribute {name!r}")
