"""Every operator under autograd, `torch.func` and tracing, on a few of its OpInfo samples."""

import functools
import itertools

import pytest
import torch
from conftest import require
from differences import within_reach
from test_conformance import ENTRIES, OPERATORS, call_of, name_of
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

from triops import _core

pytestmark = [pytest.mark.usefixtures("quick_samples"), pytest.mark.filterwarnings("ignore")]

SAMPLES = 4  # Of each entry; all with --reference.
SELECTIONS = {"kthvalue", "median", "mode", "nanmedian", "sort", "topk"}
ONLY_MOVE_DATA = {"diag", "repeat_interleave"}  # PyTorch may do these by views and a copy.
FUNCTIONS = [info for info in ENTRIES if info.full_name != "norm.nuc"]
for_entries = pytest.mark.parametrize("info", FUNCTIONS, ids=lambda info: info.full_name)


class Case:
    """A sample as a function of its tensors, with Triops or with PyTorch."""

    def __init__(self, info, sample):
        self.name, self.summary = name_of(info), sample.summary()
        args, kwargs = call_of(info, sample)
        kwargs = {key: value for key, value in kwargs.items() if key != "requires_grad"}
        self.leaves, self.tree = tree_flatten((args, kwargs))
        self.places = [i for i, leaf in enumerate(self.leaves) if torch.is_tensor(leaf)]
        self.tensors = [self.leaves[i].detach() for i in self.places]

    def call(self, function, tensors):
        leaves = list(self.leaves)
        for place, tensor in zip(self.places, tensors, strict=True):
            leaves[place] = tensor
        args, kwargs = tree_unflatten(leaves, self.tree)
        return tuple(tree_leaves(function(*args, **kwargs)))

    def ours(self, *tensors):
        return self.call(OPERATORS[self.name], tensors)

    def theirs(self, *tensors):
        home, _, name = self.name.rpartition(".")
        module = torch.nn.functional if name in ("embedding", "embedding_bag", "linear") else torch
        function = getattr(torch.linalg if home else module, name, None)
        return self.call(function or getattr(torch.ops.aten, name), tensors)


