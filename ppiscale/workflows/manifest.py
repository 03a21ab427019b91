"""`manifest.json`: what went into an output folder."""

import hashlib
import json
import os
import platform
from collections.abc import Mapping, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

import pyarrow as pa

from ppiscale import __version__
from ppiscale.data.readers import Source
from ppiscale.errors import InputError
from ppiscale.files import sha256
from ppiscale.settings.base import Settings, flatten

FORMAT_VERSION = 1
Manifest = dict[str, Any]
Input = Source | dict[str, str]  # or the `name` and `sha256` of what knows its own digest

_LIBRARIES = {"numpy", "pyarrow", "torch", "torch-geometric", "scikit-learn", "deepspeed", "ray", "mlflow"}
# These say where and how fast the work runs, so a run may resume with others.
_INCIDENTAL = ("workers", "engine.", "embed.device", "embed.batch_tokens", "embed.cache", "embed.id_map")


def describe_run(command: str, inputs: Mapping[str, Sequence[Input | None]], settings: Settings) -> Manifest:
    """`inputs`: each option's files, folders or frames; None for one that was not given."""
    values = settings.model_dump(mode="json")
    installed = {name: [each.version for each in metadata.distributions(name=name)] for name in sorted(_LIBRARIES)}
    return {
        "format_version": FORMAT_VERSION,
        "command": command,
        "inputs": [_input(role, each) for role, sources in inputs.items() for each in sources if each is not None],
        "settings": values,
        "seed": values.get("seed", values.get("seeds")),
        "versions": {"ppiscale": __version__, "python": platform.python_version()}
        | {name: versions[0] for name, versions in installed.items() if versions},
    }


def read_manifest(path: Path) -> Manifest:
    try:
        manifest = json.loads(path.read_bytes())
        version = int(manifest["format_version"])
    except OSError, ValueError, LookupError, TypeError:
        raise InputError(f"{path} is missing, damaged or not written by ppiscale.") from None
    if version > FORMAT_VERSION:
        raise InputError(f"{path.parent} has format {version}, of a later ppiscale than {__version__}. Upgrade.")
    return manifest


def differences(old: Manifest, new: Manifest) -> list[str]:
    """The inputs and settings that keep two runs from being the same. A pipe's content is unknown, so it differs."""
    if old.get("command") != new["command"]:
        return ["command"]

    def digests(manifest: Manifest, role: str) -> list[object]:
        return [each["sha256"] or object() for each in manifest["inputs"] if each["role"] == role]

    roles = dict.fromkeys(each["role"] for each in old["inputs"] + new["inputs"])
    before = dict(flatten(old["settings"]))
    return [role for role in roles if digests(old, role) != digests(new, role)] + [
        name
        for name, value in flatten(new["settings"])
        if before.get(name, value) != value and not name.startswith(_INCIDENTAL)
    ]


def _input(role: str, source: Input) -> dict[str, str | None]:
    if isinstance(source, dict):
        return {"role": role, **source}
    if not isinstance(source, str | os.PathLike):
        return {"role": role, "name": "a table in memory", "sha256": _table_digest(source)}
    path, digest = Path(source).expanduser(), None
    if path.is_file():
        digest = sha256(path)
    elif path.is_dir():
        listing = [[file.name, sha256(file)] for file in sorted(path.iterdir()) if file.is_file()]
        digest = hashlib.sha256(json.dumps(listing).encode()).hexdigest()
    return {"role": role, "name": path.resolve().name if digest else path.name, "sha256": digest}


def _table_digest(table: Any) -> str | None:
    try:
        table = table if isinstance(table, pa.Table) else pa.Table.from_pandas(table, preserve_index=False)
    except pa.ArrowException, AttributeError, ValueError:  # mixed types, or no table at all: its reader decides
        return None
    stream = pa.BufferOutputStream()
    with pa.ipc.new_stream(stream, table.schema) as writer:
        writer.write_table(table.combine_chunks())
    return hashlib.sha256(stream.getvalue()).hexdigest()
