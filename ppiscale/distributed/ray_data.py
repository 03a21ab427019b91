"""`map`, under Ray Data."""

import logging
import pickle
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ppiscale.distributed.cluster import check_workers, cluster
from ppiscale.errors import InputError
from ppiscale.settings.engine import EngineSettings


class _Work:
    def __init__(self, work: Callable[[Any], Any]) -> None:
        self._work = work

    def __call__(self, row: dict[str, bytes]) -> dict[str, bytes]:
        try:
            result = self._work(pickle.loads(row["item"]))
        except InputError as error:  # as a result, it keeps its message and is not buried in a traceback
            result = error
        return {"result": pickle.dumps(result)}


def mapped[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], workers: int, on_actors: bool = False, **resources: Any
) -> Iterator[Result]:
    """The results in order, with `workers` items in hand at once. On actors, `work` may keep state, such as a model."""
    import ray.data

    logging.getLogger("ray.data").setLevel(logging.ERROR)
    if not (rows := [pickle.dumps(item) for item in items]):
        return
    data: Any = ray.data.from_items(rows, override_num_blocks=len(rows))
    workers = min(workers, len(rows))
    data.context.enable_progress_bars, data.context.execution_options.preserve_order = False, True
    if on_actors:
        pool = ray.data.ActorPoolStrategy(size=workers)
        data = data.map(_Work, fn_constructor_args=[work], compute=pool, **resources)
    else:
        data = data.map(_Work(work).__call__, compute=ray.data.TaskPoolStrategy(workers), **resources)
    for row in data.iter_rows():
        if isinstance(result := pickle.loads(row["result"]), InputError):
            raise result
        yield result


def on_actors[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], workers: int, device: str
) -> Iterator[Result]:
    """`mapped`, in a cluster, on actors that each have a GPU or a share of the cores."""
    check_workers(workers, EngineSettings.model_validate({"device": device}))
    with cluster(workers):
        import ray

        from ppiscale.distributed.capacity import room_for

        gpus = int(device == "cuda" or (device == "auto" and room_for(1, 1) > 0))
        if (room := room_for(1, gpus)) < workers:
            raise InputError(
                f"--workers {workers}: the cluster has room for {room}, of a {'GPU' if gpus else 'core'} each."
            )
        most = 1 if gpus else max(int(ray.cluster_resources().get("CPU", 0)) // workers, 1)
        cores = next(cores for cores in range(most, 0, -1) if room_for(cores, gpus) >= workers)
        yield from mapped(work, items, workers, on_actors=True, num_cpus=cores, num_gpus=gpus)
