"""The operators of a decoder layer that have no OpInfo entry with our signature."""

import pytest
import torch
import torch.nn.functional as F
from conftest import require
from torch.testing import assert_close

import triops

CASES = {
    "rms_norm": (lambda x, w: (x, w), lambda x, w: F.rms_norm(x, w.shape, w, 1e-6)),
    "silu_and_mul": (lambda x, w: (x,), lambda x: F.silu(x[..., :20]) * x[..., 20:]),
}


def operands(device, dtype=torch.float32):
    torch.manual_seed(0)
    return [torch.randn(shape, device=device).to(dtype) for shape in ((2, 3, 40), (40,))]


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_values_are_rounded_once(device, name, dtype):
    require(device, name)
    pick, formula = CASES[name]
    args = pick(*operands(device, dtype))
    assert_close(getattr(triops, name)(*args), formula(*(x.double() for x in args)).to(dtype))


@pytest.mark.parametrize("name", CASES)
def test_gradients_are_pytorchs_and_values_are_ours(device, name):
    require(device, name)
    pick, formula = CASES[name]
    args = [x.requires_grad_() for x in pick(*operands(device))]
    got = getattr(triops, name)(*args)
    assert got.equal(getattr(triops, name)(*(x.detach() for x in args)))
    gradients = (torch.autograd.grad(y.square().sum(), args) for y in (got, formula(*args)))
    assert_close(*gradients)


@pytest.mark.parametrize("dtypes", [(torch.float32, torch.half), (torch.bfloat16, torch.float32)])
def test_layer_norm_has_gradients_with_a_weight_of_another_dtype(device, dtypes):
    require(device, "layer_norm")
    x, weight = (t.to(d).requires_grad_() for t, d in zip(operands(device), dtypes, strict=True))
    got = triops.layer_norm(x, [40], weight)
    assert_close(got, triops.layer_norm(x.detach(), [40], weight.detach()))
    want = F.layer_norm(x.double(), [40], weight.double())
    assert_close(*(torch.autograd.grad(y.sum(), (x, weight)) for y in (got, want)))


def test_fused_add_rms_norm_updates_both_and_returns_nothing(device):
    require(device, "fused_add_rms_norm")
    x, weight = operands(device, torch.bfloat16)
    residual = x.flip(0)
    total = residual + x
    assert triops.fused_add_rms_norm(x, residual, weight, eps=0.5) is None
    assert residual.equal(total) and x.equal(triops.rms_norm(total, weight, 0.5))


@pytest.mark.parametrize("name", [*CASES, "fused_add_rms_norm"])
def test_opcheck_passes(device, name):
    require(device, name)
    x, weight = operands(device)
    args = CASES[name][0](x, weight) if name in CASES else (x, x.flip(0), weight)
    torch.library.opcheck(getattr(torch.ops.triops, name), args)


@pytest.mark.parametrize("name", ["softmax", "log_softmax", "layer_norm"])
def test_results_are_row_major_as_in_pytorch(device, name):
    require(device, name)
    x = torch.randn(2, 5, 3, 4, device=device).contiguous(memory_format=torch.channels_last)
    argument = (4,) if name == "layer_norm" else 1
    got, want = (getattr(module, name)(x, argument) for module in (triops, torch))
    assert_close(got, want, check_stride=True)
