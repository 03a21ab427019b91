"""`run`: any other command, from a file."""

import os
import re
from collections.abc import Callable, Mapping
from operator import attrgetter
from pathlib import Path
from typing import Any

import ppiscale
from ppiscale.errors import InputError, some
from ppiscale.settings.base import hint, read_yaml
from ppiscale.workflows.options import checked_options

RUNNABLE = (
    *(name for name in ppiscale.COMMANDS if name not in ("run", "models")),
    *(f"models {action}" for action in ppiscale.models.ACTIONS),
)
_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")


def run(job: str | Path, set: Mapping[str, Any] | None = None) -> Any:
    """Calls the function that the file's `command` names with its other keys, and returns what that returns.

    `set` overrides the file's options, such as `out`, and its settings.
    """
    command, options = read_job(job, set)
    return function_of(command)(**options)


def function_of(command: str) -> Callable[..., Any]:
    return attrgetter(command.replace(" ", "."))(ppiscale)


def read_job(job: str | Path, overrides: Mapping[str, Any] | None) -> tuple[str, dict[str, Any]]:
    given, choice = _expanded(read_yaml(job), job), f"Choose from {some(RUNNABLE, len(RUNNABLE))}."
    if "command" not in given:
        cure = "A sweep's file goes to `ppiscale sweep`." if "space" in given else choice
        raise InputError(f"{job} needs a line such as `command: train`. {cure}")
    command = " ".join(str(given.pop("command")).split())
    if command not in RUNNABLE:
        raise InputError(f"{job}: there is no command {command!r} to run. {hint(command, RUNNABLE) or choice}")
    return command, checked_options(function_of(command), given, overrides or {}, f"{job}: {command}")


def _expanded(value: Any, job: str | Path) -> Any:
    """With `${NAME}` and `${NAME:-default}` replaced from the environment."""

    def variable(found: re.Match[str]) -> str:
        if (text := os.environ.get(found[1]) or found[2]) is None:
            raise InputError(f"{job} uses the environment variable {found[1]}, which is not set.")
        return text

    if isinstance(value, dict):
        return {key: _expanded(each, job) for key, each in value.items()}
    if isinstance(value, list):
        return [_expanded(each, job) for each in value]
    return _VARIABLE.sub(variable, value) if isinstance(value, str) else value
