"""Settings of `predict`, and of a model that MLflow loads or serves."""

from pydantic import Field

from ppiscale.settings.base import Settings
from ppiscale.settings.embedding import EmbedSettings
from ppiscale.settings.reading import ReadSettings


class PredictSettings(Settings):
    prevalence: float | None = Field(
        None, gt=0, lt=1, description="The share of the pairs that you expect to interact. Default: as in validation."
    )
    explain: bool = Field(False, description="Add the paths behind each score; for --model l3.")
    read: ReadSettings = Field(default_factory=ReadSettings)
    embed: EmbedSettings = Field(default_factory=EmbedSettings)


class ServeSettings(Settings):
    most_rows: int = Field(10_000, ge=1, description="Most pairs in a request to a server.")
    most_sequences: int = Field(100, ge=0, description="Most new sequences in a request to a server.")
    most_letters: int = Field(50_000, ge=0, description="Most letters in all the new sequences of such a request.")
    embed: EmbedSettings = Field(default_factory=EmbedSettings)
