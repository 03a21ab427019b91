"""Settings of `shard`."""

from typing import Literal, Self

from pydantic import Field, model_validator

from ppiscale.settings.base import Settings
from ppiscale.settings.embedding import EmbedSettings
from ppiscale.settings.holdout import HoldoutSettings
from ppiscale.settings.reading import ReadSettings
from ppiscale.settings.training import Task

FOLDS = 10  # of the training edges


class ShardSettings(Settings):
    folds: int | None = Field(
        None,
        ge=1,
        le=FOLDS,
        description="How many tenths of the training edges are scored; each costs a tokenizer run. "
        "Default: 10 up to 100,000 entities, else 1 (2 for zero-shot).",
    )
    token_width: int | None = Field(
        None, ge=1, le=1024, description="Eigenvectors kept. Default: 128 up to 100,000 entities, else 32."
    )
    rows_at_once: int = Field(
        4_000_000, ge=100, le=2**27, description="Rows that one task splits and draws negatives for."
    )


class ShardCommandSettings(Settings):
    shards: int | None = Field(None, ge=1, le=4096, description="Default: one for each 25 M rows, and at least 4.")
    task: Task | None = Field(None, description="As in `train`. For `type`, no negatives are drawn.")
    split: Literal["mixed", "random", "zero-shot"] = Field("mixed", description="How pairs are held out.")
    directed: bool | None = Field(None, description="Whether order matters; by default as the file's format says.")
    seed: int = Field(0, ge=0, lt=2**32, description="Decides the split, the negatives and the tokens.")
    workers: int = Field(1, ge=1, description="More than one prepares under Ray Data.")
    read: ReadSettings = Field(default_factory=ReadSettings)
    embed: EmbedSettings = Field(default_factory=EmbedSettings)
    holdout: HoldoutSettings = Field(default_factory=HoldoutSettings)
    shard: ShardSettings = Field(default_factory=ShardSettings)

    @model_validator(mode="after")
    def _uniform_negatives(self) -> Self:
        if self.holdout.negatives != "random":
            raise ValueError("shards have uniform negatives only, so holdout.negatives must be `random`")
        return self
