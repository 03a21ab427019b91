"""`shard`: a network and its vectors, split and laid out for `train` to sample from."""

import logging
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ppiscale.data.datasets import locate
from ppiscale.data.readers import Source
from ppiscale.errors import InputError, some
from ppiscale.settings.shards import ShardCommandSettings
from ppiscale.shards.dataset import DATA, DESCRIPTION, SCRATCH, Shards, is_shards
from ppiscale.shards.folder import Folder
from ppiscale.shards.plan import Each, in_this_process
from ppiscale.shards.prepare import prepare
from ppiscale.workflows.arguments import several
from ppiscale.workflows.layer_names import check_layer_names
from ppiscale.workflows.manifest import Manifest, describe_run, differences

log = logging.getLogger(__name__)

_CLAIM = "claimed"  # in a run's scratch folder from its start, until a later run takes over


def shard(
    edges: Source,
    features: Source | Sequence[Source] | None = None,
    *,
    out: str | Path,
    shards: int | None = None,
    task: str | None = None,
    split: str | None = None,
    directed: bool | None = None,
    seed: int | None = None,
    workers: int | None = None,
    config: str | Path | None = None,
    set: Mapping[str, Any] | None = None,
) -> Shards:
    """Writes shards to `out`, a folder or `s3://BUCKET/PATH`. Finished ones of the same input and settings are kept."""
    options = {"shards": shards, "task": task, "split": split, "directed": directed, "seed": seed, "workers": workers}
    settings = ShardCommandSettings.resolve(config, options, set)
    if is_shards(edges):
        raise InputError(
            f"{edges} names shards or an object store. Give the edges as a file or folder on this machine."
        )
    if not (vectors := _feature_files(several(features))):
        raise InputError("Give the entities' vectors with --features. `ppiscale embed` makes them from sequences.")
    edges, folder = locate(edges, sequences=False).edges, Folder(out)
    run = describe_run("shard", {"edges": [edges], "features": vectors, "id_map": [settings.embed.id_map]}, settings)
    if not _is_finished(folder, run):
        with _claimed(folder) as scratch, _tasks(settings.workers) as each:
            prepare(edges, vectors, folder, scratch, settings, each, run, check_layer_names).publish(folder, scratch)
    folder.remove(SCRATCH)
    return Shards(out)


def _feature_files(given: Sequence[Source]) -> list[Source]:
    """A folder stands for its Parquet files."""
    files: list[Source] = []
    for source in given:
        is_folder = isinstance(source, str | Path) and Path(source).expanduser().is_dir()
        files += sorted(Path(source).expanduser().glob("*.parquet")) or [source] if is_folder else [source]
    return files


def _is_finished(folder: Folder, run: Manifest) -> bool:
    """Refuses a folder that holds anything but this run's shards, or the remains of an attempt."""
    names = folder.sizes()
    if DESCRIPTION in names:
        finished = Shards(folder.uri)
        if changed := differences(finished.about.model_dump(mode="json"), run):
            raise InputError(
                f"{folder.show('')} holds shards of other inputs or settings: {some(changed)}. "
                "Nothing was changed; choose another --out, or delete them."
            )
        finished.verify()
        log.info("These shards are already there, and sound.")
    elif names and not folder.has(SCRATCH):
        raise InputError(
            f"{folder.show('')} already holds {some(names, 3)}. Nothing was changed; choose another --out."
        )
    return DESCRIPTION in names


@contextmanager
def _claimed(folder: Folder) -> Iterator[Folder]:
    """A scratch folder of this run's own, where no task left over from an earlier one can write."""
    scratch = folder.inside(f"{SCRATCH}/{uuid.uuid4().hex}")
    folder.remove(DATA, SCRATCH)
    try:
        scratch.write_bytes(_CLAIM, b"")
        yield scratch
    except BaseException:
        with suppress(InputError):  # the first error is the one to tell
            if scratch.has(_CLAIM):
                folder.remove(DATA, SCRATCH)
        raise


@contextmanager
def _tasks(workers: int) -> Iterator[Each]:
    if workers == 1:
        yield in_this_process
        return
    from ppiscale.distributed.shards import ray_data_tasks

    with ray_data_tasks(workers) as each:
        yield each
