"""Calls that go through PyTorch's dispatcher. test_derivatives.py has the tests of each operator."""

import shutil
import threading

import numpy as np
import pytest
import torch
from test_package import script
from torch._dynamo.backends.common import aot_autograd
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close
from torch.testing._internal.two_tensor import TwoTensor
from torch.utils.checkpoint import checkpoint

import triops

pytestmark = [
    pytest.mark.filterwarnings("ignore::DeprecationWarning"),
    pytest.mark.filterwarnings("ignore::FutureWarning"),
    pytest.mark.filterwarnings("error::torch.jit.TracerWarning"),
]


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()


def assert_equal(got, want):
    assert_close(got, want, rtol=0, atol=0)


def best_two(x):
    """On a row of 64 equal elements, PyTorch's own `topk` picks others than the first two."""
    return triops.topk(x, 2)


class BestTwo(torch.nn.Module):
    def forward(self, x):
        return tuple(best_two(x))


def operators_in(graph):
    return [str(node.target) for node in graph.nodes if hasattr(node.target, "namespace")]


def compiled(function, **options):
    return torch.compile(function, backend="aot_eager", fullgraph=True, **options)


def exported(x, **options):
    return torch.export.export(BestTwo(), (x,), **options)


WAYS = {
    "eager": lambda x: best_two,
    "vmap": lambda x: torch.vmap(best_two),
    "functionalize": lambda x: torch.func.functionalize(best_two),
    "checkpoint": lambda x: lambda x: checkpoint(best_two, x, use_reentrant=False),
    "compile": lambda x: compiled(best_two),
    "compile vmap": lambda x: compiled(torch.vmap(best_two)),
    "export": lambda x: exported(x).module(),
    "strict export": lambda x: exported(x, strict=True).module(),
    "decomposed export": lambda x: exported(x).run_decompositions().module(),
    "vmap of export": lambda x: torch.vmap(exported(x[0]).module()),
    "make_fx": lambda x: make_fx(best_two)(x),
    "make_fx before dispatch": lambda x: make_fx(best_two, pre_dispatch=True)(x),
    "jit.trace": lambda x: torch.jit.trace(BestTwo(), x),
}


@pytest.mark.parametrize("way", WAYS)
def test_values_and_gradients_follow_our_ties(device, way):
    function = WAYS[way](torch.randn(3, 64, device=device))
    x = torch.ones(3, 64, device=device, requires_grad=True)
    values, indices = function(x)
    values.sum().backward()
    assert indices.tolist() == x.grad.nonzero()[:, 1].view(3, 2).tolist() == [[0, 1]] * 3


def test_every_kind_of_derivative_follows_our_ties(device):
    x = torch.ones(64, device=device)
    want = torch.eye(2, 64, device=device)
    func = torch.func

    def values(x):
        return best_two(x).values

    def squares(x):
        return values(x).square().sum()

    def with_duals(x):
        with forward_ad.dual_level():
            dual = forward_ad.make_dual(x, want[1] * 5)
            return forward_ad.unpack_dual(values(dual)).tangent

    assert_equal(func.jacrev(values)(x), want)
    assert_equal(func.jacfwd(values)(x), want)
    assert_equal(func.hessian(squares)(x), 2 * want.T @ want)
    assert_equal(func.vmap(func.grad(squares))(x.expand(2, 64))[1], 2 * want.sum(0))
    assert_equal(func.grad(lambda x: func.vmap(squares)(x).sum())(x[None])[0], 2 * want.sum(0))
    assert_equal(compiled(func.grad(squares))(x), 2 * want.sum(0))
    for backend in (None, "eager", "aot_eager"):
        function = torch.compile(with_duals, backend=backend) if backend else with_duals
        assert function(x).tolist() == [0, 5]


def test_graphs_hold_our_operators(device):
    x, graphs = torch.randn(3, 64, device=device), []
    backend = aot_autograd(fw_compiler=lambda module, _: graphs.append(module.graph) or module)
    for sample in (x, x.clone().requires_grad_()):
        torch.compile(best_two, backend=backend, fullgraph=True)(sample)
    graphs += [exported(x).graph, exported(x).run_decompositions().graph]
    assert [operators_in(graph) for graph in graphs] == [["triops.topk.default"]] * 4
    assert "triops::topk" in str(torch.jit.trace(BestTwo(), x).graph)


