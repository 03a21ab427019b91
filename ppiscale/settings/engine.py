"""Settings of where and how the training loop runs (`engine.*`)."""

from typing import Literal

from pydantic import Field

from ppiscale.settings.base import Settings


class EngineSettings(Settings):
    device: Literal["auto", "cpu", "cuda"] = Field("auto", description="`auto` takes a GPU if there is one.")
    zero: int = Field(2, ge=2, le=3, description="DeepSpeed's ZeRO stage, with more than one worker.")
    checkpoint_seconds: float = Field(30, ge=0, description="Least time between two checkpoints.")
