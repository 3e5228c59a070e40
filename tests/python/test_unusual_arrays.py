"""Arrays and modes in which the memory alone does not tell what a call should give."""

import gc
import weakref

import jax
import ml_dtypes
import numpy as np
import pytest
import torch
from conftest import require
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx

import triops


def test_a_masked_array_is_refused():
    with pytest.raises(triops.Error, match="mean: input is a masked array"):
        triops.mean(np.ma.masked_equal([1.0, 2, -9999], -9999))
    with pytest.raises((triops.Error, TypeError)):
        triops.round(np.ones(2), decimals=np.ma.array(1, mask=True))


def test_bfloat16_in_the_other_byte_order_is_refused():
    x = np.array([1, 2], ml_dtypes.bfloat16)
    with pytest.raises(triops.Error, match="sum: input"):
        triops.sum(x.byteswap().view(x.dtype.newbyteorder()))


class Wrapper(torch.Tensor):
    """Has no memory of its own, as a distributed or a quantised tensor."""

    @staticmethod
    def __new__(cls, device):
        return cls._make_wrapper_subclass(cls, (4,), (1,), storage_offset=2, device=device)

    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        raise NotImplementedError


def test_a_tensor_without_memory_is_refused(device):
    x = torch.ones(8, device=device)
    fake = FakeTensorMode().from_tensor(x)
    for call in (
        lambda: triops.sum(Wrapper(device)),
        lambda: triops.sum(fake[2:]),
        lambda: torch.func.functionalize(lambda x: triops.sum(x[2:]))(x),
        lambda: torch.vmap(lambda x: triops.sum(x[2:]))(x.view(2, 4)),
    ):
        with pytest.raises(triops.Error, match="sum: input"):
            call()
    assert triops.sum(x) == 8


def test_a_dual_tensor_is_refused(device):
    x = torch.ones(2, device=device)
    with forward_ad.dual_level():
        with pytest.raises(triops.Error, match="exp: input has a tangent"):
            triops.exp(forward_ad.make_dual(x, x))
        with pytest.raises(TypeError, match="alpha"):
            triops.add(x, x, alpha=forward_ad.make_dual(x[0], x[1]))
        assert triops.sum(x) == 2
    with pytest.raises(triops.Error, match="exp: input"):
        torch.func.jvp(triops.exp, (x,), (x,))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("trace", [torch.jit.trace, lambda f, x: make_fx(f)(x)])
def test_a_trace_is_refused(device, trace):
    with pytest.raises(triops.Error, match="exp: input is being traced"):
        trace(lambda x: triops.exp(x) + 1, torch.ones(2, device=device))


def test_results_follow_the_default_dtype_of_pytorch(device):
    x = torch.tensor([16777217], device=device)
    torch.set_default_dtype(torch.float64)
    try:
        got = triops.div(x, 1), triops.arange(0, 0.2, 0.1, like=x), triops.eye(2, like=x)
        want = x / 1, torch.arange(0, 0.2, 0.1, device=device), torch.eye(2, device=device)
        assert triops.div(np.array([1]), 1).dtype == np.float32
    finally:
        torch.set_default_dtype(torch.float32)
    torch.testing.assert_close(got, want, rtol=0, atol=0)
    assert triops.div(x, 1).dtype == torch.float32


def test_jax_without_x64_gets_only_the_integers_that_fit():
    x = jax.numpy.full(10**7, 255, "uint8")
    with jax.enable_x64(False):
        assert triops.sum(x[:1000]) == 255000
        with pytest.raises(triops.Error, match="sum: the result does not fit"):
            triops.sum(x)


def test_a_pinned_source_may_be_freed_during_its_copy():
    require("cuda")
    out = torch.empty(1 << 20, device="cuda")
    torch.cuda._sleep(10**9)
    triops.copy(out, torch.ones(1 << 20).pin_memory(), non_blocking=True, out=out)
    reused = torch.zeros(1 << 20, pin_memory=True)
    assert out.min() == 1 and reused.max() == 0


def test_subclasses_are_freed():
    classes = []
    for _ in range(500):
        cls = type("Grid", (np.ndarray,), {})
        assert triops.sum(np.ones(2).view(cls)) == 2
        classes.append(weakref.ref(cls))
    gc.collect()
    assert sum(cls() is not None for cls in classes) < 50
