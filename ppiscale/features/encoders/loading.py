"""Loads a checkpoint's weights into the implementation of its family, on the right device and in the right type."""

import pickle
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from ppiscale.errors import InputError
from ppiscale.features.encoders.batches import Batcher, TokenModel
from ppiscale.features.encoders.checkpoint import Checkpoint
from ppiscale.features.encoders.esm import Esm2, is_esm2
from ppiscale.settings.embedding import EmbedSettings


def _device(name: str) -> torch.device:
    device = torch.device(name if name != "auto" else "cuda" if torch.cuda.is_available() else "cpu")
    if device.type != "cpu" and (device.index or 0) >= torch.get_device_module(device).device_count():
        raise InputError(f"This machine has no device {name!r}. Set embed.device=cpu.")
    return device


def _fast_type(config: Mapping[str, Any], device: torch.device) -> torch.dtype:
    if not is_esm2(config):  # The loss in fewer bits is measured for this architecture only.
        return torch.float32
    if device.type != "cpu":
        return torch.float16
    has = torch.cpu.get_capabilities().get
    if has("avx512_bf16"):
        return torch.bfloat16
    if not has("avx2") or has("avx512_f"):  # AVX-512 multiplies floats as fast as AVX2 does bytes.
        return torch.float32
    from ppiscale.features.encoders.quantized import ByteLinear

    fits = ByteLinear.fits(config["hidden_size"], config["intermediate_size"])
    return torch.int8 if fits and config["hidden_size"] % (8 * config["num_attention_heads"]) == 0 else torch.float32


def _plain_name(name: str) -> str:
    # `save_pretrained` may give a layer norm's parameters their TensorFlow names.
    name = name.replace("LayerNorm.gamma", "LayerNorm.weight").replace("LayerNorm.beta", "LayerNorm.bias")
    return name.removeprefix("esm.").removeprefix("bert.")


def _weights(files: list[Path]) -> dict[str, torch.Tensor]:
    """Tensors mapped from the files, by their names within the encoder."""
    weights: dict[str, torch.Tensor] = {}
    for file in files:
        if file.suffix == ".safetensors":
            weights |= load_file(file)
        else:
            weights |= torch.load(file, "cpu", weights_only=True, mmap=zipfile.is_zipfile(file))
    return {_plain_name(name): tensor for name, tensor in weights.items()}


def load(family: str, checkpoint: Checkpoint, width: int, settings: EmbedSettings) -> Batcher:
    device = _device(settings.device)
    files, config = checkpoint.weight_files(), checkpoint.config
    dtype = torch.float32 if settings.precision == "float32" else _fast_type(config, device)
    folder = files[0].parent
    model: TokenModel
    try:
        if dtype == torch.int8 and settings.precision != "fastest":
            from ppiscale.features.encoders.quantized import LONG

            # For a few short proteins, later layers magnify the early ones' rounding past a cosine of .999.
            # The very first sees little but the tokens, and adds a hundredth of that error.
            early = range(1, config["num_hidden_layers"] // 3)
            model = Esm2(folder, config, _weights(files), device, dtype, early, LONG)
        elif is_esm2(config):
            model = Esm2(folder, config, _weights(files), device, dtype)
        elif family == "dnabert":
            from ppiscale.features.encoders.dnabert import Dnabert2

            model = Dnabert2(folder, config, _weights(files), device)
        else:
            from ppiscale.features.encoders.stock import T5, Bert

            model = T5(folder, device) if family == "t5" else Bert(folder, device, is_esm=family != "roberta")
    except (OSError, KeyError, ValueError, RuntimeError, SafetensorError, pickle.UnpicklingError) as error:
        raise InputError(
            f"Cannot load the encoder {checkpoint.name}: {type(error).__name__}: {str(error).splitlines()[0]}. "
            "Check that its files are whole and that it fits in memory."
        ) from error
    return Batcher(model, width, device, settings.batch_tokens or (1024 if device.type == "cpu" else 32768))
