"""Joins the Ray cluster that the user named, or starts a private one on this machine.

PyTorch is imported where it is used, so that the tasks and actors of shards start without it.
"""

import logging
import os
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from unittest.mock import patch

from ppiscale.errors import InputError
from ppiscale.settings.engine import EngineSettings

OBJECT_STORE_BYTES = 2 * 2**30  # by default Ray takes a third of the machine's memory
LOOPBACK_SWITCH = "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"  # despite its name, 0 keeps Ray on loopback on any system
_TOKEN = secrets.token_hex(32)  # one for all of this process's clusters, because Ray reads it only once


def is_private() -> bool:
    return os.environ.get("RAY_ADDRESS", "local") in ("", "local") and not (
        "ray" in sys.modules and sys.modules["ray"].is_initialized()
    )


def on_loopback() -> bool:
    """Whether this process runs in a private cluster, whose own processes inherit the switch."""
    return os.environ.get(LOOPBACK_SWITCH) == "0"


def check_workers(workers: int, settings: EngineSettings) -> None:
    """Refuses what a private cluster could never give, for which Ray would wait for ever."""
    if not is_private():
        return
    import torch

    from ppiscale.models.device import uses_gpu

    if uses_gpu(settings) and workers > torch.cuda.device_count():
        raise InputError(
            f"--workers {workers} needs a GPU each, and there are {torch.cuda.device_count()}. "
            "Ask for fewer, set engine.device=cpu, or name a cluster in RAY_ADDRESS."
        )
    if workers > max(2, os.cpu_count() or 1):
        raise InputError(
            f"--workers {workers} is more than this machine's {os.cpu_count()} cores. "
            "Ask for fewer, or name a cluster in RAY_ADDRESS."
        )


@contextmanager
def cluster(workers: int) -> Iterator[None]:
    """A private cluster listens on loopback, asks for a token that only its processes know, and reports nothing."""
    if not is_private():
        import ray

        ray.init(ignore_reinit_error=True, logging_level=logging.WARNING)
        yield
        return
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    private = {
        LOOPBACK_SWITCH: "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": _TOKEN,
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",  # a process that waits for a cloud to take the machine back
        "GLOO_SOCKET_IFNAME": loopback,
        "NCCL_SOCKET_IFNAME": loopback,
    }
    # Ray reads the switch when it is first imported, which the caller may have done.
    with patch.dict(os.environ, private), patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False):
        import ray
        import torch

        ray.init(
            "local",
            num_cpus=max(workers, torch.get_num_threads()),
            object_store_memory=OBJECT_STORE_BYTES,
            include_dashboard=False,
            logging_level=logging.WARNING,
            log_to_driver=False,
        )
        try:
            yield
        finally:
            ray.shutdown()
