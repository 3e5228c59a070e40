"""Runs the OpInfo database of the installed PyTorch on each operator that has an entry of its name."""

import collections
import contextlib
import importlib
import inspect
import re
import warnings

import pytest
import torch
from conftest import require
from differences import ACCEPTED, PRODUCTS, RESULTS, ROUNDED, within_reach
from factors import SOLVERS, assert_alike
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves

import triops
from triops import _libraries

pytestmark = pytest.mark.usefixtures("quick_samples")

DTYPES = [getattr(torch, name) for name in _libraries.DTYPES]
# Entries whose name is not the operator's.
RENAMED = {"zero_": "zero"}
RENAMED |= {"nn.functional.embedding": "embedding"}
RENAMED |= {"nn.functional.linear": "linear"}
RENAMED |= {"_segment_reduce": "segment_reduce", "nn.functional.embedding_bag": "embedding_bag"}
RENAMED |= {f"nn.functional.{name}": name for name in ("gelu", "layer_norm", "relu", "silu")}
# PyTorch has no entry for these; test_operators.py has their tests.
WITHOUT_ENTRY = {"copy", "fill_slice_with_index", "sort_key_value"}
WITHOUT_ENTRY |= {"topk_softmax", "topk_sigmoid", "grouped_topk"}  # See test_experts.py.
WITHOUT_ENTRY |= {"moe_align_block_size", "moe_permute", "moe_unpermute", "moe_sum"}  # Likewise.
WITHOUT_ENTRY |= {"index", "embedding_dense_backward"}  # See test_subscripts.py.
WITHOUT_ENTRY |= {"embedding_bag_dense_backward"}  # See test_ragged.py.
WITHOUT_ENTRY |= {"rand", "randn", "randint", "randperm", "multinomial"}  # See test_random.py.
WITHOUT_ENTRY |= {"sample", "sample_with_logprobs", "sampling_probs"}  # See test_sampling.py.
WITHOUT_ENTRY |= {"top_k_top_p_sampling_from_logits"}
WITHOUT_ENTRY |= {"paged_attention", "reshape_and_cache_flash", "rotary_embedding"}
WITHOUT_ENTRY |= {"gemm", "grouped_linear"}  # See test_linear.py.
WITHOUT_ENTRY |= {"fused_add_rms_norm", "rms_norm", "silu_and_mul"}  # See test_layers.py.


def functions(module, prefix=""):
    for name, value in vars(module).items():
        if inspect.isbuiltin(value):
            yield prefix + name, value
        elif inspect.ismodule(value):
            yield from functions(value, f"{name}.")


OPERATORS = dict(functions(importlib.import_module("triops._operators")))


def name_of(info):
    return RENAMED.get(info.name, info.name)


ENTRIES = [info for info in op_db if name_of(info) in OPERATORS.keys() - WITHOUT_ENTRY]
ENTRIES = [info for info in ENTRIES if info.variant_test_name != "complex"]
for_entries = pytest.mark.parametrize("info", ENTRIES, ids=lambda info: info.full_name)


class Recorded(Exception):
    pass


class Recorder(torch.overrides.TorchFunctionMode):
    """Stops at the call of one operator."""

    def __init__(self, name):
        super().__init__()
        self.name = name.replace(".", "_")

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function.__name__.rstrip("_") == self.name:
            raise Recorded(args, kwargs or {})
        return function(*args, **kwargs or {})


def call_of(info, sample):
    """The arguments that reach PyTorch's function: some entries reorder those of their samples."""
    try:
        with Recorder(name_of(info)), contextlib.suppress(TypeError):
            info.op(sample.input, *sample.args, **sample.kwargs)
    except Recorded as recorded:
        args, kwargs = recorded.args
        # `relu` and `silu` pass on `inplace=False`. Ours have `out=` for that.
        return args, {key: x for key, x in kwargs.items() if key != "inplace" or x}
    return (sample.input, *sample.args), sample.kwargs


def run(name, args, kwargs):
    kwargs = {key: value for key, value in kwargs.items() if key != "requires_grad"}
    result = OPERATORS[name](*args, **kwargs)
    triops.synchronize()
    return result


