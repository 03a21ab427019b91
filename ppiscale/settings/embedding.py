"""Settings of the sequence encoders and of matching ids to sequences (`embed.*`)."""

from typing import Literal

from pydantic import Field

from ppiscale.settings.base import Settings

Molecule = Literal["protein", "dna", "smiles"]


class EmbedSettings(Settings):
    encoder: str | None = Field(
        None,
        description="A hub name (NAME or NAME@REVISION), a model folder, `kmers` or `morgan`; for two kinds of "
        "molecule, two with a comma between. Default: ESM-2 35M for proteins, `morgan` for SMILES, `kmers` for DNA.",
    )
    language_model: bool = Field(True, description="If false, every kind gets k-mers or Morgan fingerprints.")
    molecule: Molecule | Literal["auto"] = Field("auto", description="What the sequences are; auto goes by content.")
    id_map: str | None = Field(None, description="A table whose rows pair the network's ids with the sequences' ids.")
    max_missing: float = Field(
        0.2, ge=0, le=1, description="Stop if a larger share of the entities has no sequence or vector."
    )
    device: str = Field("auto", pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$", description="auto, cpu, mps, cuda or cuda:N.")
    precision: Literal["auto", "float32", "fastest"] = Field(
        "auto",
        description="auto lets ESM-2 multiply in 16 or 8 bits where the hardware is faster so; fastest is rougher.",
    )
    batch_tokens: int | None = Field(
        None,
        ge=1,
        description="Most tokens in a batch; halved when memory runs out. Default: 1,024 on a CPU, else 32,768.",
    )
    cache: bool = Field(True, description="Keep language-model vectors under PPISCALE_HOME and use them again.")


class EmbedCommandSettings(Settings):
    workers: int = Field(1, ge=1, description="More than one runs a language model on that many Ray actors.")
    embed: EmbedSettings = Field(default_factory=EmbedSettings)
