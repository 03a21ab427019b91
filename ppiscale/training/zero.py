"""The DeepSpeed engine: workers share a step's pairs, and hold a part each of the optimizer (ZeRO 2) or all (3)."""

from copy import deepcopy

import deepspeed
import torch
from deepspeed import utils as sharded
from torch import Tensor, distributed, nn
from torch.nn import functional as F

from ppiscale.models.objective import Objective
from ppiscale.settings.engine import EngineSettings
from ppiscale.training.engine import GRADIENT_LIMIT, Engine

BUCKET = 50_000_000  # elements reduced at once; DeepSpeed allocates its buckets whole, however small the model

# On a CPU, DeepSpeed would spend a minute compiling this operator, which only inference uses.
deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False


class ZeroEngine(Engine):
    """For a process that has joined a `torch.distributed` group."""

    def __init__(self, objective: Objective, settings: EngineSettings) -> None:
        objective = deepcopy(objective)  # ZeRO takes a network's weights apart for good
        super().__init__(objective, settings)
        self.rank, self.workers, self.stage = distributed.get_rank(), distributed.get_world_size(), settings.zero
        bucket = min(BUCKET, sum(each.numel() for each in self.parameters.values()) + 1024)
        config = {
            "train_micro_batch_size_per_gpu": 1,
            "gradient_clipping": GRADIENT_LIMIT,
            "torch_autocast": {"enabled": self.bf16, "dtype": "bfloat16"},
            "zero_optimization": {"stage": settings.zero, "reduce_bucket_size": bucket},
        }
        self.network, *_ = deepspeed.initialize(model=objective, optimizer=self.optimizer, config=config)

    def mean(self, value: Tensor | float) -> float:
        total = torch.tensor(float(value), dtype=torch.float64, device=self.device)
        distributed.all_reduce(total)
        return float(total) / self.workers

    def close(self) -> None:
        self.network.destroy()
        super().close()

    def _forward(self, step: int | None) -> Tensor:
        return self.network(step, slice(self.rank, None, self.workers))

    def _descend(self, loss: Tensor) -> None:
        self.network.backward(loss)
        self.network.step()

    def _read(self, parameter: nn.Parameter, part: str) -> Tensor:
        if part == "weight":
            return sharded.safe_get_full_fp32_param(parameter).detach()
        return sharded.safe_get_full_optimizer_state(parameter, part)

    def _write(self, parameter: nn.Parameter, part: str, value: Tensor) -> None:
        set_weight, set_moment = sharded.safe_set_full_fp32_param, sharded.safe_set_full_optimizer_state
        if self.stage == 3:  # where those two fail on a size that the workers do not divide
            value = F.pad(value.flatten(), (0, -value.numel() % self.workers)).chunk(self.workers)[self.rank]
            set_weight, set_moment = sharded.safe_set_local_fp32_param, sharded.safe_set_local_optimizer_state
        if part == "weight":
            set_weight(parameter, value)
        else:
            set_moment(parameter, value, part)

    def restore(self, state: dict[str, Tensor], steps: int) -> None:
        # The working weights follow the master copies only at the end of a step; one of size zero changes no weight.
        super().restore(state, steps)
        super().restore(state, steps)
