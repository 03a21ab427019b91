"""Settings of `sweep`: the keys of its file besides `train` and `space`."""

from typing import Self

from pydantic import Field, field_validator, model_validator

from ppiscale.settings.base import Settings

FIGURES = ("auroc", "auprc", "micro_f1", "hamming_score", "subset_accuracy", "brier", "ece")
LOWER_IS_BETTER = ("brier", "ece")
GROUPS = ("by_seen.both", "by_seen.one", "by_seen.neither", "with_new_end", "any_layer")
USUAL_TRIALS, MOST_TRIALS = 20, 5000
# These say how long and where the search runs, so an unfinished one may go on with others.
BUDGET, RESOURCES = {"trials", "minutes"}, {"cpus", "gpus", "at_once"}


class SweepSettings(Settings):
    WHERE_LISTED = "A sweep's file takes `train`, `space`, and what `ppiscale settings sweep` lists."

    trials: int | None = Field(
        None, ge=1, le=MOST_TRIALS, description=f"Most trials. Without this and `minutes`: {USUAL_TRIALS}."
    )
    minutes: float | None = Field(None, gt=0, description="No trial starts after this long. Those running finish.")
    metric: str | None = Field(
        None, description="The validation figure to search by. Default: `micro_f1` for the task `type`, else `auprc`."
    )
    seeds: int = Field(1, ge=1, le=100, description="Fits in a trial, all on one split. Its score is their mean.")
    search_seed: int = Field(0, ge=0, lt=2**32, description="Decides which settings are tried.")
    stop_early: bool = Field(True, description="Stop a trial that is behind the median of the finished ones.")
    cpus: int = Field(1, ge=1, description="Cores for a trial, or for each of its workers.")
    gpus: float | None = Field(
        None, ge=0, le=1, description="GPU for the same; at 0.25, four trials share one. Default: 1 if there are any."
    )
    at_once: int | None = Field(None, ge=1, description="Most trials at a time. Default: as many as fit.")

    @field_validator("metric")
    @classmethod
    def _is_a_figure(cls, metric: str | None) -> str | None:
        group, _, figure = (metric or FIGURES[0]).rpartition(".")
        if figure not in FIGURES or group not in ("", *GROUPS):
            raise ValueError(
                f"choose from {', '.join(FIGURES)}, as they are or as GROUP.FIGURE for {', '.join(GROUPS)}"
            )
        return metric

    @model_validator(mode="after")
    def _is_a_share_that_ray_counts(self) -> Self:
        if self.gpus and self.gpus < 0.01:
            raise ValueError("gpus must be 0, or at least 0.01")
        return self

    @property
    def most_trials(self) -> int:
        return self.trials or (MOST_TRIALS if self.minutes else USUAL_TRIALS)
