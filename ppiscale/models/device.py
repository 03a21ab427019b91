"""Which device the settings mean on this machine."""

import torch

from ppiscale.errors import InputError
from ppiscale.settings.engine import EngineSettings


def uses_gpu(settings: EngineSettings) -> bool:
    if settings.device == "cuda" and not torch.cuda.is_available():
        raise InputError("Setting engine.device is 'cuda', but PyTorch finds no GPU. Use `auto` or `cpu`.")
    return settings.device != "cpu" and torch.cuda.is_available()