def program(x, weight):
    """With symbolic numbers, a factory, an operator of our own, and a result that is not row-major."""
    rows, columns = x.shape
    scores = triops.mm(x, weight.T)
    best = triops.topk(triops.mul(x.T, columns), rows // 2, axis=1)
    order = triops.sort_key_value(x.detach(), triops.fill_slice_with_index(x.long(), 1)).values
    ramp = triops.arange(columns, like=x, dtype="float32")
    joined = triops.cat([triops.gather(x, 1, order), triops.add(x, ramp, alpha=2)])
    return triops.sum(scores, 0), best.values, best.indices, joined


def test_one_compilation_serves_all_sizes(device):
    function = compiled(program, dynamic=True)
    for i, shape in enumerate([(4, 6), (7, 9), (12, 5)]):
        x, weight = (torch.randn(size, device=device) for size in (shape, (3, shape[1])))
        x.requires_grad_()
        with torch.compiler.set_stance("fail_on_recompile" if i else "default"):
            got = function(x, weight)
        want = program(x, weight)
        assert_equal(got, want)
        assert_close(*(torch.autograd.grad(sum(r.sum() for r in rs), x) for rs in (got, want)))


def test_inductor_runs_our_kernels(device):
    if not shutil.which("c++"):
        pytest.skip("there is no compiler")

    def function(x, a):
        factor = triops.linalg.cholesky(a)  # Row-major, where PyTorch's is column-major.
        return best_two(triops.mul(x.T, 2).T).indices, triops.sort(x).values, factor

    x = torch.ones(3, 64, device=device, requires_grad=True)
    a = torch.eye(3, device=device) + 1
    got = torch.compile(function, fullgraph=True)(x, a)
    assert_equal(got, function(x, a))


def test_an_exported_program_has_dynamic_sizes(device):
    rows, columns = torch.export.Dim("rows"), torch.export.Dim("columns", min=3)
    x = torch.randn(3, 64, device=device)
    module = exported(x, dynamic_shapes=[(rows, columns)]).module()
    assert module(torch.ones(5, 99, device=device))[1].tolist() == [[0, 1]] * 5


def test_sizes_may_depend_on_the_data_in_a_graph(device):
    def function(x):
        kept = triops.masked_select(x, triops.gt(x, 0))
        runs, counts = triops.unique_consecutive(triops.sort(kept).values, return_counts=True)
        pairs = triops.sort_key_value(counts, runs)
        return pairs.values, triops.where(triops.lt(x, 0)), triops.nonzero(x)

    function_of_all = compiled(function)
    for row in ([3.0, -1, 3, 2], [-1.0, -2, 0, 5]):
        x = torch.tensor(row, device=device)
        with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
            assert_equal(function_of_all(x), function(x))


def test_saved_programs_load_in_either_order_of_imports(tmp_path):
    x = torch.randn(1, 64)
    torch.export.save(exported(x), tmp_path / "model.pt2")
    torch.jit.trace(BestTwo(), x).save(tmp_path / "model.pt")
    script(f"""
        import importlib.util, triops
        assert importlib.util.find_spec("torch").origin.endswith("__init__.py")
        import torch
        x = torch.ones(1, 64)
        assert torch.jit.load("{tmp_path}/model.pt")(x)[1].tolist() == [[0, 1]]
        assert torch.export.load("{tmp_path}/model.pt2").module()(x)[1].tolist() == [[0, 1]]
        assert torch.compile(lambda x: triops.sum(x), backend="eager", fullgraph=True)(x) == 64
    """)
    script(f"""
        import sys, torch, triops
        assert "torch._dynamo" not in sys.modules
        torch.jit.load("{tmp_path}/model.pt")
    """)


def test_compiled_code_may_pass_numpy_arrays():
    function = torch.compile(lambda x, a: (triops.neg(a), triops.add(x, a)), backend="eager")
    negated, total = function(torch.ones(2, requires_grad=True), np.float32([1, 2]))
    assert type(negated) is np.ndarray and negated.tolist() == [-1, -2]
    assert total.requires_grad and total.tolist() == [2, 3]


def test_compiled_code_may_pass_a_tensor_as_a_number():
    function = torch.compile(lambda x, a: triops.add(x, x, alpha=a), backend="aot_eager")
    assert [function(torch.ones(1), torch.tensor(a)).item() for a in (2, 3)] == [3, 4]


@pytest.mark.parametrize("trace", [torch.jit.trace, lambda f, x: make_fx(f)(x)])
def test_a_trace_records_factories_and_calls_in_place(device, trace):
    def function(x):
        y = triops.add(x, triops.eye(2, device=device))
        y = triops.add(y, triops.var(triops.fill(x, 1.5), 0))
        return triops.mul(y, 3, out=y)

    traced = trace(function, torch.zeros(2, 2, device=device))
    assert traced(torch.ones(2, 2, device=device)).tolist() == [[6, 3], [3, 6]]


def test_fake_and_meta_tensors_get_the_layouts_and_the_errors_of_real_ones(device):
    real = torch.ones(2, 3, 4, device=device).permute(2, 0, 1)
    for x in (real.to("meta"), FakeTensorMode().from_tensor(real)):
        for call in (triops.sort, lambda x: [triops.lt(x, 1), triops.sum(x, 1, dtype="int8")]):
            got, want = ([(t.shape, t.stride(), t.dtype) for t in call(y)] for y in (x, real))
            assert got == want and call(x)[0].device == x.device
        with pytest.raises(triops.Error, match="topk: k is 9"):
            triops.topk(x, 9)
    assert triops.eye(2, 3, device="meta").is_meta


def test_a_subclass_sees_the_operator(device):
    a, b = torch.ones(64, device=device), torch.arange(64.0, device=device)
    indices = best_two(TwoTensor(a, b)).indices
    assert (indices.a.tolist(), indices.b.tolist()) == ([0, 1], [63, 62])


OWN = {
    "sort_key_value": lambda x: (x, x.long(), 0, True),
    "fill_slice_with_index": lambda x: (x.long().T, 1),
    "equal": lambda x: (x, x + 1),
}


@pytest.mark.parametrize("name", [*OWN, "topk"])
def test_opcheck_passes(device, name):
    x = torch.randn(3, 5, device=device, requires_grad=name == "topk")
    torch.library.opcheck(getattr(torch.ops.triops, name), OWN.get(name, lambda x: (x, 2))(x))


def test_backward_says_that_an_operator_has_no_derivative(device):
    x = torch.tensor([2.0, 1], device=device, requires_grad=True)
    keys, order = triops.sort_key_value(x, torch.arange(2, device=device))
    assert keys.tolist() == [1, 2] and not order.requires_grad
    x[order].sum().backward()

    def total(x):
        return triops.sort_key_value(x, x).values.sum()

    for differentiate in (
        lambda: keys.sum().backward(),
        lambda: torch.autograd.grad(total(x), x),
        lambda: torch.func.grad(total)(x),
        lambda: torch.func.jvp(total, (x,), (x,)),
    ):
        with pytest.raises(RuntimeError, match="sort_key_value: this operator has no derivative"):
            differentiate()


@pytest.mark.filterwarnings("ignore:There is a performance drop")
def test_an_operator_of_our_own_is_batched(device):
    x = torch.randn(3, 5, device=device)
    assert_equal(torch.vmap(triops.sort_key_value)(x, -x), triops.sort_key_value(x, -x))


def test_arguments_that_only_triops_takes_have_derivatives(device):
    x = torch.rand(2, 3, 4, dtype=torch.float64, device=device).add(0.5).requires_grad_()
    index = torch.tensor([[[-1, 0]]], dtype=torch.int32, device=device)
    for function in (
        lambda x: triops.prod(x, (2, 0), keepdim=True),
        lambda x: triops.prod(x, keepdim=True),
        lambda x: triops.sum(x, keepdims=True, dtype=float),
        lambda x: triops.amax(x, None, True),
        lambda x: triops.var(x, np.int64(1), correction=torch.tensor(0)),
        lambda x: triops.take(x, index),
        lambda x: triops.take_along_dim(x, index, 2),
        lambda x: triops.masked_fill(x, index[..., :1].byte().sign(), 2) + x,
        lambda x: triops.copy(x, x[0]),
        lambda x: triops.cross(x[:, :, :3], x[:, :, 1:], 2),
        lambda x: triops.linalg.inv(
            x[0, :, :3] + 3 * torch.eye(3, device=device), check_errors=False
        ),
    ):
        assert_equal(function(x), function(x.detach()))
        assert torch.autograd.gradcheck(function, x, check_forward_ad=True, fast_mode=True)


def test_errors_are_ours_under_autograd(device):
    x = torch.zeros(2, 2, device=device, requires_grad=True)
    with pytest.raises(triops.LinAlgError, match="singular"):
        triops.linalg.inv(x)
    with pytest.raises(triops.IndexError, match="out of range"):
        triops.take_along_dim(x, torch.tensor([[-3]], device=device), 1)
        triops.synchronize()
    for call, message in [
        (lambda: triops.gather(x, 0, x), "index has dtype float32"),
        (lambda: triops.masked_fill(x, x.long(), 0), "mask has dtype int64"),
        (lambda: triops.take_along_dim(x, x[0].long(), 0), "dimensions"),
    ]:
        with pytest.raises(triops.Error, match=message):
            call()
    with pytest.raises(TypeError, match="alpha"):
        triops.add(x, x, alpha=x[0, 0])
    with forward_ad.dual_level(), pytest.raises(TypeError, match="alpha"):
        triops.add(x, x, alpha=forward_ad.make_dual(*torch.ones(2)))


def test_autocast_leaves_a_call_alone(device):
    x = torch.randn(3, 3, device=device, requires_grad=True)
    with torch.autocast(device, torch.bfloat16):
        assert_equal(triops.mm(x, x), triops.mm(x.detach(), x.detach()))


@pytest.mark.parametrize(
    "wrap",
    [lambda f: f, compiled, lambda f: lambda x: torch.vmap(f)(x[None])[0]],
    ids=["eager", "compiled", "vmap"],
)
def test_a_call_in_place_is_differentiable(device, wrap):
    def ours(x):
        y = x * 1
        row = y[1]
        triops.mul(row, row, out=row)
        return triops.sin(y, out=y)

    x = torch.randn(2, 3, device=device, requires_grad=True)
    assert_close(torch.func.jacfwd(torch.vmap(ours))(x[None]).squeeze(), torch.func.jacrev(ours)(x))
    got, want = wrap(ours)(x), torch.stack([x[0], x[1] ** 2]).sin()
    assert_close(
        (got, torch.autograd.grad(got.sum(), x)), (want, torch.autograd.grad(want.sum(), x))
    )


def test_out_is_as_pytorchs_under_autograd(device):
    leaf = torch.ones(3, device=device, requires_grad=True)
    plain = torch.zeros(3, device=device)
    for source, out in ((leaf, plain), (plain, leaf)):
        with pytest.raises(RuntimeError, match="neg: functions with out=... arguments don't"):
            triops.neg(source, out=out)
    with pytest.raises(RuntimeError, match="a leaf Variable that requires grad"):
        triops.neg(leaf, out=leaf)
    assert leaf.tolist() == [1, 1, 1] and not plain.any()
    assert triops.add(plain, leaf, out=plain) is plain and plain.grad_fn is not None
    with torch.no_grad():
        assert triops.neg(leaf, out=leaf).tolist() == [-1, -1, -1]


def test_out_is_checked_and_written_in_a_trace(device):
    x = torch.full((2, 2), 100, dtype=torch.int8, device=device)

    def traced(call, out):
        make_fx(call)(x, out.clone())(x, out)
        return out

    total = torch.empty(0, dtype=torch.float32, device=device)
    assert traced(lambda x, out: triops.sum(x, 0, out=out), total).tolist() == [200, 200]
    for call, out, message in [
        (lambda x, out: triops.sin(x, out=out), x, "sin: out has dtype"),
        (lambda x, out: triops.neg(x, out=out), x[0], r"neg: out has shape \[2\]"),
        (lambda x, out: triops.sort(x, out=[out]), x, "sort: out has 1 arrays; expected 2"),
        (lambda x, out: triops.take(x, x.long(), out=x), x, "take: out overlaps input"),
    ]:
        with pytest.raises(triops.Error, match=message):
            traced(call, out)


def test_threads_may_train_at_once():
    def work(k):
        x = torch.ones(64, requires_grad=True)
        for _ in range(100):
            triops.topk(x, k).values.sum().backward()
        gradients[k] = x.grad.tolist()

    gradients = {}
    threads = [threading.Thread(target=work, args=[k]) for k in (1, 2, 3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert gradients == {k: [100] * k + [0] * (64 - k) for k in (1, 2, 3)}
    assert not torch.utils._python_dispatch.is_in_torch_dispatch_mode()
