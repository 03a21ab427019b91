"""Takes optimizer steps in one process. `zero.py` does the same across workers."""

from typing import Any

import torch
from torch import Tensor, nn
from tqdm import tqdm

from ppiscale.errors import InputError
from ppiscale.models.objective import Objective
from ppiscale.settings.engine import EngineSettings
from ppiscale.training.checkpoint import Tensors

GRADIENT_LIMIT = 1.0
MOMENTS = ("exp_avg", "exp_avg_sq")


def uses_gpu(settings: EngineSettings) -> bool:
    if settings.device == "cuda" and not torch.cuda.is_available():
        raise InputError("Setting engine.device is 'cuda', but PyTorch finds no GPU. Use `auto` or `cpu`.")
    return settings.device != "cpu" and torch.cuda.is_available()


class Engine:
    """AdamW, fused; on a GPU, products in bf16 with weights in float32."""

    rank = 0

    def __init__(self, objective: Objective, settings: EngineSettings) -> None:
        self.device = torch.device("cuda" if uses_gpu(settings) else "cpu")
        self.bf16 = self.device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
        self.network: Any = objective.to(self.device)
        self.parameters = {name: each for name, each in objective.named_parameters() if each.requires_grad}
        self.optimizer = torch.optim.AdamW(
            self.parameters.values(), weight_decay=objective.schedule.weight_decay, fused=True
        )

    def seed(self, seed: int) -> None:
        torch.default_generator.manual_seed(seed)  # `torch.manual_seed` takes a millisecond
        if self.device.type == "cuda":
            torch.cuda.manual_seed(seed)

    def step(self, step: int, learning_rate: float) -> Tensor:
        for group in self.optimizer.param_groups:
            group["lr"] = learning_rate
        self.network.train()
        loss = self._forward(step)
        self._descend(loss)
        return loss.detach()

    @torch.no_grad()
    def validation_loss(self) -> float:
        self.network.eval()
        return self.mean(self._forward(None))

    def mean(self, value: Tensor | float) -> float:
        """Over the workers, so that all decide alike."""
        return float(value)

    def weights(self) -> Tensors:
        return {name: self._read(each, "weight").to("cpu", copy=True) for name, each in self.parameters.items()}

    def state(self) -> Tensors:
        return {
            f"{part}/{name}": self._read(each, part).to("cpu", copy=True)
            for name, each in self.parameters.items()
            for part in ("weight", *MOMENTS)
        }

    def restore(self, state: Tensors, steps: int) -> None:
        self.step(0, learning_rate=0)  # an optimizer makes its state in its first step
        for key, value in state.items():
            part, _, name = key.partition("/")
            self._write(self.parameters[name], part, value.to(self.device))
        for moments in self.optimizer.state.values():
            moments["step"].fill_(steps)

    def progress_bar(self, stage: str, steps: int) -> Any:
        return tqdm(desc=f"Training the {stage}", total=steps, unit=" steps", disable=None, leave=False)

    def close(self) -> None:
        self.optimizer.state.clear()

    def _forward(self, step: int | None) -> Tensor:
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16):
            return self.network(step)

    def _descend(self, loss: Tensor) -> None:
        loss.backward()
        nn.utils.clip_grad_norm_(self.parameters.values(), GRADIENT_LIMIT, foreach=True)
        self.optimizer.step()
        self.optimizer.zero_grad()

    def _read(self, parameter: nn.Parameter, part: str) -> Tensor:
        return parameter.detach() if part == "weight" else self.optimizer.state[parameter][part]

    def _write(self, parameter: nn.Parameter, part: str, value: Tensor) -> None:
        self._read(parameter, part).copy_(value)
