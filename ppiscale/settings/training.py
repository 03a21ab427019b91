"""Settings of `train`."""

from typing import Any, Literal

from pydantic import Field, model_validator

from ppiscale.errors import InputError
from ppiscale.settings.auto import AutoSettings
from ppiscale.settings.backbone import BackboneSettings
from ppiscale.settings.base import Settings
from ppiscale.settings.baselines import BaselineSettings
from ppiscale.settings.cazi import CaziSettings
from ppiscale.settings.embedding import EmbedSettings
from ppiscale.settings.engine import EngineSettings
from ppiscale.settings.holdout import HoldoutSettings, SplitName
from ppiscale.settings.l3 import L3Settings
from ppiscale.settings.reading import ReadSettings

Task = Literal["link", "type", "multiplex"]


def task_for(chosen: Task | None, layers: tuple[str, ...]) -> Task:
    """The user's task, or the default for a network with these layers."""
    task = chosen or ("multiplex" if layers else "link")
    if task != "link" and not layers:
        raise InputError(f"--task {task} needs a layer for each edge, and there is none. Add a `layer` column.")
    return task


class TrainSettings(Settings):
    model: str = Field("auto", description="The model to fit. A `cazi.*` setting alone makes it `cazi`.")
    task: Task | None = Field(None, description="`link`, `type` or `multiplex` (the default where edges have layers).")
    split: SplitName | None = Field(
        None, description="How pairs are held out; `mixed` unless you bring --val or --test."
    )
    directed: bool | None = Field(None, description="Whether order matters; by default as the file's format says.")
    seed: int = Field(0, ge=0, lt=2**32, description="Decides the split, the negatives and the weights.")
    workers: int = Field(1, ge=1, description="More than one trains under Ray Train with DeepSpeed.")
    refit: bool = Field(False, description="After the evaluation, fit the saved model again on all pairs.")
    merge_rare_layers: bool = Field(False, description="Pool the layers that are too rare to split as `other`.")
    read: ReadSettings = Field(default_factory=ReadSettings)
    embed: EmbedSettings = Field(default_factory=EmbedSettings)
    holdout: HoldoutSettings = Field(default_factory=HoldoutSettings)
    auto: AutoSettings = Field(default_factory=AutoSettings)
    cazi: CaziSettings = Field(default_factory=CaziSettings)
    l3: L3Settings = Field(default_factory=L3Settings)
    backbone: BackboneSettings = Field(default_factory=BackboneSettings)
    baselines: BaselineSettings = Field(default_factory=BaselineSettings)
    engine: EngineSettings = Field(default_factory=EngineSettings)

    @model_validator(mode="before")
    @classmethod
    def _model_of_settings(cls, given: Any) -> Any:
        """The default model would ignore them."""
        return (
            {"model": "cazi"} | given if isinstance(given, dict) and "cazi" in given and "auto" not in given else given
        )

    def for_teacher(self) -> TrainSettings:
        """Where only `cazi` can serve, it is the default."""
        return self if "model" in self.model_fields_set else self.model_copy(update={"model": "cazi"})
