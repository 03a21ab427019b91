"""Stages of training that several fits have in common, and so train once.

A stage's finished checkpoint is its whole result. Fits share it if they agree in their data and in every setting but
those listed here, so a new setting can only ever make a stage be trained again.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from ppiscale.settings.base import flatten
from ppiscale.settings.l3 import L3Settings
from ppiscale.settings.training import TrainSettings
from ppiscale.sharing import fingerprint

_STUDENT = ("cazi.student", "cazi.student_steps", "cazi.student_rate", "cazi.blur", "cazi.distillation_weight")
_GATE = ("l3.gamma", "l3.weight", "l3.freeze", "l3.gate_steps", "l3.gate_learning_rate")
_PROMPTS = ("l3.k", "l3.gate", "l3.labels", "l3.gate_layers", "l3.gate_width", "l3.prompt_steps", *_GATE)
_HEAD = tuple(f"l3.{name}" for name in L3Settings.model_fields if name not in ("backbone", "enabled"))
OTHERS = "any other"  # such as a backbone's, which may have any names

# By model and by stage, in their order: the settings that only later stages read.
READ_LATER: dict[str, dict[str, tuple[str, ...]]] = {
    "cazi": {"teacher": _STUDENT},
    "l3": {OTHERS: _HEAD, "surrogate": _PROMPTS, "prompts": _GATE, "gate": ()},
}


def stage_folders(root: Path, settings: TrainSettings, data: str) -> dict[str, Path]:
    """Where each stage that can be shared has its checkpoint. `data` is a fingerprint of the view."""
    values = dict(flatten(settings.model_dump(mode="json")))
    return {
        stage: root / fingerprint(data, stage, {name: value for name, value in values.items() if name not in later})
        for stage, later in READ_LATER.get(settings.model, {}).items()
    }


@contextmanager
def claim(folder: Path, stage: str) -> Iterator[None]:
    """Waits for whoever is training the stage, and keeps others out until one has come through."""
    with FileLock(folder / f"{stage}.lock"):
        if not (passed := folder / f"{stage}.passed").exists():
            yield
            passed.touch()
            return
    yield
