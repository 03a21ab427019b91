"""A whole training step of the teacher, beside the same network built from PyG's `TransformerConv`.

python -m benchmarks.teacher_step EDGES [CONTENDERS] [SETTING=VALUE ...]
python -m benchmarks.teacher_step trrust ppiscale,pyg,pyg-bf16,zero2,zero3 cazi.preset=paper-2b

`pyg` is in float32. `zero2` and `zero3` are ours under DeepSpeed with one worker. All start from the same weights, and
the sequence vectors are random. On a GPU, the peak of its memory stands beside what `train --dry-run` says.
"""

import gc
import os
import statistics
import sys
import tempfile
import time
from copy import deepcopy
from unittest.mock import patch

import numpy as np
import torch

from ppiscale.data.datasets import locate
from ppiscale.models.cazi.head import Shape
from ppiscale.models.cazi.memory import GIB, Load, Plan
from ppiscale.models.cazi.objectives import Teaching, networks
from ppiscale.models.device import uses_gpu
from ppiscale.settings.engine import EngineSettings
from ppiscale.settings.training import TrainSettings
from ppiscale.training.engine import Engine
from ppiscale.workflows.problem import Sources, prepare
from tests.models.stock import StockTransformer

WARM_UP, STEPS = 3, 7


def lone_zero_engine() -> type[Engine]:
    """DeepSpeed's, in a group of this process alone."""
    if not torch.distributed.is_initialized():
        os.environ |= {"RANK": "0", "LOCAL_RANK": "0", "WORLD_SIZE": "1", "NCCL_SOCKET_IFNAME": "lo"}
        backend, meeting = "nccl" if torch.cuda.is_available() else "gloo", tempfile.mkstemp()[1]
        torch.distributed.init_process_group(backend, f"file://{meeting}", rank=0, world_size=1)
    from ppiscale.training.zero import ZeroEngine

    return ZeroEngine


def engine_of(name: str, data: Teaching, settings: TrainSettings, shape: Shape) -> Engine:
    teaching = deepcopy(data)
    torch.manual_seed(0)
    with torch.device("cuda" if uses_gpu(settings.engine) else "cpu"):  # billions of weights take a CPU a minute
        teaching.teacher, teaching.head = networks(settings.cazi, shape)
    if name.startswith("zero"):
        return lone_zero_engine()(teaching, settings.engine)
    if name.startswith("pyg"):
        teaching.teacher.encoder = StockTransformer(teaching.teacher.encoder)
    engine = Engine(teaching, settings.engine)
    engine.bf16 &= name != "pyg"
    return engine


def seconds_per_step(engine: Engine) -> float:
    times = []
    for _ in range(WARM_UP + STEPS):
        start = time.perf_counter()
        float(engine.step(0, learning_rate=1e-4))  # reading the loss waits for a GPU
        times.append(time.perf_counter() - start)
    return statistics.median(times[WARM_UP:])


def prepared(edges: str, *assignments: str) -> tuple[Teaching, TrainSettings, Shape, Load]:
    """The objective has its graphs, and no networks yet."""
    settings = TrainSettings.resolve(None, {"model": "cazi"}, dict(each.split("=") for each in assignments))
    view = prepare(Sources(locate(edges, sequences=False).edges, None, None, [], []), settings).view()
    codes = np.random.default_rng(0).standard_normal((view.entities, settings.cazi.code_width), np.float32)
    shape = Shape(view.task, view.train.labels.shape[1], view.directed, codes.shape[1])
    with patch("ppiscale.models.cazi.objectives.networks", return_value=(None, None)):
        return Teaching(view, codes, settings.cazi, shape), settings, shape, Load.of(view, settings.cazi)


def compare(names: str, data: Teaching, settings: TrainSettings, shape: Shape, load: Load) -> None:
    gpu, first = uses_gpu(settings.engine), None
    parameters = sum(Plan(settings.cazi, shape, load, settings.engine, 1, gpu).sizes)
    where = torch.cuda.get_device_name() if gpu else f"{torch.get_num_threads()} threads"
    print(f"{parameters:,} parameters, {len(data.graphs[0].within.rows):,} edges, {where}")
    print("contender | seconds | times the first | validation loss before, after | peak GiB | dry run")
    for name in names.split(","):
        if zero := name.startswith("zero"):
            settings = settings.model_copy(update={"engine": settings.engine.model_copy(update={"zero": int(name[4])})})
        engine = engine_of(name, data, settings, shape)
        before, seconds = engine.validation_loss(), seconds_per_step(engine)
        first = first or seconds
        row = f"{name} | {seconds:.4f} | {seconds / first:.2f} | {before:.4f}, {engine.validation_loss():.4f}"
        peak = gpu and torch.cuda.max_memory_reserved()
        engine.close({})
        del engine
        gc.collect()
        if gpu:
            with patch.object(EngineSettings, "uses_deepspeed", return_value=zero):
                needs = Plan(settings.cazi, shape, load, settings.engine, 1, gpu).needs
            row += f" | {peak / GIB:.1f} | " + ("" if name.startswith("pyg") else f"{needs / GIB:.1f}")
            torch.cuda.empty_cache()
            torch.cuda.reset_peak_memory_stats()
        print(row, flush=True)


if __name__ == "__main__":
    edges, *rest = sys.argv[1:]
    contenders = rest.pop(0) if rest and "=" not in rest[0] else "ppiscale,pyg"
    compare(contenders, *prepared(edges, *rest))