def check_result(info, sample):
    name = name_of(info)
    args, kwargs = call_of(info, sample)
    if any(
        isinstance(x, complex) or (torch.is_tensor(x) and x.dtype not in DTYPES)
        for x in tree_leaves((args, kwargs))
    ):
        return "skipped"
    if name in ("add", "sub", "mul", "div") and not any(map(torch.is_tensor, args)):
        return "skipped"  # Two numbers tell of no library to make the result.
    if kwargs.get("max_norm") is not None:
        return "skipped"  # It would change `weight` in place, and is refused.
    got = run(name, args, kwargs)
    if name == "linalg.lstsq":  # One entry keeps only two of its results.
        theirs = want = torch.linalg.lstsq(*args, **kwargs)
    else:
        theirs = want = info.op(sample.input, *sample.args, **sample.kwargs)
    for operators, _, correct in RESULTS:
        if name in operators.split():
            want = correct(name, args, kwargs, want)
    assert type(got) is type(want)
    tolerance = {} if name in ROUNDED else {"rtol": 0, "atol": 0}
    if name in PRODUCTS and got.dtype == torch.float32:
        tolerance = {"rtol": 1e-5, "atol": 1e-4}  # Terms of up to 81 cancel, in another order.

    def assert_same(actual, expected):
        if name in SOLVERS:
            return assert_alike(name, args[0], actual, expected)
        return torch.testing.assert_close(actual, expected, equal_nan=True, **tolerance)

    assert_same(got, want)

    if type(got) is not tuple:  # As from `nonzero(as_tuple=True)`, which takes no `out`.
        results = tree_leaves(got)
        out = [
            torch.full((*t.shape, 2), 1, dtype=t.dtype, device=t.device)[..., 0] for t in results
        ]
        again = run(name, args, kwargs | {"out": out[0] if torch.is_tensor(got) else tuple(out)})
        assert all(a is b for a, b in zip(tree_leaves(again), out, strict=True))
        assert_same(out, results)

    try:
        if want is not theirs:
            assert_same(got, theirs)
    except (AssertionError, TypeError):
        return "differ"
    return "passed"


def has_wrong_types(info, sample):
    """Whether PyTorch too finds no signature for the call, or it has a complex number."""
    try:
        info.op(sample.input, *sample.args, **sample.kwargs)
    except TypeError:
        return True
    except RuntimeError:
        pass
    return any(isinstance(x, complex) for x in sample.args)


def check_error(info, error):
    name = name_of(info)
    args, kwargs = call_of(info, error.sample_input)
    try:
        run(name, args, kwargs)
    except TypeError as raised:
        # Any other call that fits no signature has not reached the check that it is meant for.
        assert str(raised).startswith(name) and has_wrong_types(info, error.sample_input), raised
        return "passed"
    except triops.Error as raised:
        assert isinstance(raised, IndexError) or error.error_type is not IndexError, raised
        return "passed"
    for operators, _, message in ACCEPTED:
        if name in operators.split() and re.search(message, error.error_regex):
            return "differ"
    raise AssertionError(f"no error; PyTorch says: {error.error_regex}")


def check_all(check, info, cases, tally, key):
    failures = []
    for case in cases:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                tally[(*key, check(info, case))] += 1
        except (AssertionError, triops.Error, TypeError) as failure:
            tally[(*key, "failed")] += 1
            failures.append(f"{getattr(case, 'sample_input', case).summary()}\n{failure}")
    if failures:
        pytest.fail(f"{len(failures)} inputs failed:\n" + "\n\n".join(failures[:3]), pytrace=False)
    if not tally:
        pytest.skip("the entry has no such inputs")
    if set(tally) == {(*key, "skipped")}:
        pytest.fail("every input was skipped, so nothing was compared", pytrace=False)


@for_entries
@pytest.mark.parametrize("kind", ["sample", "reference"])
def test_results(info, kind, device, tally, request):
    if kind == "reference" and not request.config.getoption("--reference"):
        pytest.skip("reference inputs run with --reference")
    if info.full_name == "norm.nuc":
        pytest.skip("there is no nuclear norm")
    require(device, name_of(info))

    def cases():
        inputs = info.sample_inputs if kind == "sample" else info.reference_inputs
        for dtype in DTYPES:
            if info.supports_dtype(dtype, device):
                for sample in inputs(device, dtype):
                    sample = within_reach(name_of(info), sample)
                    yield sample.noncontiguous()
                    yield sample

    check_all(check_result, info, cases(), tally, (device, kind))


@for_entries
def test_errors(info, device, tally):
    require(device, name_of(info))
    errors = info.error_inputs(device) if info.error_inputs_func else []
    check_all(check_error, info, errors, tally, (device, "error"))


def test_an_entry_fails_if_nothing_is_compared():
    with pytest.raises(pytest.fail.Exception, match="every input was skipped"):
        check_all(lambda info, case: "skipped", None, [1, 2], collections.Counter(), ("cpu",))


def test_a_missing_signature_is_no_refusal(monkeypatch):
    info = next(info for info in ENTRIES if info.name == "take")
    monkeypatch.setitem(OPERATORS, "take", triops.exp)
    with pytest.raises(AssertionError):
        check_error(info, next(iter(info.error_inputs("cpu"))))


def test_every_operator_has_an_entry():
    assert set(OPERATORS) - set(map(name_of, ENTRIES)) == WITHOUT_ENTRY


def test_every_operator_of_a_backend_is_bound():
    assert {name for backend in triops.backends() for name in backend.operators} <= set(OPERATORS)
