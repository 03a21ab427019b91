"""Where a stage of training stands, in files that any number of workers can resume.

Each worker writes its pieces of the tensors to a file of its own in `STAGE.parts`. Then `STAGE.safetensors`, which
lists those files with their SHA-256, is replaced, so a kill at any moment leaves a whole checkpoint.
"""

import hashlib
import json
import math
import os
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from ppiscale.errors import InputError
from ppiscale.files import sha256, whole

FORMAT, SINGLE_FILE = "ppiscale checkpoint 2", "ppiscale checkpoint 1"
Spans = dict[str, range]  # the elements of each flattened parameter that one worker holds
Pieces = dict[str, Tensor]  # flat, one for each span


@dataclass
class Progress:
    step: int = 0
    done: bool = False
    best_step: int = 0
    planned: int = 0  # the last step, unless training stops early
    waited: float | None = None  # from shards: the share of its time that the slowest worker waited for batches
    steps: list[int] = field(default_factory=list)  # at which the losses were taken
    training: list[float] = field(default_factory=list)
    validation: list[float] = field(default_factory=list)

    def record(self, training: float, validation: float | None, patience: int) -> bool:
        """Notes the losses, stops if they have ceased to fall, and tells whether these weights are the best yet."""
        if not math.isfinite(training + (validation or 0)):
            self.done = True
            return False
        best = validation is None or validation < min(self.validation, default=math.inf)
        self.steps.append(self.step)
        self.training.append(training)
        self.validation += [] if validation is None else [validation]
        self.best_step = self.step if best else self.best_step
        self.done |= len(self.steps) - 1 - self.steps.index(self.best_step) >= patience
        return best


@dataclass(frozen=True)
class Checkpoint:
    """Its groups of tensors are `best`, the weights at `progress.best_step`, and until done `current/...`."""

    path: Path
    progress: Progress
    parts: dict[str, str]  # file name to SHA-256; empty in format 1, where `path` holds the tensors

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            with safe_open(path, "pt") as file:
                metadata = file.metadata() or {}
            if metadata["format"] == SINGLE_FILE:
                return cls(path, Progress(**json.loads(metadata["progress"])), {})
            if metadata["format"] != FORMAT:
                raise InputError(
                    f"The checkpoint {path} is of a later ppiscale. Upgrade, or delete it to start afresh."
                )
            if _digest(metadata["index"]) != metadata["sha256"]:
                raise _damaged(path, "its checksum differs")
        except (SafetensorError, KeyError, json.JSONDecodeError) as error:
            raise _damaged(path, repr(error)) from None
        index = json.loads(metadata["index"])
        return cls(path, Progress(**index["progress"]), index["parts"])

    def verify(self, share: slice = slice(None)) -> None:
        for name, digest in list(self.parts.items())[share]:
            file = _folder(self.path) / name
            if not file.is_file() or sha256(file) != digest:
                raise _damaged(self.path, f"{file} is missing, or its checksum differs")

    def read(self, group: str, spans: Spans) -> Iterator[tuple[str, Tensor]]:
        """One piece at a time, put together from whichever files overlap its span."""
        files = [safe_open(each, "pt") for each in [_folder(self.path) / name for name in self.parts] or [self.path]]
        starts = [json.loads(file.metadata().get("starts", "{}")) for file in files]
        for name, span in spans.items():
            overlaps = []
            for file, start in zip(files, (each.get(name, 0) for each in starts), strict=True):
                stored = self._tensor(file, f"{group}/{name}").flatten()  # mapped, so only the overlap is read
                overlaps.append(stored[max(span.start - start, 0) : max(span.stop - start, 0)])
            yield name, torch.cat(overlaps)

    def _tensor(self, file: Any, key: str) -> Tensor:
        if not self.parts and (large := re.fullmatch(r"(.+)\.apart\.(\d+)(\.\w+)", key)):
            return file.get_tensor(large[1] + large[3])[int(large[2])]  # format 1 has all layers in one tensor
        return file.get_tensor(key)

    def commit(self) -> None:
        """Makes this the stage's checkpoint, and removes what earlier ones and killed attempts left."""
        index = json.dumps({"progress": asdict(self.progress), "parts": self.parts})
        _write(self.path, {}, {"index": index, "sha256": _digest(index)})
        for each in _folder(self.path).iterdir():
            if each.is_dir():
                shutil.rmtree(each)
            elif each.name not in self.parts:
                each.unlink()


def write_part(path: Path, step: int, rank: int, groups: Mapping[str, Pieces], spans: Spans) -> tuple[str, str]:
    """One worker's file of the checkpoint `path`: its name and SHA-256."""
    file = _folder(path) / f"step-{step}-worker-{rank}.safetensors"
    tensors = {f"{group}/{name}": piece for group, pieces in groups.items() for name, piece in pieces.items()}
    _write(file, tensors, {"starts": json.dumps({name: span.start for name, span in spans.items()})})
    return file.name, sha256(file)


@contextmanager
def needing_room(path: Path) -> Iterator[None]:
    """Around writes to `path` that a full disk may stop."""
    try:
        yield
    except (OSError, SafetensorError) as error:
        raise InputError(
            f"Cannot write {path}: {error}. Make room; the same command resumes from the last checkpoint."
        ) from None


def _write(path: Path, tensors: Pieces, metadata: dict[str, str]) -> None:
    with needing_room(path), whole(path) as scratch:
        save_file(tensors, scratch, {"format": FORMAT} | metadata)
        with scratch.open("rb") as file:
            os.fsync(file.fileno())  # before the last checkpoint is removed


def _folder(path: Path) -> Path:
    return path.with_suffix(".parts")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _damaged(path: Path, why: str) -> InputError:
    return InputError(f"The checkpoint {path} is damaged ({why}). Delete it to start that stage afresh.")
