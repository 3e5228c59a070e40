"""A served call is valid exactly when PyTorch's is, and has its warnings, dtypes and strides."""

import itertools
import random
import warnings

import pytest
import torch
from test_package import script
from test_takeover_forms import ENTRIES, name_of
from torch.utils._pytree import tree_flatten, tree_leaves, tree_map_only, tree_unflatten

import triops.torch

pytestmark = pytest.mark.usefixtures("quick_samples")

DTYPES = [torch.bool, torch.uint8, torch.int8, torch.int32, torch.int64, torch.uint16, torch.uint64]
DTYPES += [torch.float16, torch.bfloat16, torch.float32, torch.float64]
NUMBERS = [True, 0, 1, -1, 2, 3, 300, -300, 2**40, 0.5, -2.0, 1e5, 1e39, torch.inf, torch.nan]


@pytest.fixture(autouse=True)
def every_warning():
    torch.set_warn_always(True)
    yield
    torch.set_warn_always(False)


def outcome(function, args, kwargs):
    """The warnings, and the type of the error or the layouts of the results."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            results = tree_leaves(function(*args, **kwargs))
            result = [(t.shape, t.dtype, t.numel() and t.stride()) for t in results]
        except (RuntimeError, IndexError, TypeError, ValueError, OverflowError) as error:
            result = type(error)
    # Each message ends with the line of C++ that gave it.
    return {str(warning.message).split("(Triggered")[0] for warning in caught}, result


def changed(value, draw):
    """Another dtype, rank, size, layout, device or number."""
    if not torch.is_tensor(value):
        return draw.choice(NUMBERS) if isinstance(value, (int, float)) else value
    ways = [lambda: value.to(draw.choice(DTYPES))] * 3 + [lambda: value[None]]
    if value.numel():
        ways += [lambda: value.flatten()[0], lambda: value.flatten()[0].cpu()]
        ways += [lambda: value[..., None], value.flatten]
    if value.numel() and value.ndim:
        ways += [lambda: value[:1], lambda: value[:0], lambda: value[1:], lambda: value[0]]
        ways += [lambda: value[:1].expand_as(value)]
    return draw.choice(ways)()


def variations(info, device, count):
    draw = random.Random(0)
    usual = torch.float32 if info.supports_dtype(torch.float32, device) else torch.int32
    for sample in itertools.islice(itertools.cycle(info.sample_inputs(device, usual)), count):
        leaves, spec = tree_flatten(((sample.input, *sample.args), sample.kwargs))
        dtype = draw.choice(DTYPES)
        leaves = [x.to(dtype) if getattr(x, "dtype", None) == usual else x for x in leaves]
        for place in draw.sample(range(len(leaves)), min(len(leaves), draw.randrange(3))):
            leaves[place] = changed(leaves[place], draw)
        # A high order takes PyTorch minutes.
        if info.name != "polygamma" or not any(isinstance(x, int) and x > 9 for x in leaves):
            yield tree_unflatten(leaves, spec)


def ways_to_call(info):
    def in_place(first, *args, **kwargs):
        return info.inplace_variant(first.clone(), *args, **kwargs)

    def resized(*args, **kwargs):
        out = tree_map_only(torch.Tensor, lambda t: t.new_empty(7), info.op(*args, **kwargs))
        return info.op(*args, **kwargs, out=out if torch.is_tensor(out) else tuple(out))

    yield info.op
    if info.inplace_variant:
        yield in_place
    if info.supports_out:
        yield resized


# On a GPU, a bad index or a short source would end PyTorch's context.
CAN_ASSERT = {"gather", "index_add", "index_copy", "index_fill", "index_select", "masked_scatter"}
CAN_ASSERT |= {"put", "scatter", "scatter_add", "scatter_reduce", "take"}
CAN_ASSERT_OTHERWISE = {"embedding_bag", "index", "index_put", "index_reduce"}
CAN_ASSERT_OTHERWISE |= {"nanquantile", "quantile", "repeat_interleave", "searchsorted"}


def assert_same_outcomes(name, calls):
    want = [outcome(*call) for call in calls]
    with triops.torch.enabled(only=[name]):
        got = [outcome(*call) for call in calls]
    for call, theirs, ours in zip(calls, want, got):
        assert ours == theirs, tree_map_only(
            torch.Tensor, lambda t: (t.dtype, t.shape, t.stride()), call
        )
    assert triops.torch.stats()[name].served or name == "index_reduce"  # PyTorch warns of it.


@pytest.mark.parametrize("info", ENTRIES, ids=lambda info: info.full_name)
def test_changed_samples_fail_and_warn_as_in_pytorch(info, device, request):
    if device != "cpu" and name_of(info) in CAN_ASSERT | CAN_ASSERT_OTHERWISE:
        pytest.skip("a changed sample may have a bad index")
    if name_of(info) == "segment_reduce":
        pytest.skip("PyTorch reads out of bounds for a changed sample")
    samples = variations(info, device, 2000 if request.config.getoption("reference") else 60)
    calls = [(f, *call) for call in samples for f in ways_to_call(info)]
    assert_same_outcomes(name_of(info), calls)


@pytest.mark.parametrize("name", sorted(CAN_ASSERT))
def test_every_pair_of_dtypes_of_an_indexed_operator(name, device):
    def arguments(x, index):
        mask, flat = index.view(1, 2), index.flatten()
        return {
            "gather": (0, index),
            "index_fill": (0, flat, 1),
            "index_select": (0, flat),
            "masked_scatter": (mask, x.clone()),
            "put": (index, x[0].clone()),
            "scatter_reduce": (0, index, x.clone(), "amax"),
            "take": (index,),
        }.get(name, (0, flat if name.startswith("index") else index, x.clone()))

    calls = []
    for dtype, index_dtype in itertools.product(DTYPES, DTYPES[:6]):
        x, index = torch.ones(2, 2).to(device, dtype), torch.zeros(1, 2).to(device, index_dtype)
        calls.append((getattr(x, name), arguments(x, index), {}))
    assert_same_outcomes(name, calls)


@pytest.mark.parametrize("size", [4, 4095, 4096, 1 << 20])
def test_a_mask_of_uint8_is_refused_at_every_size(size, device):
    x = torch.ones(size, device=device)
    with triops.torch.enabled():
        for call in (
            x.masked_select,
            lambda m: x.masked_fill(m, 0),
            lambda m: x.masked_scatter(m, x),
        ):
            with pytest.raises(RuntimeError, match="(?i)bool"):
                call(x.byte())


def test_a_warning_that_comes_once_is_not_lost():
    script("""
        import warnings, torch, triops.torch
        x, index = torch.ones(4), torch.arange(4)
        with warnings.catch_warnings(record=True) as caught, triops.torch.enabled(only=["scatter"]):
            warnings.simplefilter("always")
            for _ in range(3):
                x.scatter(0, index, x, reduce="add")
        assert triops.torch.stats()["scatter"].served == 3
        assert len(caught) == 1 and "deprecated" in str(caught[0].message), caught
    """)


LAYOUTS = {
    "sort": lambda x, i: x.sort(1),
    "index_fill": lambda x, i: x.index_fill(1, i, 0),
    "masked_fill": lambda x, i: x.masked_fill(x > 0, 0),
    "cumsum": lambda x, i: x.cumsum(1),
    "cat": lambda x, i: (
        torch.cat([x, x], 1),
        torch.cat([x, x], 2),
        torch.cat([x, x.contiguous()]),
    ),
    "add": lambda x, i: (x + x, x + 1, x + x[0], x[:, :1] + x, x + x.contiguous()),
    "exp": lambda x, i: x.exp(),
    "lt": lambda x, i: (x < 0, x < x.clone()),
    "clamp": lambda x, i: x.clamp(0, 1),
    "where": lambda x, i: torch.where(x > 0, x, x),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_channels_last_survives_dimensions_of_size_1(name, device):
    index, calls = torch.zeros(1, dtype=torch.int64, device=device), []
    for rank, order in [(4, torch.channels_last), (5, torch.channels_last_3d)]:
        for shape in itertools.product([1, 3], repeat=rank):
            x = torch.empty(shape, device=device, memory_format=order).normal_()
            calls += [(LAYOUTS[name], (view, index), {}) for view in (x, x[..., ::2], x.mT)]
    assert_same_outcomes(name, calls)
