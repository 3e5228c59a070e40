"""`triops.torch`: what it takes over, and what stays as it is in PyTorch."""

import ctypes
import threading
import warnings

import pytest
import torch
from conftest import require
from test_package import script
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

import triops
from triops.torch import OPERATORS, Calls, disable, enable, enabled, stats
from triops.torch._thresholds import PASSED_ON

SERVED, PASSED = Calls(served=1, passed=0), Calls(served=0, passed=1)


@pytest.fixture(autouse=True)
def restore():
    yield
    disable()


@pytest.fixture
def cuda():
    require("cuda")
    return "cuda"


def test_by_default_only_the_operators_that_gain_are_taken_over(device):
    x = torch.randn(1 << 20, device=device)
    with enabled():
        x.masked_select(x.exp() > 1)
    assert stats()["masked_select"] == SERVED and "exp" not in stats()


TIES = {
    "sort": lambda x, **out: torch.sort(x, **out),
    "argsort": lambda x: (x.argsort(descending=True),),
    "topk": lambda x, **out: torch.topk(x, 2, **out),
    "topk of columns": lambda x: [t.mT for t in x.mT.topk(2, 0, largest=False, sorted=False)],
    "kthvalue": lambda x, **out: torch.kthvalue(x, 30, **out),
    "median": lambda x, **out: torch.median(x, 1, **out),
    "nanmedian": lambda x, **out: torch.nanmedian(x, 1, **out),
    "mode": lambda x, **out: torch.mode(x, **out),
}


@pytest.mark.filterwarnings("ignore:An output with one or more elements was resized")
@pytest.mark.parametrize("name", TIES)
def test_ties_fall_alike_at_every_size_and_in_every_form(name, device):
    x = torch.randint(3, (4096, 64), device=device).bfloat16()
    with enabled():
        whole = TIES[name](x)
        for rows in (1, 2, 63, 64):
            results = [TIES[name](x[:rows])]
            if len(whole) == 2 and name != "topk of columns":
                for size in (0, 3, whole[0][:rows].shape):
                    results.append(
                        TIES[name](x[:rows], out=tuple(t.new_empty(size) for t in whole))
                    )
            for result in results:
                assert all(torch.equal(part, t[:rows]) for part, t in zip(result, whole))
    assert not any(calls.passed for op, calls in stats().items() if op in TIES)


def test_deterministic_algorithms_get_every_sum_by_index(device):
    x, index = torch.randn(3, device=device), torch.tensor([0, 0, 2], device=device)
    torch.use_deterministic_algorithms(True)
    try:
        with enabled():
            x.index_add(0, index, x), x.scatter_add(0, index, x)
            x.scatter_reduce(0, index, x, "sum"), x.clone().scatter_reduce_(0, index, x, "mean")
    finally:
        torch.use_deterministic_algorithms(False)
    assert stats() == {"index_add": SERVED, "scatter_add": SERVED, "scatter_reduce": Calls(2, 0)}


def test_the_thresholds_go_by_the_kind_of_shape_and_by_the_work(device, monkeypatch):
    rows = {
        "cumsum": ((2, 3), None, (0, 4), None),
        "cumsum_": (),
        "sum": (None, (0, 0), None, None),
    }
    rows |= dict.fromkeys(["gather", "index_select", "index_add"], (None, None, None, (0, 8)))
    rows |= dict.fromkeys(["bincount", "index", "index_put", "segment_reduce"], rows["gather"])
    monkeypatch.setitem(PASSED_ON, device.upper(), rows)
    x = torch.ones(4, 64, device=device)
    index = torch.zeros(4, dtype=torch.int64, device=device)
    expanded = index[:, None].expand(4, 64)
    ones, ids, mask = x.flatten(), expanded.flatten(), x > 0
    whole, quarters = (torch.arange(0, 257, step, device=device) for step in (256, 64))
    for call, calls in [
        (lambda: x[0, :8].cumsum(0), [SERVED]),
        (lambda: x[0, :7].cumsum(0), [PASSED]),
        (lambda: x[0, :3].cumsum(0), [SERVED]),
        (lambda: x[:, :4].cumsum(-2), [SERVED]),
        (lambda: x.cumsum(0), [PASSED]),
        (lambda: x[0].clone().cumsum_(0), []),
        (lambda: x.sum(1), [SERVED]),
        (lambda: x.sum(), [PASSED]),
        (lambda: x.sum(0), [PASSED]),
        (lambda: x.gather(0, expanded), [SERVED]),
        (lambda: x.gather(0, expanded.contiguous()), [PASSED]),
        (lambda: x[:1].index_select(0, index), [SERVED]),
        (lambda: x.index_select(0, index[:1]), [PASSED]),
        (lambda: x[:1].index_add(0, index, x), [SERVED]),
        (lambda: x[index], [SERVED]),
        (lambda: x[index[:3]], [PASSED]),
        (lambda: x[:, ids], [PASSED]),
        (lambda: x[mask], [SERVED]),
        (lambda: ones.index_put((index,), ones[:4]), [PASSED]),
        (lambda: ones.index_put((index,), ones[:4], accumulate=True), [SERVED]),
        (lambda: ids.bincount(ones, 5000), [SERVED]),
        (lambda: ids.bincount(ones, 50), [PASSED]),
        (lambda: torch.segment_reduce(ones, "sum", offsets=whole), [SERVED]),
        (lambda: torch.segment_reduce(ones, "sum", offsets=quarters), [PASSED]),
    ]:
        with enabled():
            call()
        assert list(stats().values()) == calls, call.__code__.co_firstlineno
    with enabled(), pytest.raises(IndexError, match="Dimension out of range"):
        x.cumsum(2)


