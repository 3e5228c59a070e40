"""What PyTorch's OpInfo samples leave out of `linear`, `gemm` and `grouped_linear`."""

import itertools

import pytest
import torch
from conftest import require
from torch.testing import assert_close

import triops


@pytest.mark.parametrize("half", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("rows", [3, 130])
def test_a_half_weight_goes_with_float32(device, half, rows):
    require(device, "linear")
    torch.manual_seed(0)
    x, weight, bias = (torch.randn(s, device=device) for s in [(rows, 96), (40, 96), (40,)])
    weight = weight.to(half)
    for x_type, bias_type, dtype in itertools.product([half, torch.float32], repeat=3):
        want = x.to(x_type).double() @ weight.double().T + bias.to(bias_type).double()
        got = triops.linear(x.to(x_type), weight, bias.to(bias_type), dtype)
        assert_close(got, want.to(dtype))
    assert triops.linear(x, weight).dtype == torch.float32


def test_linear_of_mixed_dtypes_has_gradients(device):
    require(device, "linear")
    x = torch.randn(3, 8, device=device, requires_grad=True)
    weight = torch.randn(5, 8, device=device, dtype=torch.bfloat16, requires_grad=True)
    got = torch.autograd.grad(triops.linear(x, weight).square().sum(), (x, weight))
    assert_close(got, torch.autograd.grad((x @ weight.float().T).square().sum(), (x, weight)))


def test_gemm_transposes_and_adds(device):
    require(device, "gemm")
    a, b, c = (torch.randn(s, device=device) for s in [(2, 4, 3), (4, 5), (5,)])
    assert_close(triops.gemm(a, b, c, alpha=2, trans_a=1), 2 * a.mT @ b + c)
    torch.library.opcheck(torch.ops.triops.gemm.default, (a, b, c, 2, 0.5, 1, 0))


def test_grouped_linear_equals_a_loop_over_experts(device):
    require(device, "grouped_linear")
    rows, weights = torch.randn(9, 16, device=device), torch.randn(3, 8, 16, device=device)
    offsets = torch.tensor([0, 2, 2, 7], device=device)
    want = torch.cat([rows[:2] @ weights[0].T, rows[2:7] @ weights[2].T, rows.new_zeros(2, 8)])
    assert_close(triops.grouped_linear(rows, weights, offsets), want)
    torch.library.opcheck(torch.ops.triops.grouped_linear.default, (rows, weights, offsets))
