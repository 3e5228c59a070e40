"""Arrays and modes in which the memory alone does not tell what a call should give."""

import gc
import weakref

import jax
import ml_dtypes
import numpy as np
import pytest
import torch
from conftest import require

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


def test_a_tensor_without_memory_of_its_own_is_read_right(device):
    x = torch.arange(8.0, device=device)
    assert torch.func.functionalize(lambda x: triops.sum(x[2:]))(x) == 27
    assert torch.vmap(lambda x: triops.sum(x[2:]))(x.view(2, 4)).tolist() == [5, 13]
    assert triops.add(torch._efficientzerotensor(8, device=device), x).equal(x)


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
