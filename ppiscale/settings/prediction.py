"""Settings of `predict`."""

from pydantic import Field

from ppiscale.settings.base import Settings
from ppiscale.settings.embedding import EmbedSettings
from ppiscale.settings.reading import ReadSettings


class PredictSettings(Settings):
    explain: bool = Field(False, description="Add the paths behind each score; for --model l3.")
    read: ReadSettings = Field(default_factory=ReadSettings)
    embed: EmbedSettings = Field(default_factory=EmbedSettings)
