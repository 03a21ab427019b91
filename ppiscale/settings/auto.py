"""Settings of the default model (`auto.*`)."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from ppiscale.settings.base import Settings


def _names(given: object) -> object:
    return given.replace(",", " ").split() if isinstance(given, str) else given


class AutoSettings(Settings):
    minutes: float = Field(
        10, gt=0, description="The time budget, on 2 cores. It is planned from the sizes, so a run can be repeated."
    )
    rounds: int | None = Field(None, ge=1, description="Inner splits; by default as many as help and fit the budget.")
    also: Annotated[tuple[str, ...], BeforeValidator(_names)] = Field(
        (), description="Models to try beside the evidence, outside the budget, such as `cazi,l3,hgb`."
    )
    code_width: int = Field(512, ge=1, description="Principal components kept of the sequence vectors.")
    steps: int | None = Field(None, ge=1, description="Steps of each combiner: 1,000, and more past 6,000 edges.")