def test_only_and_exclude_choose_the_operators(device):
    x = torch.randn(4, device=device)
    with enabled(only=["exp", "sort", "cumsum"], exclude="sort"):
        x.exp(), x.sort(), x.cumsum(0), x.topk(1)
    assert stats() == {"cumsum": SERVED, "exp": SERVED}
    with enabled(exclude=["sort"]):
        x.sort(), x.topk(1)
    assert "sort" not in stats() and stats()["topk"] == SERVED


def test_an_unknown_name_is_refused_and_changes_nothing():
    enable(only=["exp"])
    with pytest.raises(ValueError, match="exclude has 'top_k'"):
        enable(exclude=["top_k"])
    torch.ones(1).exp()
    assert stats() == {"exp": SERVED}


def test_disable_restores_the_dispatcher():
    def tables():
        names = [name for name in torch._C._dispatch_get_all_op_names() if name.startswith("aten")]
        return [torch._C._dispatch_dump(name) for name in sorted(names)]

    before = tables()
    enable(), enable(only=OPERATORS)
    assert tables() != before
    disable(), disable()
    assert tables() == before


def test_a_block_restores_the_earlier_choice_even_after_an_error():
    x = torch.ones(1)
    enable(only=["exp"])
    with pytest.raises(KeyError), enabled(only=["sin"]):
        x.exp(), x.sin()
        raise KeyError
    x.exp(), x.sin()
    assert stats() == {"exp": SERVED, "sin": SERVED}


def test_enabling_prints_no_warning():
    script("""
        import warnings, triops.torch
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            triops.torch.enable()
        assert not caught, caught[0]
    """)


def test_what_triops_lacks_goes_to_pytorch(device):
    z = torch.randn(5, dtype=torch.complex64, device=device)
    sparse = torch.eye(3, device=device).to_sparse()
    index, mask = torch.tensor([2, 0], device=device), z.real > 0

    def work():
        return z.cumsum(0), z.masked_fill(mask, 1j), z * 2.5, mask * 2j

    want = work(), sparse.index_select(0, index)
    with enabled(only=["cumsum", "masked_fill", "mul"]):
        got = work()
        assert stats() == {"cumsum": PASSED, "masked_fill": PASSED, "mul": Calls(0, 2)}
    with enabled(only=["index_select"]):
        got = got, sparse.index_select(0, index)
    assert_close(got, want, rtol=0, atol=0)


def test_a_refused_call_raises_pytorchs_own_error(device):
    x = torch.ones(3, device=device)
    with enabled(only=["topk"]), pytest.raises(RuntimeError, match="out of range") as raised:
        x.topk(4)
    assert not isinstance(raised.value, triops.Error) and stats() == {"topk": PASSED}


def test_a_bad_index_on_the_cpu_raises_at_once():
    x = torch.zeros(3)
    with enabled(only=["index_fill"]), pytest.raises(IndexError, match="7 is out of bounds"):
        x.index_fill_(0, torch.tensor([7]), 1)


