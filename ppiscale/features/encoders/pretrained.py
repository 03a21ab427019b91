"""Language models as encoders: which family a checkpoint belongs to and what it reads, known without loading it."""

import logging
import re
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ppiscale.errors import InputError
from ppiscale.features.encoders.base import Encoder, Progress
from ppiscale.features.encoders.checkpoint import Checkpoint
from ppiscale.features.encoders.counts import parse_smiles
from ppiscale.features.entities import Space
from ppiscale.settings.embedding import EmbedSettings, Molecule

if TYPE_CHECKING:
    from ppiscale.features.encoders.batches import Batcher

log = logging.getLogger(__name__)

_SAPROT_VOCABULARY = 446  # 21 residues by 21 structure letters, and 5 special tokens
_LARGEST_RESIDUE_VOCABULARY = 256
_STRUCTURE_AWARE = re.compile(r"(?:[ACDEFGHIKLMNPQRSTVWY#][acdefghiklmnpqrstvwy#])+")
_MOLECULES: dict[str, Molecule] = {
    "esm": "protein",
    "saprot": "protein",
    "t5": "protein",
    "roberta": "smiles",
    "dnabert": "dna",
}


def _family(checkpoint: Checkpoint) -> str:
    kind, vocabulary = checkpoint.config.get("model_type"), checkpoint.config.get("vocab_size", 0)
    if "alibi_starting_size" in checkpoint.config:
        return "dnabert"
    if kind == "esm" and vocabulary == _SAPROT_VOCABULARY:
        return "saprot"
    if kind == "roberta" or (kind in ("esm", "t5") and vocabulary <= _LARGEST_RESIDUE_VOCABULARY):
        return str(kind)
    raise InputError(
        f"The encoder {checkpoint.name} is a {kind!r} model with {vocabulary} tokens. "
        "Name one of the families ESM, SaProt, ProstT5, ChemBERTa or DNABERT-2."
    )


class LanguageModel(Encoder):
    """The mean of the last layer over a sequence's tokens, without the special ones."""

    def __init__(self, name: str, settings: EmbedSettings) -> None:
        self._checkpoint, self._settings = Checkpoint(name), settings
        self._family, config = _family(self._checkpoint), self._checkpoint.config
        self._warned = False
        self.molecule = _MOLECULES[self._family]
        self.space = Space(self._checkpoint.name, config["d_model" if self._family == "t5" else "hidden_size"])
        self.cache_identity = f"{self._checkpoint.revision} mean-over-equal-windows {settings.precision}"

    def prepare(self, text: str, trusted: bool) -> str:
        if self._family == "saprot":  # Each residue comes with its Foldseek letter; `#` stands for unknown.
            if _STRUCTURE_AWARE.fullmatch(text):
                return text
            if not self._warned:
                log.warning("By its makers' word, SaProt below 1.3B needs structure letters, and these have none.")
                self._warned = True
            return "#".join(re.sub("[BOUXZ]", "#", super().prepare(text, trusted))) + "#"
        if self._family == "roberta":
            parse_smiles(text)
        return super().prepare(text, trusted)

    @cached_property
    def _batcher(self) -> Batcher:
        from ppiscale.features.encoders.loading import load

        return load(self._family, self._checkpoint, self.space.width, self._settings)

    def embed(self, sequences: Sequence[str], progress: Progress) -> np.ndarray:
        return self._batcher.embed(sequences, progress)