@pytest.fixture
def cases(info, device, request):
    require(device, name_of(info))
    torch.manual_seed(0)
    dtype = torch.float64 if info.supports_dtype(torch.float64, device) else torch.int64
    samples = list(itertools.islice(info.sample_inputs(device, dtype), 200))
    count = len(samples) if request.config.getoption("--reference") else SAMPLES
    samples = [s for s in samples if s.kwargs.get("max_norm") is None]  # That is refused.
    chosen = samples[:: -(-len(samples) // count)]
    chosen = [s.noncontiguous() if i % 2 else s for i, s in enumerate(chosen)]
    found = [Case(info, within_reach(name_of(info), sample)) for sample in chosen]
    return [case for case in found if not any(isinstance(x, complex) for x in case.leaves)]


@pytest.fixture
def kernel_calls(monkeypatch):
    """The names of the operators that have reached our kernels through the dispatcher."""
    names, run = [], _core.run
    monkeypatch.setattr(_core, "run", lambda name, *call: names.append(name) or run(name, *call))
    return names


def assert_same_bits(got, want, case):
    assert_close(got, want, rtol=0, atol=0, equal_nan=True, msg=lambda m: f"{case.summary}\n{m}")


def assert_near(got, want, case):
    tolerance = {"rtol": 1e-6, "atol": 1e-6, "equal_nan": True}
    assert_close(got, want, **tolerance, msg=lambda m: f"{case.summary}\n{m}")


def invariants(case, results):
    """The differentiable results, less the signs and the order that a factorisation may choose."""
    if case.name == "linalg.svd":
        k = results[1].size(-1)
        results = results[0][..., :k], results[1], results[2][..., :k, :]
    if case.name in ("linalg.svd", "linalg.eigh", "linalg.qr"):
        results = [result.square() for result in results]
    if case.name == "linalg.eig":
        results = [result.abs().pow(3).sum(-1) for result in results]
    if case.name == "linalg.lstsq":
        results = results[:1]
    return [result for result in results if result.is_floating_point()]


def weights(like):
    return torch.linspace(1, 2, like.numel(), device=like.device).view(like.shape)


def derivatives(case, function):
    """The gradients of a loss, and those of their squares."""
    inputs = [t.clone().requires_grad_(t.is_floating_point()) for t in case.tensors]
    variables = [t for t in inputs if t.requires_grad]
    results = outputs = function(*inputs)
    outputs, found = invariants(case, outputs), []
    for _ in range(2):
        losses = [(y.square() * weights(y)).sum() for y in outputs if y.requires_grad]
        if not losses:
            break
        try:
            outputs = torch.autograd.grad(
                sum(losses), variables, create_graph=True, materialize_grads=True
            )
        except RuntimeError as error:
            if "not implemented" not in str(error):
                raise
            return results, [*found, None]
        found.append(outputs)
    return results, found


def depends_on_data(case):
    is_nonzero = case.name == "where" and len(case.leaves) == 1
    names = "bincount masked_select nonzero repeat_interleave unique unique_consecutive"
    has_mask = case.name == "index_put" and any(t.dtype == torch.bool for t in case.tensors)
    return is_nonzero or has_mask or case.name in names.split()


def has_ties(case):
    """Whether the indices differ from PyTorch's, so that the gradients must too."""
    pairs = zip(case.ours(*case.tensors), case.theirs(*case.tensors))
    return case.name in SELECTIONS and not all(a.equal(b) for a, b in pairs)


@for_entries
def test_gradients_are_pytorchs_and_values_are_ours(cases):
    for case in cases:
        results, got = derivatives(case, case.ours)
        plain = case.ours(*(t.clone() for t in case.tensors))
        assert_same_bits(results, plain, case)
        if case.name != "equal" and not has_ties(case):
            assert_near(got, derivatives(case, case.theirs)[1], case)


@for_entries
def test_tangents_are_pytorchs(info, cases, kernel_calls):
    for case in cases if info.supports_forward_ad else []:
        places = [i for i, t in enumerate(case.tensors) if t.is_floating_point()]
        primals = tuple(case.tensors[i].clone() for i in places)
        tangents = tuple(torch.randn_like(primal) for primal in primals)
        if not places or has_ties(case) or (case.name == "scatter" and "reduce" in case.summary):
            continue

        def jvp(function, case=case, places=places, primals=primals, tangents=tangents):
            def of_floats(*floats):
                given = dict(enumerate(case.tensors)) | dict(zip(places, floats))
                return invariants(case, function(*given.values())) or floats

            return torch.func.jvp(of_floats, primals, tangents)

        kernel_calls.clear()
        assert_near(jvp(case.ours), jvp(case.theirs), case)
        assert kernel_calls or case.name in ONLY_MOVE_DATA


class Recorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.ops = set()

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        self.ops.add(func)
        return func(*args, **kwargs or {})

    def computed_by_aten(self):
        names = {op._opname for op in self.ops if op.namespace == "aten" and not op.is_view}
        return names - MOVES


# What only moves data, or makes indices and constants.
MOVES = {"clone", "copy_", "_to_copy", "stack", "_unsafe_view", "scalar_tensor"}
MOVES |= {"arange", "empty_like", "new_empty", "new_zeros", "zeros", "empty", "full_like", "isnan"}
MOVES |= {"squeeze_", "unsqueeze_", "transpose_", "diag_embed", "diagonal_copy"}


@for_entries
def test_vmap_equals_a_loop_and_runs_our_kernels(cases, kernel_calls):
    for case in cases:
        # A host scalar may go with a GPU's tensors, but a batch of them may not.
        if len({t.device for t in case.tensors}) != 1 or depends_on_data(case):
            continue
        scale = 0.75 if "quantile" in case.name else 1.25  # A `q` must stay within [0, 1].
        second = [t * scale if t.is_floating_point() else t for t in case.tensors]
        batches = [torch.stack(pair) for pair in zip(case.tensors, second)]
        kernel_calls.clear()
        got = torch.vmap(case.ours)(*batches)
        assert kernel_calls or case.name in ONLY_MOVE_DATA
        with Recorder() as recorder:  # Now only the last tensor has a batch.
            *shared, last = second
            mixed = torch.vmap(functools.partial(case.ours, *shared), -1)(last[..., None])
        want = [torch.stack(pair) for pair in zip(case.ours(*case.tensors), case.ours(*second))]
        assert_near(mixed, [t[1:] for t in want], case)
        assert_near(got, want, case)
        # Only ATen's return the further results that their derivatives need.
        allowed = {"_linalg_solve_ex", "_embedding_bag", "_embedding_bag_forward_only"}
        if case.name == "layer_norm":  # ATen's rule also applies a batch of weights by itself.
            allowed = {"native_layer_norm", "mul", "add"}
        assert recorder.computed_by_aten() <= allowed, case.summary


def layouts(tensors):
    """A stride tells nothing where there are fewer than two elements."""
    return [
        (t.shape, t.dtype, [s for s, n in zip(t.stride(), t.shape) if n > 1 and t.numel()])
        for t in tensors
    ]


@for_entries
def test_a_trace_with_symbolic_sizes_holds_our_operator(cases):
    for case in cases:
        want = case.ours(*case.tensors)
        graph = make_fx(case.ours, tracing_mode="symbolic")(*case.tensors)
        assert_same_bits(tuple(graph(*case.tensors)), want, case)
        targets = [node.target for node in graph.graph.nodes]
        assert sum(getattr(t, "namespace", "") == "triops" for t in targets) == 1
        fakes = [node.meta["val"] for node in tree_leaves(graph.graph.output_node().args)]
        kinds = [[(t.ndim, t.dtype, t.device) for t in tensors] for tensors in (fakes, want)]
        assert kinds[0] == kinds[1], case.summary
        if not depends_on_data(case):
            assert layouts(fakes) == layouts(want), case.summary


@pytest.mark.parametrize("has_mask", [False, True])
def test_a_subscript_which_has_no_entry_trains_and_compiles(has_mask, device, kernel_calls):
    x = torch.randn(3, 4, device=device, requires_grad=True)
    columns = x[0] > x[0].mean() if has_mask else torch.tensor([3, -1, 0], device=device)

    def read(x):
        return OPERATORS["index"](x, [None, columns])

    want = x[:, columns]
    gradient = torch.autograd.grad(want.square().sum(), x)
    for function in (read, torch.compile(read, fullgraph=True, backend="aot_eager")):
        kernel_calls.clear()
        got = function(x)
        assert got.equal(want) and kernel_calls == ["index"]
        assert_close(torch.autograd.grad(got.square().sum(), x), gradient)


@pytest.mark.parametrize("name", ["addbmm", "baddbmm"])
@pytest.mark.parametrize("dtype", [torch.uint8, torch.int32])
def test_vmap_keeps_the_dtype_of_a_product_of_integers(name, dtype, device):
    batches = torch.randint(100, (2, 2, 3, 3), device=device).to(dtype)
    for bias in (batches[0, 0], batches[0, 0, 0, 0]):

        def product(x, bias=bias):
            return OPERATORS[name](bias, x, x, beta=2, alpha=3)

        assert_close(torch.vmap(product)(batches), torch.stack([product(x) for x in batches]))


@pytest.mark.parametrize("size", [1e30, 1e-30])
def test_no_square_of_rms_norm_overflows_in_its_gradient_or_under_vmap(size, device):
    x = (torch.randn(2, 5, device=device) * size).requires_grad_()
    weight = torch.randn(5, device=device)

    def norm(x):
        return OPERATORS["rms_norm"](x, weight, 0.0)

    wide = x.detach().double().requires_grad_()
    want = wide / wide.square().mean(-1, keepdim=True).sqrt() * weight
    assert_close(torch.vmap(norm)(x.detach()), want.float())
    (got,), (true,) = torch.autograd.grad(norm(x).sum(), x), torch.autograd.grad(want.sum(), wide)
    assert_close(got * size, (true * size).float(), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("eps", [0.0, 1e-88, 1e-6])
def test_rms_norm_of_subnormals_loses_no_digits_under_vmap(eps, device):
    x = (torch.tensor([[1.0, 0, -3, 7]], dtype=torch.float64, device=device) * 2**-149).float()
    want = x.double() / (x.double().square().mean() + eps).sqrt()
    got = torch.vmap(lambda row: OPERATORS["rms_norm"](row, None, eps))(x)
    assert_close(got, want.float(), rtol=1e-6, atol=2**-149)


def test_silu_and_mul_rounds_once_under_vmap(device):
    x = torch.tensor([[-20, 60000]], dtype=torch.float16, device=device)  # silu(-20) underflows.
    want = torch.nn.functional.silu(x[:, :1].double()) * x[:, 1:]
    assert_close(torch.vmap(OPERATORS["silu_and_mul"])(x), want.half())
