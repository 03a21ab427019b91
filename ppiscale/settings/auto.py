"""Settings of the default model (`auto.*`)."""

from pydantic import Field

from ppiscale.settings.base import Settings


class AutoSettings(Settings):
    minutes: float = Field(
        10, gt=0, description="The time budget, on 2 cores. It is planned from the sizes, so a run can be repeated."
    )
    rounds: int | None = Field(None, ge=1, description="Inner splits; by default as many as help and fit the budget.")
    code_width: int = Field(512, ge=1, description="Principal components kept of the sequence vectors.")
    steps: int | None = Field(None, ge=1, description="Steps of each combiner: 1,000, and more past 6,000 edges.")
