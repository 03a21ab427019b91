"""The CPU kernels beside PyTorch's float32."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from ppiscale.features.encoders.attention import exponentiate, in_bytes
from ppiscale.features.encoders.quantized import LONG, ByteLinear, gelu

needs_avx2 = pytest.mark.skipif(not torch.cpu.get_capabilities().get("avx2"), reason="bytes are multiplied with AVX2")


def test_softmax_kernel():
    torch.manual_seed(0)
    scores = (torch.randn(3, 40, 48) * 8 + torch.tensor([-200, 0, 200])[:, None, None]).bfloat16()
    expected, scales = scores[..., :45].float().softmax(-1), np.empty((3, 40), "float32")
    exponentiate(scores.view(torch.uint16).numpy(), 45, scales)
    actual = scores.float().numpy() * scales[..., None]
    np.testing.assert_allclose(actual, np.pad(expected, [(0, 0), (0, 0), (0, 3)]), rtol=5e-3, atol=1e-12)


@needs_avx2
@given(st.integers(1, 230), st.sampled_from([8, 24, 64]))
def test_attention(length, width):
    torch.manual_seed(length)
    query, key, value = torch.randn(1, length, 3, 2, width).permute(2, 0, 3, 1, 4)
    query, common = query * width**-0.5, 30 * torch.randn(1, 2, 1, width)
    expected = (query @ key.mT).softmax(-1) @ value
    error = in_bytes(query, common + key, common + value) - common - expected
    assert (error.norm(dim=-1) < 0.2 * expected.norm(dim=-1).clip(0.1)).all()
    assert error.norm() < 0.04 * expected.norm()


@needs_avx2
@pytest.mark.parametrize("highest", [35, 45, 90, 1e4])
def test_attention_to_one_key_with_a_score_whose_power_is_no_float(highest):
    torch.manual_seed(0)
    key, value = torch.randn(2, 1, 2, 131, 64)
    key, chosen = functional.normalize(key, dim=-1), torch.randperm(131)
    np.testing.assert_allclose(in_bytes(highest * key[:, :, chosen], key, value), value[:, :, chosen], atol=0.1)


def test_gelu():
    values = torch.cat([torch.linspace(-8, 8, 1001), torch.tensor([-1e4, 1e4])])
    np.testing.assert_allclose(gelu(values.clone()), functional.gelu(values), atol=3e-4, rtol=1e-4)


@needs_avx2
@given(st.integers(1, 600), st.sampled_from([(160, 160), (160, 480), (320, 160)]))
def test_bytes_are_close_and_the_mean_is_exact(length, shape):
    torch.manual_seed(length)
    weight, bias, common = torch.randn(shape).T, torch.randn(shape[1]), 30 * torch.randn(shape[0])
    varying = torch.randn(1, length, shape[0])
    error = ByteLinear(weight, bias)(common + varying) - functional.linear(common + varying, weight, bias)
    assert error.norm() < (0.025 if length >= LONG else 0.018) * functional.linear(varying, weight).norm()


@needs_avx2
@pytest.mark.parametrize("filled", [0, 1, 2, 4, 40, 80, 160])
@pytest.mark.parametrize("copies", [1, 4], ids=["short", "long"])
def test_the_largest_sums_do_not_overflow(filled, copies):
    """Products are largest where inputs and weights are parallel, and the fewer entries they have, the larger each."""
    torch.manual_seed(0)
    weight = torch.cat([torch.ones(80, 160), 1 + torch.rand(80, 160)]) * (torch.arange(160) < filled)
    inputs = torch.cat([weight[::2], -weight[::2]] * copies)[None]
    np.testing.assert_allclose(ByteLinear(weight, torch.zeros(160))(inputs), inputs @ weight.T, rtol=0.05, atol=1e-4)
