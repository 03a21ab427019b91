"""The DeepSpeed engine: workers share a step's pairs, and hold a part each of the optimizer (ZeRO 2) or all (3)."""

import gc
from collections.abc import Callable
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, distributed, nn
from torch.nn import functional as F

from ppiscale.errors import InputError
from ppiscale.imports import hiding
from ppiscale.models.objective import Objective
from ppiscale.settings.engine import BUCKET, EngineSettings
from ppiscale.training.checkpoint import Pieces
from ppiscale.training.engine import GRADIENT_LIMIT, Engine

with hiding("mlflow", "xgboost"):  # only its autotuner wants them, and they are most of its import
    import deepspeed
    from deepspeed import utils as sharded

# On a CPU, DeepSpeed would spend a minute compiling this operator, which only inference uses.
deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False


class ZeroEngine(Engine):
    """For a process that has joined a `torch.distributed` group."""

    optimizer_class = torch.optim.AdamW  # DeepSpeed goes by the type

    def __init__(self, objective: Objective, settings: EngineSettings) -> None:
        self._lent = {name: (each, each.shape) for name, each in objective.named_parameters() if each.requires_grad}
        super().__init__(_take_weights(objective), settings)
        self.rank, self.workers, self.stage = distributed.get_rank(), distributed.get_world_size(), settings.zero
        for module in self.network.modules():
            if hasattr(module, "divided"):  # a layer that would otherwise keep a copy of its weights
                module.divided = settings.zero == 3
        # DeepSpeed allocates its buckets whole, however small the model, and wants them even.
        bucket = min(BUCKET, sum(map(len, self.spans.values())) // 2 * 2 + 1024)
        sizes = ["reduce_bucket_size", "allgather_bucket_size", "sub_group_size"]
        sizes += ["stage3_prefetch_bucket_size", "stage3_max_live_parameters", "stage3_max_reuse_distance"]
        offloaded = {"none": [], "optimizer": ["optimizer"], "all": ["optimizer", "param"]}[settings.offload]
        config = {
            "train_micro_batch_size_per_gpu": 1,
            "gradient_clipping": GRADIENT_LIMIT,
            "torch_autocast": {"enabled": self.bf16, "dtype": "bfloat16"},
            "zero_force_ds_cpu_optimizer": False,  # PyTorch's fused AdamW needs no compiler
            "zero_optimization": {"stage": settings.zero}
            | dict.fromkeys(sizes, bucket)
            | {f"offload_{each}": {"device": "cpu"} for each in offloaded},
        }
        self.network, *_ = deepspeed.initialize(model=self.network, optimizer=self.optimizer, config=config)
        self.spans = {name: self._span(each) for name, each in self.parameters.items()}

    def mean(self, value: Tensor | float) -> float:
        total = torch.tensor(float(value), dtype=torch.float64, device=self.device)
        distributed.all_reduce(total)
        return float(total) / self.workers

    @staticmethod
    def share() -> slice:
        return slice(distributed.get_rank(), None, distributed.get_world_size())

    @staticmethod
    def together[T](work: Callable[[], T]) -> list[T]:
        outcomes: list[Any] = [None] * distributed.get_world_size()
        try:
            outcome: T | InputError = work()
        except InputError as error:
            outcome = error
        distributed.all_gather_object(outcomes, outcome)
        for each in outcomes:
            if isinstance(each, InputError):
                raise each
        return outcomes

    def close(self, weights: Pieces) -> None:
        self.network.destroy()
        self.optimizer.state.clear()
        del self.network, self.optimizer, self.parameters
        gc.collect()  # DeepSpeed's objects refer to each other, and the whole weights need their room
        for name, piece in weights.items():
            (parameter, shape), span = self._lent[name], self.spans[name]
            whole = F.pad(piece.to(self.device), (span.start, shape.numel() - span.stop))
            distributed.all_reduce(whole)
            parameter.data = whole.view(shape)

    def _forward(self, step: int | None) -> Tensor:
        return self.network(step, self.share())

    def _descend(self, loss: Tensor) -> None:
        self.network.backward(loss)
        self.network.step()

    def _span(self, parameter: Any) -> range:
        if self.stage == 3:  # equal parts, the last ones padded
            size, total = parameter.partition_numel(), parameter.ds_numel
            return range(min(self.rank * size, total), min((self.rank + 1) * size, total))
        if parameter._hp_mapping is None:  # ZeRO 2 cuts all parameters as one, so a worker has nothing of many
            return range(0)
        address = parameter._hp_mapping.lp_fragment_address
        return range(address.start, address.start + address.numel)

    def _read(self, name: str, part: str) -> Tensor:
        parameter: Any = self.parameters[name]
        if not (size := len(self.spans[name])):
            return torch.empty(0)
        if self.stage == 2:
            return parameter._hp_mapping.get_hp_fragment(None if part == "weight" else part).detach()
        if part == "weight":
            return sharded.safe_get_local_fp32_param(parameter).detach()[:size]
        return sharded.safe_get_local_optimizer_state(parameter, part)[:size]

    def _write(self, name: str, part: str, piece: Tensor) -> None:
        if self.stage == 2:
            self._read(name, part).copy_(piece)
            return
        parameter: Any = self.parameters[name]
        padded = F.pad(piece, (0, parameter.partition_numel() - len(piece)))
        if part == "weight":
            sharded.safe_set_local_fp32_param(parameter, padded)
        else:
            sharded.safe_set_local_optimizer_state(parameter, padded, part)


def _take_weights(objective: Objective) -> Objective:
    """A twin for ZeRO to take apart, which it does for good. The weights move to it, and the data is shared."""
    shared: dict[int, Any] = {id(each): each for each in objective.buffers()}
    for each in objective.parameters():
        shared[id(each)] = nn.Parameter(each.data, each.requires_grad)
        if each.requires_grad:
            each.data = each.new_empty(0)
    return deepcopy(objective, shared)
