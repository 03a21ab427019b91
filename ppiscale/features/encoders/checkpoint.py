"""A pretrained model's files, in a folder or on the Hugging Face hub. Code that comes with them is never run."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ppiscale.errors import InputError
from ppiscale.features.spaces import FINGERPRINT, split_fingerprint
from ppiscale.files import sha256

_WEIGHTS = ("model*.safetensors", "pytorch_model*.bin")  # In order of preference.
_SMALL_FILES = ("*.json", "vocab.txt", "merges.txt", "spiece.model")
_LONGEST_WAIT = 24 * 3600  # seconds


class _SlowOnly(tqdm):  # type: ignore[type-arg]
    """Draws nothing when the files are already here."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options | {"disable": None, "delay": 1})


def _weight_files(folder: Path) -> list[Path]:
    return next(filter(None, (sorted(folder.glob(pattern)) for pattern in _WEIGHTS)), [])


class Checkpoint:
    """`name` finds the same model again, and `revision` changes whenever its files do."""

    def __init__(self, given: str) -> None:
        place, fingerprint = split_fingerprint(given)
        folder = Path(place).expanduser()
        self._repository: str | None = None
        if folder.is_dir():
            self._folder = folder.resolve()
            self.revision = self._fingerprint()
            self.name = f"{self._folder}{FINGERPRINT}{self.revision}"
            if fingerprint not in (None, self.revision):
                raise InputError(
                    f"The encoder in {folder} has changed since it was used. Set embed.encoder to a copy of the old."
                )
        elif fingerprint or folder.is_absolute() or place.startswith("."):
            raise InputError(f"There is no encoder folder {place}. Set embed.encoder to where it is now.")
        else:
            from huggingface_hub import hf_hub_download, try_to_load_from_cache

            self.name = given
            self._repository, _, revision = given.partition("@")
            with self._downloading():
                # The copy on this machine goes first, so that vectors do not change with the hub between two runs.
                config = try_to_load_from_cache(self._repository, "config.json", revision=revision or None)
                if not isinstance(config, str):
                    config = hf_hub_download(self._repository, "config.json", revision=revision or None)
            self._folder = Path(config).parent
            self.revision = self._folder.name
        try:
            self.config: dict[str, Any] = dict(json.loads((self._folder / "config.json").read_bytes()))
        except (OSError, ValueError, TypeError) as error:
            raise InputError(f"Cannot read the config.json of the encoder {given}: {error}") from None

    def _fingerprint(self) -> str:
        files = [file for pattern in _SMALL_FILES for file in sorted(self._folder.glob(pattern))]
        digests = [sha256(file) for file in files + self.weight_files()]
        return hashlib.sha256("".join(digests).encode()).hexdigest()[:16]

    @contextmanager
    def _downloading(self) -> Iterator[None]:
        from huggingface_hub import constants

        # Users of a mirror may set years, to mean no limit. That overflows the selector with which httpcore2 connects.
        constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_WAIT)
        constants.HF_HUB_DOWNLOAD_TIMEOUT = min(constants.HF_HUB_DOWNLOAD_TIMEOUT, _LONGEST_WAIT)
        try:
            yield
        except (OSError, ValueError) as error:
            raise InputError(
                f"The encoder {self.name!r} is no folder and could not be fetched from the Hugging Face hub "
                f"({str(error).splitlines()[0]}). Check the name and the connection, or name a folder."
            ) from error

    def weight_files(self) -> list[Path]:
        """Fetches the model if need be; its other files then lie beside these."""
        if self._repository:
            from huggingface_hub import snapshot_download

            for pattern in _WEIGHTS:
                with self._downloading():
                    wanted = [*_SMALL_FILES, pattern]
                    snapshot_download(
                        self._repository, revision=self.revision, allow_patterns=wanted, tqdm_class=_SlowOnly
                    )
                if _weight_files(self._folder):
                    break
        if not (files := _weight_files(self._folder)):
            raise InputError(f"{self._folder} holds no model.safetensors or pytorch_model.bin. Name a model's folder.")
        return files
