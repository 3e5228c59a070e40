"""Each operator of `triops.torch` on PyTorch's OpInfo samples: new results, in place and `out=`."""

import warnings

import pytest
import torch
from test_conformance import RENAMED
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves, tree_map_only

import triops.torch

pytestmark = pytest.mark.usefixtures("quick_samples")


def name_of(info):
    return "index" if info.name == "__getitem__" else RENAMED.get(info.name, info.name)


# The binary `max` and `min` are `maximum` and `minimum` to ATen.
ENTRIES = [
    info
    for info in op_db
    if name_of(info) in triops.torch.OPERATORS
    and info.variant_test_name not in ("binary", "complex")
]
# test_conformance.py checks which of several equal values these pick.
PICKS = {"sort", "topk", "kthvalue", "median", "nanmedian", "mode"}


def column_major(tensor):
    order = list(range(tensor.ndim))[::-1]
    return tensor.permute(order).contiguous().permute(order)


def samples(info, device):
    for dtype in (torch.float32, torch.int32):
        if info.supports_dtype(dtype, device):
            for sample in info.sample_inputs(device, dtype):
                call = (sample.input, *sample.args), sample.kwargs
                yield call
                yield tree_map_only(torch.Tensor, column_major, call)


def forms(info, args, kwargs):
    """Functions of no arguments, each of which writes to tensors of its own."""

    def into(make):
        out = tree_map_only(torch.Tensor, make, result)
        return info.op(*args, **kwargs, out=out if torch.is_tensor(out) else tuple(out))

    def wider(tensor):
        return tensor.double() if tensor.is_floating_point() else tensor.long()

    result = info.op(*args, **kwargs)
    yield "new", lambda: info.op(*args, **kwargs)
    if info.inplace_variant and torch.is_tensor(args[0]) and args[0].shape == result.shape:
        yield "in place", lambda: info.inplace_variant(args[0].clone(), *args[1:], **kwargs)
    if info.supports_out:
        yield "out", lambda: into(lambda t: t.new_ones(t.shape))
        yield "empty out", lambda: into(lambda t: t.new_empty(0))
        yield "wider out", lambda: into(lambda t: wider(t.new_ones(t.shape)))


def strides(tensor, is_reused):
    """On a GPU, PyTorch's `nonzero` rewrites the stride of a dimension of size 1 in its `out`."""
    pairs = zip(tensor.stride(), tensor.shape)
    return [stride for stride, size in pairs if tensor.numel() and (size > 1 or not is_reused)]


@pytest.mark.parametrize("info", ENTRIES, ids=lambda info: info.full_name)
def test_results_and_strides_are_pytorchs(info, device):
    warnings.simplefilter("ignore")
    calls = []
    for args, kwargs in samples(info, device):
        for form, call in forms(info, args, kwargs):
            try:
                calls.append((form, call, tree_leaves(call())))
            except (RuntimeError, TypeError):  # PyTorch has no such form for these arguments.
                continue
    assert calls
    served = set()
    with triops.torch.enabled(only=[name_of(info)]):
        results = []
        for form, call, _ in calls:
            before = triops.torch.stats().get(name_of(info), (0, 0))[0]
            results.append(tree_leaves(call()))
            if triops.torch.stats().get(name_of(info), (0, 0))[0] > before:
                served.add(form)
    for (form, _, want), got in zip(calls, results):
        is_reused = info.name == "nonzero" and form in ("out", "wider out")
        assert [(t.shape, t.dtype, strides(t, is_reused)) for t in got] == [
            (t.shape, t.dtype, strides(t, is_reused)) for t in want
        ], form
        if (info.name, device) == ("mode", "cuda"):  # PyTorch may give any of the most frequent.
            continue
        count = 1 if info.name in PICKS else None
        torch.testing.assert_close(got[:count], want[:count], equal_nan=True, rtol=1e-4, atol=1e-4)
    unserved = {"wider out", "empty out", "out"} if "quantile" in info.name else {"wider out"}
    assert served >= {form for form, *_ in calls} - unserved
