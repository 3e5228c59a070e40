"""Writes through duplicate indices, of which OpInfo has next to none."""

import pytest
import torch
from conftest import require
from torch.testing import assert_close

import triops


@pytest.fixture
def arguments(device):
    """Small integers, so that sums in float64 are exact."""
    require(device, "scatter")
    torch.manual_seed(0)
    x, src = (torch.randint(-9, 9, (rows, 6), device=device).double() for rows in (7, 300))
    return x, torch.randint(5, (300, 6), device=device), src


@pytest.mark.parametrize("include_self", [True, False])
@pytest.mark.parametrize("reduce", ["sum", "prod", "mean", "amin", "amax"])
@pytest.mark.parametrize("dtype", [torch.float64, torch.int32])
def test_scatter_reduce_gives_pytorchs_result(arguments, dtype, reduce, include_self):
    x, index, src = arguments
    call = (x.to(dtype), 0, index, src.to(dtype), reduce)
    got = triops.scatter_reduce(*call, include_self=include_self)
    assert_close(got, torch.scatter_reduce(*call, include_self=include_self))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_sums_are_rounded_once(arguments, dtype):
    x, index, src = arguments
    for name, indices, kwargs in [
        ("scatter_add", index, {}),
        ("index_add", index[:, 0], {"alpha": 3}),
    ]:
        want = getattr(torch, name)(x, 0, indices, src.abs(), **kwargs).to(dtype)
        got = getattr(triops, name)(x.to(dtype), 0, indices, src.abs().to(dtype), **kwargs)
        assert torch.equal(got, want)


def test_the_last_write_wins_in_place(arguments):
    x, index, src = arguments
    want = x.clone()
    for row, target in enumerate(index[:, 0].tolist()):
        want[target] = src[row]
    assert triops.index_copy(x, 0, index[:, 0], src, out=x) is x
    assert torch.equal(x, want)


def test_scatter_merges_a_value_or_an_array(arguments):
    x, index, src = arguments
    assert_close(triops.scatter(x, 0, index, src, reduce="add"), x.scatter_add(0, index, src))
    got = triops.scatter(x, 0, index, value=-1, reduce="multiply")
    assert_close(got, x.scatter_reduce(0, index, -torch.ones_like(src), "prod"))
    with pytest.raises(triops.Error, match='scatter: reduce is "sum"; expected "add" or'):
        triops.scatter(x, 0, index, 1, reduce="sum")
