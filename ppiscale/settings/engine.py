"""Settings of where and how the training loop runs (`engine.*`)."""

from typing import Literal, Self

from pydantic import Field, model_validator

from ppiscale.settings.base import Settings

BUCKET = 2**23  # elements that ZeRO reduces, gathers ahead or updates at once


class EngineSettings(Settings):
    device: Literal["auto", "cpu", "cuda"] = Field("auto", description="`auto` takes a GPU if there is one.")
    zero: int = Field(2, ge=2, le=3, description="DeepSpeed's ZeRO stage, with several workers or with offload.")
    offload: Literal["none", "optimizer", "all"] = Field(
        "none", description="What a worker keeps in host memory, not on its GPU. `all` adds the weights, with ZeRO 3."
    )
    recompute: bool = Field(False, description="Activation checkpointing: the teacher's convolutions run twice.")
    memory_gib: float | None = Field(
        None, gt=0, description="The memory of one worker's device, to plan for. By default, what is found."
    )
    cores: int = Field(1, ge=1, description="Cores for each worker on a cluster. A private Ray shares out all.")
    restarts: int = Field(3, ge=0, description="How often Ray restarts the workers after one of them or a node dies.")
    checkpoint_seconds: float = Field(
        30, ge=0, description="Least time between two checkpoints; unless 0, also ten times what the last one took."
    )

    @model_validator(mode="after")
    def _weights_leave_only_in_parts(self) -> Self:
        if self.offload == "all" and self.zero != 3:
            raise ValueError("offload=all needs engine.zero=3")
        return self

    def uses_deepspeed(self, workers: int) -> bool:
        return workers > 1 or self.offload != "none"
