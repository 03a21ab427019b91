"""Stages of training that several fits have in common, and so train once.

A stage's finished checkpoint is its whole result. Fits share it if they agree in their data and in every setting but
those listed here, so a new setting can only ever make a stage be trained again.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from ppiscale.settings.base import flatten
from ppiscale.settings.training import TrainSettings
from ppiscale.sharing import fingerprint
from ppiscale.training.checkpoint import Checkpoint

_STUDENT = ("cazi.student", "cazi.student_steps", "cazi.student_rate", "cazi.blur", "cazi.distillation_weight")

# By model and by stage, in their order: the settings that only later stages read.
READ_LATER: dict[str, dict[str, tuple[str, ...]]] = {
    "cazi": {"teacher": _STUDENT},
}


def stage_folders(root: Path, settings: TrainSettings, data: str) -> dict[str, Path]:
    """Where each stage that can be shared has its checkpoint. `data` is a fingerprint of the view."""
    values = dict(flatten(settings.model_dump(mode="json")))
    return {
        stage: root / fingerprint(data, stage, {name: value for name, value in values.items() if name not in later})
        for stage, later in READ_LATER.get(settings.model, {}).items()
    }


@contextmanager
def claim(stage: str, folder: Path) -> Iterator[None]:
    """Waits for whoever is training the stage, and keeps others out while it is unfinished."""
    with FileLock(folder / "lock"):
        path = folder / f"{stage}.safetensors"
        if not (path.exists() and Checkpoint.load(path).progress.done):
            yield
            return
    yield
