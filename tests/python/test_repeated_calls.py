"""The binding caches a call that repeats. Whatever changes after that must still be noticed."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import triops


def repeat(function, *args, **options):
    """The second call enters the cache, and the third is served from it."""
    return [function(*args, **options) for _ in range(3)][-1]


def test_each_call_reads_its_own_tensors_and_gets_its_own_results(device):
    rows = torch.randn(5, 7, device=device)
    results = [triops.sort(row) for row in rows]
    joined = [triops.cat([row, -row, row]) for row in rows]
    found = [triops.nonzero(row > 0) for row in rows]
    for i, row in enumerate(rows):
        assert torch.equal(results[i].values, row.sort().values)
        assert torch.equal(joined[i], torch.cat([row, -row, row]))
        assert torch.equal(found[i], torch.nonzero(row > 0))


def test_a_change_of_layout_or_dtype_is_noticed(device):
    x = torch.arange(16, device=device).view(4, 4)
    for other in (x, x.T, x[:3], x.view(-1), x.int(), x.view(torch.float64), x.cpu()):
        assert torch.equal(repeat(triops.flip, other, [0]), other.flip(0))


def test_a_change_of_a_number_or_its_kind_is_noticed(device):
    x = torch.tensor([True, False], device=device)
    for number in (1, 2, 1.0, True, 0.0, -0.0, 0x3FF0000000000000):
        got, want = repeat(triops.mul, x, number), x * number
        assert got.dtype == want.dtype and repr(got.tolist()) == repr(want.tolist())


def test_a_tensor_that_stands_for_a_number_is_read_each_time(device):
    x, k = torch.arange(5, device=device), torch.tensor(1)
    assert len(repeat(triops.topk, x, k).values) == 1
    assert len(triops.topk(x, k.add_(1)).values) == 2


def test_a_change_of_a_string_or_a_list_is_noticed(device):
    x, index = torch.tensor([[2.0, 3.0]], device=device), torch.tensor([[1, 0]], device=device)
    for name in ("SUM", "PROD", "AMAX", "AMIN"):
        got = repeat(triops.scatter_reduce, x, 1, index, x, name.lower())
        assert torch.equal(got, x.scatter_reduce(1, index, x, name.lower()))
    dims = [0]
    assert repeat(triops.sum, x, dims).shape == (2,)
    dims[0] = 1
    assert triops.sum(x, dims).shape == (1,)


def test_a_tensor_of_the_same_layout_may_not_be_plain(device):
    view = torch.tensor([1 + 2j, 3 - 4j], device=device).imag
    assert repeat(triops.mul, view, 2).tolist() == [4, -8]
    assert triops.mul(torch._neg_view(view), 2).tolist() == [-4, 8]
    x = torch.ones(2, device=device)
    assert not repeat(triops.mul, x, 2).requires_grad
    assert triops.mul(x.requires_grad_(), 2).requires_grad


def test_a_change_of_the_default_dtype_is_noticed(device):
    x = torch.arange(3, device=device)
    assert repeat(triops.exp, x).dtype == torch.float32
    torch.set_default_dtype(torch.float64)
    try:
        assert repeat(triops.exp, x).dtype == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)


def test_out_may_change_its_layout(device):
    x = torch.arange(4.0, device=device).view(2, 2)
    repeat(triops.neg, x, out=torch.empty_like(x))
    for out in (torch.empty_like(x).T, x.new_empty(0)):
        assert triops.neg(x, out=out) is out and torch.equal(out, -x)
    with pytest.raises(triops.Error, match="out has shape"):
        triops.neg(x, out=x.new_empty(3))


def test_autograd_notices_each_write_to_an_input(device):
    x, residual = torch.ones(2, 2, 8, device=device).unbind()
    weight = torch.ones(8, device=device)
    for _ in range(4):
        version = x._version
        triops.fused_add_rms_norm(x, residual, weight)
        assert x._version > version


def test_pointers_and_indices_are_checked_each_time():
    x = torch.arange(8.0)
    repeat(triops.cumsum, x[:4], 0, out=x[4:])
    with pytest.raises(triops.Error, match="overlaps"):
        triops.cumsum(x[:4], 0, out=x[1:5])
    repeat(triops.take, x, torch.tensor([7]))
    with pytest.raises(triops.Error, match="out of range"):
        triops.take(x, torch.tensor([8]))


def test_threads_may_make_the_same_call_at_once():
    def is_always_right(value):
        x = torch.full((3000,), value)
        return all(triops.sum(x).item() == 3000 * value for _ in range(300))

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(is_always_right, range(4)))
