"""The hits so far, on disk: they bound the memory, and let the same command go on after it was killed."""

import hashlib
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from filelock import FileLock, Timeout

from ppiscale.errors import InputError, some
from ppiscale.files import whole, write_json
from ppiscale.screening.search import Hits, Search
from ppiscale.settings.screening import ScreenSettings

FORMAT_VERSION = 1


class Parts:
    """Each file is named for its first query, and they follow each other without a gap."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._files = folder, list[Path]()
        self.done = self.rows = 0  # queries, and their hits
        with suppress(
            OSError, ValueError, KeyError, EOFError, BadZipFile
        ):  # up to the first that is missing or damaged
            while True:
                self._count(_read(self._next))

    def __iter__(self) -> Iterator[Hits]:
        return map(_read, self._files)

    def add(self, hits: Hits) -> None:
        with whole(self._next) as scratch:
            np.savez(scratch, queries=hits.queries, pairs=hits.pairs, probability=hits.probability)
        self._count(hits)

    def discard(self) -> None:
        for file in self._folder.glob("*.npz"):
            file.unlink()

    @property
    def _next(self) -> Path:
        return self._folder / f"{self.done:09}.npz"

    def _count(self, hits: Hits) -> None:
        if len(hits.pairs):
            self._files.append(self._next)
        self.done, self.rows = self.done + hits.queries, self.rows + len(hits.pairs)


def _read(file: Path) -> Hits:
    with file.open("rb") as stream, np.load(stream) as arrays:
        return Hits(int(arrays["queries"]), arrays["pairs"], arrays["probability"])


def job_of(search: Search, settings: ScreenSettings) -> dict[str, Any]:
    """What decides the hits."""

    def digest(*values: Any) -> str:
        return hashlib.sha256(json.dumps(values).encode()).hexdigest()

    scope, excluded, own = search.scope, search.excluded, len(search.trained.entities)
    new = scope.features[own:] if scope.features else None
    places = None if new is None else new.coordinates
    return settings.model_dump(include={"top", "layer", "incoming", "prevalence", "exact", "recall"}) | {
        "model": search.trained.digest,
        "queries": digest(scope.queries.tolist()),
        "candidates": digest(scope.candidates.tolist()),
        "entities": digest(scope.ids),
        "sequences": digest(None if new is None or new.residues is None else new.residues.tolist()),
        "structures": digest(None if places is None else [None if each is None else each.tolist() for each in places]),
        "vectors": hashlib.sha256(np.ascontiguousarray(new.vectors).data).hexdigest() if new else None,
        "known": None if excluded is None else digest(excluded.indptr.tolist(), excluded.indices.tolist()),
    }


@contextmanager
def resumed(out: Path, job: dict[str, Any]) -> Iterator[Parts]:
    """The parts of the `job` that is to end in `out`. They are kept only if the block is interrupted."""
    folder, job = out.with_name(f"{out.name}.unfinished"), job | {"format_version": FORMAT_VERSION}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / "lock").acquire(timeout=0)
    except Timeout:
        raise InputError(f"Another screen is writing {out}. Wait for it, or choose another --out.") from None
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror}. Choose another --out.") from None
    with lock:
        in_use = any(file.name not in ("lock", "job.json") for file in folder.glob("[!.]*"))
        if in_use and (changed := _differences(folder / "job.json", job)):
            raise InputError(
                f"{folder} holds an unfinished screen that differs in {some(changed)}. "
                "Nothing was changed; choose another --out, or delete that folder."
            )
        write_json(folder / "job.json", job)
        try:
            yield Parts(folder)
        except BaseException:
            if not any(folder.glob("*.npz")):
                shutil.rmtree(folder)
            raise
        shutil.rmtree(folder, ignore_errors=True)


def _differences(file: Path, job: dict[str, Any]) -> list[str]:
    try:
        earlier = dict(json.loads(file.read_bytes()))
    except OSError, ValueError, TypeError:
        return [file.name]
    return [name for name, value in job.items() if earlier.get(name) != value]