def test_an_empty_out_keeps_memory_that_it_has(device):
    x, buffer = torch.ones(3, device=device), torch.zeros(8, device=device)
    with enabled(only=["cumsum"]):
        assert torch.cumsum(x, 0, out=x.new_empty(0)).tolist() == [1, 2, 3]
        torch.cumsum(x, 0, out=buffer[:0])
    assert buffer[:4].tolist() == [1, 2, 3, 0] and stats() == {"cumsum": Calls(2, 0)}


def test_integers_become_floats_of_the_default_dtype(device):
    x = torch.arange(3, device=device)
    torch.set_default_dtype(torch.float64)
    try:
        want = x.exp(), x / 3, x * 0.1
        with enabled(only=OPERATORS):
            got = x.exp(), x / 3, x * 0.1
    finally:
        torch.set_default_dtype(torch.float32)
    assert_close(got, want, rtol=1e-15, atol=0)


def test_gradients_of_any_order_flow_through_served_calls(device):
    x = torch.randn(3, 5, dtype=torch.float64, device=device, requires_grad=True)
    index = torch.tensor([2, 0, 2], device=device)

    def work(x):
        y = x.sort(1).values.cumsum(1).index_select(0, index)
        return y.index_add_(0, index, x * x).topk(2).values

    with enabled(only=OPERATORS):
        assert torch.autograd.gradcheck(work, x, check_forward_ad=True, check_batched_grad=True)
        assert torch.autograd.gradgradcheck(work, x)
    assert all(stats()[name].served for name in ("sort", "cumsum", "index_add", "topk", "scatter"))
    assert torch.is_grad_enabled()


def test_autograd_notices_a_write_to_a_saved_tensor(device):
    y = torch.ones(3, device=device, requires_grad=True).exp()
    with enabled(only=["cumsum"]):
        y.cumsum_(0)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()
    assert stats() == {"cumsum": SERVED}


def test_a_write_raises_the_version_counter_as_pytorchs_does(device):
    def versions():
        x, out, empty = (torch.ones(size, device=device) for size in (3, 3, 0))
        y = x.clone().cumsum_(0)
        torch.cumsum(x, 0, out=out), torch.cumsum(x, 0, out=empty)
        return [t._version for t in (x, y, out, empty, x.cumsum(0), torch.nonzero(x[None]))]

    want = versions()
    with enabled(only=["cumsum", "nonzero"]):
        assert versions() == want
    assert stats() == {"cumsum": Calls(4, 0), "nonzero": SERVED}


def test_only_a_write_materialises_a_copy_on_write_tensor(device):
    x = torch.ones(3, device=device)
    lazy = torch._lazy_clone(x)
    with enabled(only=["cumsum", "sort", "cat"]):
        lazy.cumsum(0), lazy.sort(), torch.cat([lazy, lazy])
        assert torch._C._is_cow_tensor(lazy)
        assert lazy.cumsum_(0).tolist() == [1, 2, 3] and x.tolist() == [1, 1, 1]
    assert stats() == {"cat": SERVED, "cumsum": Calls(2, 0), "sort": SERVED}


def test_calls_go_on_while_another_thread_holds_the_gil():
    work = torch.jit.CompilationUnit("""
def work(x, rounds: int):
    for _ in range(rounds):
        x = x.sort()[0].cumsum(0) * 0
    return x
    """).work
    sleep_with_gil = ctypes.PyDLL(None).usleep
    with enabled(only=["sort", "cumsum"]):
        work(torch.ones(4), 1)
        (thread := threading.Thread(target=work, args=(torch.ones(4), 200000))).start()
        while stats()["sort"].served < 10:
            pass
        served = triops.torch._counters["sort"]
        before = served[0]
        sleep_with_gil(100_000)
        after = served[0]
        thread.join()
    assert after > before + 10 or after == 200001


def test_autocast_picks_the_dtypes(device):
    x = torch.rand(4, 4, device=device)

    def work():
        with torch.autocast(device, torch.bfloat16):
            return x @ x, x.bfloat16().cumsum(0), x.bfloat16().prod(0)

    want = work()
    with enabled(only=["mm", "cumsum", "prod"]):
        assert_close(work(), want, rtol=0.03, atol=0)
    assert want[0].dtype == torch.bfloat16
    assert stats() == {"mm": SERVED, "cumsum": SERVED, "prod": SERVED}


