"""Settings of `screen`."""

from typing import Literal

from pydantic import Field

from ppiscale.settings.prediction import PredictSettings


class ScreenSettings(PredictSettings):
    top: int = Field(100, ge=1, description="Partners kept for each query.")
    layer: str | None = Field(None, description="Rank by this layer, and not by any interaction.")
    incoming: bool = Field(False, description="For a directed model: find each query's sources, not its targets.")
    exclude_known: bool = Field(False, description="Leave out the training edges, and those of --known.")
    exact: bool = Field(False, description="Score every pair in full, with no first stage.")
    recall: float = Field(0.99, gt=0, le=1, description="The share of the exact best that a first stage must find.")
    recall_sample: int = Field(32, ge=2, description="The queries on which that is measured.")
    report: bool = Field(True, description="Write NAME.report.html beside the first --out.")
    workers: int = Field(1, ge=1, description="More than one shares the queries among that many Ray actors.")
    device: Literal["auto", "cpu", "cuda"] = Field("auto", description="`auto` takes a GPU if there is one.")
