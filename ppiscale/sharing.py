"""Lets the trials of a sweep compute once what they all need."""

import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from pathlib import Path

from ppiscale.files import whole

_folder: ContextVar[Path | None] = ContextVar("folder", default=None)


@contextmanager
def sharing(folder: Path | None) -> Iterator[None]:
    """Results are pickled, so `folder` must be one that this very run has made."""
    token = _folder.set(folder)
    try:
        yield
    finally:
        _folder.reset(token)


def shareable[**Arguments, Result](function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Marks a slow function whose result depends on its arguments alone: arrays, dataclasses and settings.

    Within `sharing`, one process computes it for given arguments, and the others wait and read. Elsewhere it is a
    plain call.
    """

    @wraps(function)
    def shared(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        if (folder := _folder.get()) is None:
            return function(*args, **kwargs)
        from filelock import FileLock

        path = folder / f"{function.__qualname__}-{fingerprint(function.__module__, args, kwargs)}"
        with FileLock(f"{path}.lock"):
            if not path.exists():
                result = function(*args, **kwargs)
                with whole(path) as scratch, scratch.open("wb") as file:
                    pickle.dump(result, file, pickle.HIGHEST_PROTOCOL)
                return result
        with path.open("rb") as file:
            return pickle.load(file)

    return shared


def fingerprint(*values: object) -> str:
    import joblib

    return joblib.hash(values, "sha1")
