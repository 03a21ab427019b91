"""`map`, under Ray Data."""

import logging
import pickle
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from ppiscale.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")


class _Work:
    def __init__(self, work: Callable[[Any], Any]) -> None:
        self._work = work

    def __call__(self, row: dict[str, bytes]) -> dict[str, bytes]:
        try:
            result = self._work(pickle.loads(row["item"]))
        except InputError as error:  # as a result, it keeps its message and is not buried in a traceback
            result = error
        return {"result": pickle.dumps(result)}


def mapped(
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
