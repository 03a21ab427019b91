"""A fit under Ray Train: every worker runs the same loop, with the DeepSpeed engine."""

import os
import sys
import tempfile
import uuid
import warnings
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import ray
import torch
from ray.train import FailureConfig, RunConfig, ScalingConfig, WorkerGroupError, get_context
from ray.train.backend import Backend
from ray.train.collective import broadcast_from_rank_zero
from ray.train.torch import TorchConfig, TorchTrainer

from ppiscale.distributed.capacity import room_for
from ppiscale.distributed.cluster import cluster, on_loopback
from ppiscale.errors import InputError, LoneError
from ppiscale.imports import importing
from ppiscale.settings.training import TrainSettings
from ppiscale.training.engine import Engine
from ppiscale.training.fitting import Fitted


class Runnable(Protocol):
    @property
    def settings(self) -> TrainSettings: ...

    @property
    def checkpoints(self) -> Path: ...

    def run(self, engine: type[Engine]) -> Fitted: ...


class _NoGroup(Backend):
    share_cuda_visible_devices = True


@dataclass
class _MeetInFile(TorchConfig):
    """Leaves the process group to the workers: PyTorch's TCP rendezvous would listen on every interface."""

    @property
    def backend_cls(self) -> type[Backend]:
        return _NoGroup


def fit_on_workers(fit: Runnable, cores: int | None = None) -> Fitted:
    """When a worker or its node dies, Ray starts all again, and they resume from the last checkpoint.

    On a cluster, the folder of `fit.checkpoints` must be on storage that all nodes share.
    """
    workers, engine = fit.settings.workers, fit.settings.engine
    fit.checkpoints.parent.mkdir(parents=True, exist_ok=True)
    with (
        redirect_stdout(sys.stderr),
        cluster(workers),
        tempfile.TemporaryDirectory(dir=fit.checkpoints.parent, ignore_cleanup_errors=True) as scratch,
    ):
        resources, private = ray.cluster_resources(), on_loopback()
        gpu = engine.device == "cuda" or (engine.device == "auto" and "GPU" in resources)
        cores = cores or (max(1, int(resources["CPU"]) // workers) if private else engine.cores)
        if (room := room_for(cores, gpu)) < workers:  # Ray would wait for ever
            raise InputError(
                f"The cluster has room for {room} of the {workers} workers, with {cores} cores{' and a GPU' * gpu} "
                "each. Ask for fewer --workers, which an unfinished run allows, or add nodes."
            )
        job = {"fit": ray.put(fit), "cores": cores, "gpu": gpu, "scratch": scratch}
        trainer: Any = TorchTrainer(
            _work,  # type: ignore[arg-type]  # typed as Ray Train 1, which had no return value
            train_loop_config=job | {"terminal": os.ttyname(2) if private and os.isatty(2) else os.devnull},
            torch_config=_MeetInFile() if private else TorchConfig(),
            scaling_config=ScalingConfig(num_workers=workers, use_gpu=gpu, resources_per_worker={"CPU": cores}),
            run_config=RunConfig("fit", scratch, failure_config=FailureConfig(max_failures=engine.restarts)),
        )
        try:
            outcome = trainer.fit().return_value
        except WorkerGroupError as error:
            outcome = next((each for each in error.worker_failures.values() if isinstance(each, InputError)), error)
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def _work(job: dict[str, Any]) -> Fitted | InputError:
    context = get_context()
    rank, workers = context.get_world_rank(), context.get_world_size()
    os.environ |= {
        "DS_ACCELERATOR": "cuda" if job["gpu"] else "cpu",
        "LOCAL_RANK": str(context.get_local_rank()),
        "LOCAL_WORLD_SIZE": str(context.get_local_world_size()),
        "RANK": str(rank),
        "WORLD_SIZE": str(workers),
    }
    torch.set_num_threads(job["cores"])
    warnings.simplefilter("ignore", FutureWarning)  # PyTorch's, about calls that DeepSpeed makes
    if not torch.distributed.is_initialized():
        meeting = Path(job["scratch"], broadcast_from_rank_zero(uuid.uuid4().hex))  # a new one after each restart
        backend = "nccl" if job["gpu"] else "gloo"
        torch.distributed.init_process_group(backend, f"file://{meeting}", rank=rank, world_size=workers)
    with importing():
        from ppiscale.training.zero import ZeroEngine  # DeepSpeed chooses its device when imported

    try:
        # The first worker of a private cluster draws its progress bars on the user's terminal.
        with Path(job["terminal"] if rank == 0 else os.devnull).open("w") as terminal, redirect_stderr(terminal):
            return ray.get(job["fit"]).run(ZeroEngine)
    except LoneError:
        raise  # so that Ray stops the others, who would wait for this one
    except InputError as error:  # all workers meet it alike, and a restart would not help
        return error
