"""Makes the next steps' batches while this one trains."""

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any


class Prefetcher[Batch]:
    """Calling it is calling `make`, which must depend on the step alone. `waited` adds up the seconds that takes."""

    def __init__(self, make: Callable[[int], Batch], ahead: int = 2) -> None:
        self._make, self._ahead, self.waited = make, ahead, 0.0
        self._pool = ThreadPoolExecutor(1, "prefetch")
        self._started: dict[int, Future[Batch]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Prefetcher, (self._make, self._ahead)

    def __call__(self, step: int) -> Batch:
        began, wanted = time.perf_counter(), range(step, step + self._ahead + 1)
        for stale in self._started.keys() - set(wanted):
            self._started.pop(stale).cancel()
        for each in wanted:
            if each not in self._started:
                self._started[each] = self._pool.submit(self._make, each)
        batch = self._started.pop(step).result()
        self.waited += time.perf_counter() - began
        return batch

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
        self._started.clear()
