"""A data set's files: from `PPISCALE_DATA`, from an earlier download, or from the web."""

import json
import logging
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ppiscale.data.streams import is_web_page, open_bytes
from ppiscale.errors import InputError, some
from ppiscale.files import home, whole

log = logging.getLogger(__name__)

_STORE = "datasets-v1"


@dataclass(frozen=True)
class Shelf:
    """The places of one data set's files."""

    name: str

    @property
    def store(self) -> Path:
        return home() / _STORE / self.name

    def at_hand(self, *patterns: str, loose: bool = False) -> Path | None:
        """The first match, compressed or not, in `PPISCALE_DATA/<name>`; if `loose`, also in `PPISCALE_DATA` itself."""
        if not (given := os.environ.get("PPISCALE_DATA")):
            return None
        if not (root := Path(given).expanduser()).is_dir():
            raise InputError(f"PPISCALE_DATA is {root}, which is not a folder. Mend or unset it.")
        for pattern in (pattern.removesuffix(".gz") + ending for pattern in patterns for ending in ("", ".gz")):
            for folder in (root / self.name, root)[: 1 + loose]:
                if len(found := sorted(folder.glob(pattern))) > 1:
                    raise InputError(f"{folder} has several files for {self.name}: {some(found)}. Give one by path.")
                if found:
                    log.info("Using %s", found[0])
                    return found[0]
        return None

    def made(self, name: str, make: Callable[[Path], object]) -> Path:
        """A stored file or folder, which `make` writes if it is not there. Another process waits for it."""
        path = self.store / name
        if not path.exists():
            from filelock import FileLock

            with FileLock(self.store / f".{name}.lock"):
                if not path.exists():
                    with whole(path) as scratch:
                        make(scratch)
        return path

    def file(self, name: str, url: str, checksum: str | None = None) -> Path:
        return self.at_hand(name, loose=True) or self.made(name, lambda path: self._download(url, checksum, path))

    def deposited(self, name: str, record: str) -> Path:
        """A file of a Figshare or Zenodo record. The record's listing gives the address and checksum."""

        def download(path: Path) -> None:
            self._download(record, None, listing := path.with_name("listing"), name)
            try:
                files = {file.get("name") or file["key"]: file for file in json.loads(listing.read_bytes())["files"]}
                file = files[name]
                url = file.get("download_url") or file["links"]["self"]
                checksum = file.get("checksum") or f"md5:{file['computed_md5']}"
            except ValueError, KeyError, TypeError:
                raise self._failure(name, record, "the record does not list it") from None
            self._download(url, checksum, path)

        return self.at_hand(name, loose=True) or self.made(name, download)

    def _download(self, url: str, checksum: str | None, path: Path, name: str | None = None) -> None:
        import pooch

        log.info("Downloading %s", url)
        pooch.get_logger().setLevel(logging.WARNING)
        downloader = pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), chunk_size=1 << 16, timeout=60)
        try:
            pooch.retrieve(url, checksum, path.name, path.parent, downloader=downloader)
            if checksum is None:
                _check(path)
        except (OSError, ValueError) as error:
            raise self._failure(name or path.name, url, str(error)) from None

    def _failure(self, name: str, url: str, why: str) -> InputError:
        return InputError(
            f"Could not download {name} from {url}: {why.rstrip('.')}. Nothing was kept. "
            f"Try again, or put the file in the folder {self.name} of a folder that PPISCALE_DATA names."
        )


def _check(path: Path) -> None:
    """For a file without a checksum. An archive has one of its own, which shows once it is read to the end."""
    with open_bytes(path) as content:
        if is_web_page(start := content.read(1024)) or not start:
            raise InputError("the server sent a web page or nothing in its place")
        while content.read(1 << 20):
            pass
