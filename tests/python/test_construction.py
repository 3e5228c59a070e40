"""What PyTorch's own tests do not ask of `cat`, `eye` and `arange`."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from conftest import require
from test_libraries import lib, mutable  # noqa: F401  They are fixtures.

import triops


def test_like_gives_the_library_and_the_device(lib):  # noqa: F811
    like = lib.make(np.zeros(3, "int8"))
    for got, want in [
        (triops.eye(2, 3, like=like), np.eye(2, 3, dtype="float32")),
        (triops.arange(1, 8, 3, dtype="int32", like=like), np.int32([1, 4, 7])),
    ]:
        assert type(got) is type(like) and got.device == like.device
        np.testing.assert_array_equal(lib.host(got), want, strict=True)


def test_dtype_and_device_give_them_too(lib):  # noqa: F811
    like = lib.make(np.zeros(3, "int16"))
    dtype = getattr(lib.module, "numpy", lib.module).int16
    for device in (like.device, lib.device):
        got = triops.arange(3, dtype=dtype, device=device)
        assert type(got) is type(like) and got.device == like.device
        np.testing.assert_array_equal(lib.host(got), np.int16([0, 1, 2]), strict=True)


def test_out_gives_the_dtype_too(mutable):  # noqa: F811
    out = mutable.make(np.zeros(4, "float64"))
    assert triops.arange(4, out=out) is out
    assert mutable.host(out).tolist() == [0, 1, 2, 3]
    with pytest.raises(triops.Error, match="arange: out has dtype float64; expected int8"):
        triops.arange(4, dtype="int8", out=out)


def test_without_a_hint_it_is_the_first_library_that_is_imported():
    assert triops.eye(2).equal(torch.eye(2))
    script = """if True:
        import triops
        try: triops.eye(2)
        except triops.Error as error: print(error)
        import numpy
        print(repr(triops.arange(2)))"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert run.stdout.startswith("eye: no array library is imported")
    assert run.stdout.endswith("array([0, 1])\n")


def test_a_device_that_cannot_be_is_refused():
    with pytest.raises(triops.Error, match="eye: device is 'nowhere'"):
        triops.eye(2, device="nowhere")
    with pytest.raises(triops.Error, match="NumPy has only the host"):
        triops.eye(2, dtype=np.int8, device="tpu")
    with pytest.raises(triops.Error, match="both device and like"):
        triops.eye(2, device="cpu", like=np.zeros(1))


def test_cat_keeps_channels_last_if_all_have_it(device):
    require(device, "cat")
    plain = torch.randn(2, 3, 4, 5, device=device)
    last = plain.contiguous(memory_format=torch.channels_last)
    for tensors in ([last, last], [last, plain]):
        got, want = triops.cat(tensors, 1), torch.cat(tensors, 1)
        assert got.equal(want) and got.stride() == want.stride()