def test_modes_subclasses_and_transforms_see_ordinary_calls(device):
    class Mine(torch.Tensor):
        pass

    class Log(TorchDispatchMode):
        def __torch_dispatch__(self, op, types, args=(), kwargs=None):
            seen.append(op)
            return op(*args, **kwargs or {})

    x, seen = torch.randn(2, 3, device=device), []
    want = x.cumsum(1)
    with enabled(only=["cumsum"]):
        with torch.inference_mode():
            assert_close(x.clone().cumsum_(1), want)
        with Log():
            x.cumsum(1)
        assert type(x.as_subclass(Mine).cumsum(1)) is Mine
        assert_close(torch.vmap(lambda row: row.cumsum(0))(x), want)
    assert seen == [torch.ops.aten.cumsum.default] and stats() == {"cumsum": Calls(4, 0)}


def test_torch_compile_does_not_trace_the_kernels(device):
    graphs = []

    def backend(graph, inputs):
        graphs.append(graph)
        return graph

    def work(x):
        return (x + 1).nonzero().cumsum(0)  # The graph breaks, and `nonzero` runs by itself.

    def count_graphs():
        torch.compiler.reset(), graphs.clear()
        with warnings.catch_warnings():
            warnings.filterwarnings("error", "(?s).*triops")
            assert torch.compile(work, backend=backend)(x).tolist() == [[0], [1], [3]]
        return len(graphs)

    x = torch.ones(3, device=device)
    want = count_graphs()
    with enabled(only=["nonzero", "cumsum"]):
        assert count_graphs() == want
    assert stats() == {"cumsum": SERVED, "nonzero": SERVED}


def test_other_threads_are_served(device):
    with enabled(only=["sort"]):
        (thread := threading.Thread(target=torch.ones(3, device=device).sort)).start()
        thread.join()
    assert stats() == {"sort": SERVED}


def test_a_call_is_ordered_on_the_current_stream(cuda):
    x = torch.zeros(1 << 20, device=cuda)
    with enabled(only=["cumsum"]):
        x.add_(0).cumsum(0), torch.cuda._sleep(1)  # Loading a kernel would wait for the device.
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            torch.cuda._sleep(100_000_000)
            assert x.add_(1).cumsum(0)[-1].item() == x.numel()
    assert stats() == {"cumsum": Calls(2, 0)}


def test_a_graph_captures_served_calls(cuda):
    x = torch.randn(4, 50000, device=cuda)

    def work():
        return x.sort().values.topk(9).values.cumsum(1)

    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()), enabled(only=OPERATORS):
        result = work()
    assert stats() == {"sort": SERVED, "topk": SERVED, "cumsum": SERVED}
    for _ in range(3):
        x.normal_()
        graph.replay()
        assert_close(result, work())


def test_the_next_served_call_raises_a_bad_index_once(cuda):
    x = torch.ones(3, device=cuda)
    with enabled(only=["gather", "sort"]):
        x.gather(0, torch.tensor([7], device=cuda))
        torch.cuda.synchronize()
        with pytest.raises(IndexError, match="gather: .*7"):
            x.sort()
        assert x.sort().values.tolist() == [1, 1, 1]


@pytest.mark.parametrize(
    "read",
    [
        lambda x: x[0].item(),
        lambda x: x.tolist(),
        lambda x: x.cpu(),
        lambda x: torch.empty(1).copy_(x),
        lambda x: bool((x + 1).sum() > 0),
    ],
)
def test_a_read_by_the_host_raises_a_bad_index_once(cuda, read):
    x = torch.ones(3, device=cuda)
    with enabled(only=["gather"]):
        with torch.cuda.stream(other := torch.cuda.Stream()):
            found = x.gather(0, torch.tensor([7], device=cuda))
        torch.cuda.current_stream().wait_stream(other)
        with pytest.raises(IndexError, match="gather: .*7"):
            read(found)
        read(found)


def test_the_end_of_a_block_raises_a_bad_index(cuda):
    x = torch.ones(3, device=cuda)
    with pytest.raises(IndexError, match="gather: .*7"), enabled(only=["gather"]):
        x.gather(0, torch.tensor([7], device=cuda))
    x.gather(0, torch.tensor([0], device=cuda))
    assert stats() == {"gather": SERVED}
