"""An `--out` folder: one run at a time, results that appear when all are ready, and nothing overwritten.

A run works in `OUT/.unfinished`. Its results move up at the end, `manifest.json` last, which marks them as whole.
"""

import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from ppiscale.errors import InputError, some
from ppiscale.files import write_json
from ppiscale.workflows.manifest import Manifest, differences, read_manifest

MANIFEST = "manifest.json"
UNFINISHED = ".unfinished"


class OutputFolder:
    def __init__(self, path: str | Path, manifest: Manifest, results: Collection[str]) -> None:
        """Checks that the run may use `path`, and writes nothing. `results` names the files and folders it makes."""
        self.path, self.manifest, self._results = Path(path).expanduser().resolve(), manifest, results
        self._work = self.path / UNFINISHED
        self.staging = self._work / "results"
        self.checkpoints = self._work / "checkpoints"  # kept for the same command to resume from
        self.finished = self._check()

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Yields the empty folder to write the results in. `self.manifest` may gain entries until the block ends."""
        existed = self.path.exists()
        with self._locked():
            if self._check():
                shutil.rmtree(self._work)
                raise InputError(f"Another run has just finished {self.path}.")
            self._withdraw()
            self.staging.mkdir()
            if "id" in self.manifest and self.checkpoints.exists():  # to MLflow, a resumed run is the same run
                self.manifest["id"] = read_manifest(self._work / MANIFEST)["id"]
            write_json(self._work / MANIFEST, self.manifest)
            try:
                yield self.staging
            except InputError:
                if not self.checkpoints.exists():
                    shutil.rmtree(self._work)
                    if not existed and not any(self.path.iterdir()):
                        self.path.rmdir()
                raise
            write_json(self._work / MANIFEST, self.manifest | {"moving": True})
            for result in self.staging.iterdir():
                if result.name != MANIFEST:
                    result.replace(self.path / result.name)
            write_json(self.path / MANIFEST, self.manifest)
        shutil.rmtree(self._work, ignore_errors=True)

    def _check(self) -> bool:
        """Whether this very run has finished here."""
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"--out {self.path} is a file. Name a folder.")
        if (self.path / MANIFEST).exists():
            self._refuse_other(self.path, "the results")
            return True
        if self.checkpoints.exists() or self._was_moving():
            self._refuse_other(self._work, "an unfinished run")
        if not self._was_moving() and (taken := [name for name in self._results if (self.path / name).exists()]):
            raise InputError(f"{self.path} already holds {some(taken)}. Nothing was changed; choose another --out.")
        return False

    def _refuse_other(self, folder: Path, holds: str) -> None:
        if changed := differences(read_manifest(folder / MANIFEST), self.manifest):
            raise InputError(
                f"{self.path} holds {holds} of other inputs or settings: {some(changed)}. "
                "Nothing was changed; choose another --out, or delete that folder."
            )

    def _was_moving(self) -> bool:
        return (self._work / MANIFEST).exists() and "moving" in read_manifest(self._work / MANIFEST)

    def _withdraw(self) -> None:
        """Removes the results of an attempt that was killed before all had moved."""
        if self._was_moving():
            for name in self._results:
                if (self.path / name).exists():
                    (self.path / name).replace(self.staging / name)
        shutil.rmtree(self.staging, ignore_errors=True)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        try:
            self._work.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self._work / "lock").acquire(timeout=0)
        except Timeout:
            raise InputError(f"Another run is writing to {self.path}. Wait for it, or choose another --out.") from None
        except OSError as error:
            raise InputError(f"Cannot write {self.path}: {error.strerror}. Choose another --out.") from None
        with lock:
            yield
