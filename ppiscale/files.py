"""Where caches live, and how files are written whole and fingerprinted."""

import hashlib
import json
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import platformdirs

from ppiscale.errors import InputError


def home() -> Path:
    """The folder of caches and the default MLflow store."""
    return Path(os.environ.get("PPISCALE_HOME") or platformdirs.user_data_dir("ppiscale")).expanduser().resolve()


def check_apart(out: Path, inputs: Iterable[object], example: str) -> None:
    """Refuses to write a file over a folder, a pipe or a device, or over any of the paths among `inputs`."""
    paths = {Path(each).expanduser().resolve() for each in inputs if isinstance(each, str | Path)}
    if (out.exists() and not out.is_file()) or out.resolve() in paths:
        raise InputError(
            f"--out {out} is a folder, a pipe, a device or one of the inputs. Name a new file, such as {example}."
        )


@contextmanager
def whole(path: Path) -> Iterator[Path]:
    """Yields a scratch path for a file or a new folder; it becomes `path` only if the block succeeds."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(dir=path.parent, prefix=".partial-")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another place.") from error
    with scratch as folder:
        yield Path(folder, path.name)
        Path(folder, path.name).replace(path)


def write_json(path: Path, content: Any) -> None:
    with whole(path) as scratch:
        scratch.write_text(json.dumps(content, indent=2, allow_nan=False) + "\n", encoding="utf-8")


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
