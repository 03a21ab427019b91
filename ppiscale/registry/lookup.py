"""Finds registered versions by name, number and alias, and moves aliases."""

import json
import logging
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ppiscale.errors import InputError, some
from ppiscale.registry.package import DATA, open_package
from ppiscale.registry.store import Store
from ppiscale.registry.versions import FACTS_TAG, facts
from ppiscale.scoring.trained import DESCRIPTION, Trained
from ppiscale.settings.base import hint

log = logging.getLogger(__name__)

LATEST = "latest"
_URI = re.compile(r"(?:models:/)?(?P<name>[^/@:]+)(?:@(?P<alias>[^/]+)|/(?P<number>[1-9]\d{0,8}|latest))")


class Registry:
    def __init__(self) -> None:
        self._store = Store()

    def versions(self, name: str | None) -> list[dict[str, Any]]:
        """By name, the newest first."""
        if self._store.is_empty and name is None:
            return []
        with self._client() as client:
            models = _pages(client.search_registered_models) if name is None else [self._model(client, name)]
            aliases = {model.name: model.aliases for model in models}
            quoted = None if name is None or "'" in name else f"name = '{name}'"  # a filter cannot escape a quote
            found = [each for each in _pages(client.search_model_versions, quoted) if each.name in aliases]
            found.sort(key=lambda version: (version.name, -int(version.version)))
            return [self._described(client, version, aliases[version.name]) for version in found]

    def describe(self, uri: str) -> dict[str, Any]:
        with self._client(uri) as client:
            return self._described(client, *self._version(client, uri))

    def load(self, uri: str) -> Trained:
        """An alias is read once, and a version's files never change, so a promotion meanwhile does no harm."""
        with tempfile.TemporaryDirectory() as scratch:
            with self._client(uri) as client:
                version, _ = self._version(client, uri)
                data = self._download(client, version, scratch)
            if uri != _uri(version):
                log.info("%s is version %s.", uri, version.version)
            return open_package(data, _uri(version))

    def promote(self, uri: str, alias: str) -> dict[str, Any]:
        if not re.fullmatch(r"[\w-]{1,255}", alias) or re.fullmatch(rf"{LATEST}|v?\d+", alias, re.IGNORECASE):
            raise InputError(
                f"{alias!r} cannot be an alias. Use letters, digits, hyphens and underscores, as in `champion`, "
                f"and neither `{LATEST}` nor a version's number."
            )
        with self._client(uri) as client:
            version, _ = self._version(client, uri)
        self.load(_uri(version))  # so that no alias leads to a model that does not open
        with self._client() as client:
            before = self._model(client, version.name).aliases
            client.set_registered_model_alias(version.name, alias, str(version.version))
            previous = int(before[alias]) if alias in before else None
            return self._described(client, version, before | {alias: version.version}) | {"previous": previous}

    @contextmanager
    def _client(self, uri: str | None = None) -> Iterator[Any]:
        if uri is not None and not _URI.fullmatch(uri):
            raise InputError(f"{uri} must be written models:/NAME/VERSION or models:/NAME@ALIAS.")
        if self._store.is_empty:
            raise InputError(
                f"There is no registry at {self._store} yet. Name your lab's with MLFLOW_TRACKING_URI, or add a model "
                "with `ppiscale train --register NAME`."
            )
        with self._store.lookup() as client:
            yield client

    def _model(self, client: Any, name: str) -> Any:
        with _if_there():
            return client.get_registered_model(name)
        names = [model.name for model in _pages(client.search_registered_models)]
        cure = f"It has {some(names, 10)}." if names else "It is empty; `ppiscale train --register NAME` adds one."
        raise InputError(f"The registry at {self._store} has no model {name!r}. {hint(name, names) or cure}")

    def _version(self, client: Any, uri: str) -> tuple[Any, dict[str, Any]]:
        """With all the aliases of its name."""
        named = _URI.fullmatch(uri)
        assert named
        model, alias, number = self._model(client, named["name"]), named["alias"], named["number"]
        newest = max((int(each.version) for each in model.latest_versions or ()), default=0)
        if not newest:
            raise InputError(f"The model {model.name!r} has no versions. `ppiscale train --register` adds one.")
        if (number := (model.aliases | {LATEST: newest}).get(alias or number, number)) is None:
            raise InputError(
                f"The model {model.name!r} has no alias {alias!r}. "
                + (f"It has {some(model.aliases, 10)}. " if model.aliases else "")
                + f"Use models:/{model.name}/{newest}, or set the alias with `ppiscale models promote`."
            )
        with _if_there():
            return client.get_model_version(model.name, str(number)), model.aliases
        raise InputError(f"The model {model.name!r} has no version {number}. Its newest is {newest}.")

    def _download(self, client: Any, version: Any, scratch: str) -> Path:
        """Only the model's data, never its code."""
        from mlflow.artifacts import list_artifacts

        # By its place: given `models:/`, MLflow asks its default store, and creates one in the working folder.
        place = f"{client.get_model_version_download_uri(version.name, version.version)}/{DATA}"
        if not list_artifacts(place, tracking_uri=self._store.uri):
            raise InputError(
                f"{_uri(version)} is not a ppiscale model, or its files are gone: there is nothing at {place}."
            )
        return self._fetch(place, scratch)

    def _fetch(self, place: str, scratch: str) -> Path:
        from mlflow.artifacts import download_artifacts

        return Path(download_artifacts(place, dst_path=scratch, tracking_uri=self._store.uri))

    def _described(self, client: Any, version: Any, aliases: dict[str, Any]) -> dict[str, Any]:
        return {
            "name": version.name,
            "version": int(version.version),
            "aliases": sorted(alias for alias, number in aliases.items() if int(number) == int(version.version)),
            "uri": _uri(version),
            "created": datetime.fromtimestamp(version.creation_timestamp // 1000, UTC).isoformat(),
            "store": str(self._store),
            "run_id": version.run_id,
            "location": version.source,
        } | self._facts(client, version)

    def _facts(self, client: Any, version: Any) -> dict[str, Any]:
        """None for another program's model, or for one whose record is lost: the others can still be listed."""
        from mlflow import MlflowException

        try:
            if FACTS_TAG in version.tags:
                return dict(json.loads(version.tags[FACTS_TAG]))
            # Release 0.2 wrote no tag, nor does MLflow's own `register_model`.
            if not version.run_id or "ppiscale_id" not in (run := client.get_run(version.run_id)).data.tags:
                return {}
            places = [f"{version.source}/{DATA}/{DESCRIPTION}"]
            places += [f"{run.info.artifact_uri}/{name}" for name in ("manifest.json", "metrics.json")]
            with tempfile.TemporaryDirectory() as scratch:
                return facts(*(json.loads(self._fetch(place, scratch).read_bytes()) for place in places))
        except MlflowException, OSError, ValueError, LookupError, TypeError:
            log.warning("The record of %s cannot be read.", _uri(version))
            return {}


def _uri(version: Any) -> str:
    return f"models:/{version.name}/{version.version}"


def _pages(search: Callable[..., Any], condition: str | None = None) -> list[Any]:
    found = list(page := search(condition))
    while page.token:
        found += (page := search(condition, page_token=page.token))
    return found


@contextmanager
def _if_there() -> Iterator[None]:
    """Leaves the block quietly if MLflow has no such thing."""
    from mlflow import MlflowException

    try:
        yield
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
