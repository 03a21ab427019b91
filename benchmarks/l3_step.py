"""A training step of the L3 head's last stage, beside one PyG graph for each pair.

python -m benchmarks.l3_step [PAIRS]
"""

import sys
from time import perf_counter

import numpy as np
import torch

from ppiscale.models.l3 import L3Head
from tests.models import l3_reference

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def step_times(inputs: int, k: int, pairs: int) -> dict[str, float]:
    torch.manual_seed(0)
    head = L3Head(inputs, 7, dropout=0, head_dropout=0, k=k)
    optimizer = torch.optim.AdamW(head.stage("gate"), fused=True)
    batch = torch.randn(pairs, inputs), torch.randn(pairs, inputs), torch.randint(2, (pairs, 7)).float(), 0.5
    losses = {"ours": L3Head.loss, "pyg": l3_reference.loss}
    times = {name: [] for name in losses}
    for _ in range(3):
        for name, loss in losses.items():
            for _ in range(8 if name == "ours" else 2):
                started = perf_counter()
                loss(head, *batch).backward()
                optimizer.step()
                optimizer.zero_grad()
                torch.get_device_module(DEVICE).synchronize()
                times[name].append(perf_counter() - started)
    return {name: float(np.median(each)) for name, each in times.items()}


if __name__ == "__main__":
    torch.set_default_device(DEVICE)
    for inputs in (512, 64):
        for k in (4, 16, 64):
            ours, pyg = step_times(inputs, k, int(sys.argv[1]) if len(sys.argv) > 1 else 128).values()
            print(f"inputs {inputs:3}, K {k:2}: {1e3 * ours:6.1f} ms against {1e3 * pyg:7.1f} ms, {pyg / ours:.1f}x")
