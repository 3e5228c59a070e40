"""A result behaves like any other tensor, and a call like any other of PyTorch's."""

import itertools

import pytest
import torch
from conftest import require
from torch.testing import assert_close
from torch.utils._pytree import tree_leaves

import triops
from triops import _libraries


@pytest.fixture
def cuda():
    require("cuda")
    return "cuda"


def test_a_result_has_a_gradient_only_while_autograd_is_on(device):
    x = torch.nn.Parameter(torch.ones(3, device=device))
    assert triops.fill(x, 2).requires_grad and not triops.lt(x, 2).requires_grad
    for mode in (torch.no_grad, torch.inference_mode):
        with mode():
            result = triops.fill(x, 2)
        assert result.tolist() == [2, 2, 2] and not result.requires_grad
        assert result.is_inference() == (mode is torch.inference_mode)


def test_autograd_notices_a_write_to_a_saved_tensor(device):
    saved = torch.ones(3, device=device)
    loss = (torch.ones(3, device=device, requires_grad=True) * saved).sum()
    triops.fill(saved, 2, out=saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_a_lazily_negated_view_is_read_right_and_never_written(device):
    view = torch.tensor([1 + 2j, 3 - 4j], device=device).conj().imag
    assert view.is_neg()
    assert triops.lt(view, 0).tolist() == [True, False]
    with pytest.raises(triops.Error, match="out is a negated view"):
        triops.fill(view, 1, out=view)


def test_tensors_without_plain_memory_are_refused():
    x = torch.eye(2)
    for tensor in (x.to_sparse(), x.to(torch.float8_e4m3fn)):
        with pytest.raises(triops.Error, match="eq: input "):
            triops.eq(tensor, 0)
    x.untyped_storage().resize_(0)
    with pytest.raises(triops.Error, match="eq: input has no memory"):
        triops.eq(x, 0)


def test_a_result_owns_just_its_memory_and_can_be_resized(device):
    x = torch.arange(100000, device=device)
    for result in (triops.masked_select(x, x < 3), triops.nonzero(x < 3), triops.take(x, x[:3])):
        assert result.untyped_storage().nbytes() == 3 * 8 and result._base is None
        assert result.resize_(1000)[:3].tolist() == [0, 1, 2]


def test_results_have_the_strides_that_pytorch_gives(device):
    base = torch.zeros(2, 6, 4, device=device)
    index = torch.tensor([1], device=device)
    for order in itertools.permutations(range(3)):
        for x in (base.permute(order), base[:, ::2].permute(order)):
            mask = torch.zeros(x.shape[1:], dtype=torch.bool, device=device)
            for name, *args in [
                ("lt", x, 0),
                ("lt", mask, x),
                ("eq", x.contiguous(), x),
                ("where", mask, x, 1.0),
                ("fill", x, 1),
                ("masked_fill", x, mask, 1),
                ("index_fill", x, 0, index, 1),
                ("index_select", x, 0, index.expand(2)),
            ]:
                assert (
                    getattr(triops, name)(*args).stride() == getattr(torch, name)(*args).stride()
                ), name


@pytest.mark.parametrize("name", ["sort", "argsort", "topk", "kthvalue", "median", "cumsum"])
def test_rows_have_the_strides_that_pytorch_gives(device, name):
    require(device, name)
    for order in itertools.permutations(range(3)):
        x = torch.zeros(2, 3, 4, device=device).permute(order)
        got, want = (tree_leaves(getattr(ops, name)(x, 1)) for ops in (triops, torch))
        assert [t.squeeze().stride() for t in got] == [t.squeeze().stride() for t in want]


def test_a_refused_call_leaves_out_alone(device):
    x = torch.arange(6.0, device=device)
    out = torch.zeros(6, dtype=torch.int64, device=device)
    with pytest.raises(triops.Error, match="out has dtype int64"):
        triops.sin(x, out=out)
    assert out._version == 0
    empty = x[:0].view(0, 1)
    with pytest.raises(triops.Error, match=r"out has shape \[0, 1\]; expected \[0, 6\]"):
        triops.add(empty, x, out=empty)
    assert empty.shape == (0, 1)


def test_only_an_empty_out_is_resized(device):
    x = torch.arange(6.0, device=device)
    out = x[:0]
    assert triops.masked_select(x, x > 3, out=out) is out and out.tolist() == [4, 5]
    assert triops.fill(x, 1, out=x[:0]).tolist() == [1] * 6
    assert x.tolist() == list(range(6))
    with pytest.raises(triops.Error, match=r"out has shape \[2\]; expected \[3\]"):
        triops.masked_select(x, x > 2, out=out)
    with pytest.raises(triops.Error, match="masked_select: out is int64"):
        triops.masked_select(x, x > 3, out=out.long())


def test_the_public_functions_serve_where_the_private_ones_are_missing(device, monkeypatch):
    monkeypatch.setattr(torch._C._dynamo, "guards", None)
    monkeypatch.delattr(torch._C, "_cuda_getCurrentRawStream", raising=False)
    adapter = _libraries.PyTorch(torch)
    layout = (2, 3), (1, 2), torch.int32
    made = adapter.empty_on_host(*layout) if device == "cpu" else adapter.empty_on_gpu(*layout, 0)
    assert (made.shape, made.stride(), made.dtype, made.device.type) == (
        (2, 3),
        (1, 2),
        torch.int32,
        device,
    )
    if device == "cuda":
        with torch.cuda.stream(stream := torch.cuda.Stream()):
            assert adapter.stream(0) == stream.cuda_stream


def test_a_call_is_ordered_on_the_current_stream(cuda):
    x = torch.zeros(1 << 20, device=cuda)
    triops.count_nonzero(x)  # Loading a kernel would wait for the device.
    x.add_(0)
    torch.cuda._sleep(1)
    torch.cuda.synchronize()
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        torch.cuda._sleep(200_000_000)
        x.add_(1)
        count = triops.count_nonzero(x)
    assert not stream.query()
    count.record_stream(torch.cuda.current_stream())
    stream.synchronize()
    assert count.item() == x.numel()


def test_results_and_scratch_come_from_the_caching_allocator(cuda):
    x = torch.zeros(1 << 22, device=cuda)
    mask = x == 0
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    result = triops.masked_scatter(x, mask, x)
    assert torch.cuda.memory_allocated() - before == result.nbytes
    assert torch.cuda.max_memory_allocated() - before > result.nbytes


def test_a_graph_replays_calls_and_reports_their_bad_data(cuda):
    x, source = torch.randn(2, 70001, device=cuda)
    index = torch.tensor([0, 5], device=cuda)

    def work(ops):
        return ops.take(ops.masked_scatter(x, ops.lt(x, 0), source), index)

    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        result = work(triops)
    for _ in range(3):
        x.normal_()
        graph.replay()
        assert_close(result, work(torch), rtol=0, atol=0)
    index[1] = 70001
    graph.replay()
    with pytest.raises(IndexError, match="take: .*70001"):
        triops.synchronize()


def test_a_graph_cannot_wait_for_a_size(cuda):
    x = torch.ones(3, device=cuda)
    with (
        torch.cuda.graph(torch.cuda.CUDAGraph()),
        pytest.raises(triops.Error, match="being captured"),
    ):
        triops.nonzero(x)


def test_the_host_and_the_device_meet_only_in_copy_and_scalars(cuda):
    host = torch.arange(3.0).pin_memory()
    x = triops.copy(torch.empty(3, device=cuda), host)
    assert_close(triops.copy(host, x), host)
    assert triops.lt(torch.tensor(1.0), x).tolist() == [False, False, True]
    with pytest.raises(triops.Error, match="cpu:0"):
        triops.lt(x, host)
