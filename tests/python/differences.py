"""Every way in which the conformance run lets Triops differ from PyTorch; see docs/semantics.md."""

import inspect

import torch
from torch.utils._pytree import tree_map_only

import triops


def arguments(name, args, kwargs):
    """By name, with the defaults. The medians have overloads, and the longer is that of `mode`."""
    bound = inspect.signature(getattr(triops, "mode" if "median" in name else name)).bind(
        *args, **kwargs
    )
    bound.apply_defaults()
    return bound.arguments


def compared_exactly(name, args, kwargs, want):
    if any(torch.as_tensor(x).is_floating_point() for x in args):
        return want
    wide = [x.long() if isinstance(x, torch.Tensor) else x for x in args]
    return getattr(torch, name)(*wide)


def stably_sorted(name, args, kwargs, want):
    a = arguments(name, args, kwargs)
    x = a["input"]
    values, indices = x.cpu().sort(
        stable=True, dim=a["dim"], descending=a.get("descending", a.get("largest"))
    )
    if name == "argsort":
        return indices.to(x.device)
    if name == "topk" and x.ndim > 0:
        values, indices = (t.narrow(a["dim"], 0, a["k"]) for t in (values, indices))
    return type(want)((values.to(x.device), indices.to(x.device)))


def first_index(name, args, kwargs, want):
    if isinstance(want, torch.Tensor) or args[0].ndim == 0 or want.values.numel() == 0:
        return want
    a = arguments(name, args, kwargs)
    x, dim, values = a["input"], a["dim"], want.values
    if name == "mode":  # On CUDA, PyTorch does not always give the smallest of tied values.
        values = x.cpu().mode(dim, a["keepdim"]).values.to(x.device)
    kept = values if a["keepdim"] else values.unsqueeze(dim)
    holds = (x == kept) | (x.isnan() & kept.isnan())
    return type(want)((values, holds.byte().argmax(dim, a["keepdim"])))


def accumulated_widely(name, args, kwargs, want):
    if want.dtype not in (torch.float16, torch.bfloat16):
        return want
    a = arguments(name, args, kwargs)
    return getattr(torch, name)(a["input"].to(want.dtype).double(), a["dim"]).to(want.dtype)


def rounded_once(name, args, kwargs, want):
    if want.dtype not in (torch.float16, torch.bfloat16):
        return want
    wide = [x.float() if torch.is_tensor(x) else x for x in args]
    return getattr(torch, name)(*wide, **kwargs).to(want.dtype)


def reduced_in_float32(name, args, kwargs, want):
    if want.dtype not in (torch.float16, torch.bfloat16):
        return want
    args, kwargs = tree_map_only(
        torch.Tensor, lambda x: x.float() if x.is_floating_point() else x, (args, kwargs)
    )
    module = torch.nn.functional if name in ("embedding_bag", "linear") else torch
    return getattr(module, name)(*args, **kwargs).to(want.dtype)


def element_by_element(name, args, kwargs, want):
    """PyTorch's vector code on the CPU gives NaN where the quotient overflows."""
    if want.is_cuda or not want.isnan().any():
        return want
    strided = [torch.stack([x, x], -1)[..., 0] if torch.is_tensor(x) else x for x in args]
    return getattr(torch, name)(*strided, **kwargs)


def as_in_float64(name, args, kwargs, want):
    n, x = args
    if n == 0:
        return want
    x = x.to(want.dtype).double()
    exact = torch.polygamma(n, x)
    if n == 1:
        exact = exact.masked_fill((x <= 0) & (x == x.floor()) & x.isfinite(), torch.inf)
    else:
        exact = exact.masked_fill(x == torch.inf, 0)
    return exact.to(want.dtype)


def as_array(name, args, kwargs, want):
    return torch.tensor(want, device=args[0].device)


def within_reach(name, sample):
    """From order 2, PyTorch's `polygamma` takes half a second for a million elements, and a step
    for each unit that one lies below zero. Some samples of `index_put` have a mask on the host."""
    if name == "index_put":
        sample.args = (tuple(i.to(sample.input.device) for i in sample.args[0]), *sample.args[1:])
    if name != "polygamma" or (*sample.args, sample.kwargs.get("n"))[0] < 2:
        return sample
    x = sample.input[:16] if sample.input.numel() > 100_000 else sample.input
    if x.dtype == torch.float64 and (is_far := (x < -1000) & (x != x.floor())).any():
        x = torch.where(is_far, x.frac() - 1000, x)
    sample.input = x
    return sample


# Floating-point arithmetic may round differently, within `assert_close`. All else must be exact.
ROUNDED = {"arange", "cumsum", "cumprod"}
ROUNDED |= {"add", "sub", "mul", "div", "pow", "atan2", "addcmul", "addcdiv", "lerp", "cross"}
ROUNDED |= {"reciprocal", "sqrt", "rsqrt", "exp", "expm1", "log", "log2", "log10", "log1p"}
ROUNDED |= {"sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "sigmoid"}
ROUNDED |= {"erf", "erfc", "erfinv", "lgamma", "digamma", "polygamma"}
ROUNDED |= {"sum", "prod", "mean", "var", "std", "trace", "norm", "linalg.vector_norm"}
ROUNDED |= {"renorm", "dist"}
ROUNDED |= {"quantile", "nanquantile", "logcumsumexp"}
ROUNDED |= {"index_put", "index_reduce"}
ROUNDED |= {"embedding_bag", "segment_reduce"}
PRODUCTS = {"dot", "mv", "mm", "bmm", "addmv", "addmm", "addr", "addbmm", "baddbmm"}
PRODUCTS |= {"matmul", "linear"}
ROUNDED |= PRODUCTS

# Operators, the reason, and what gives the right result in place of PyTorch's.
RESULTS = [
    ("lt gt le ge eq ne", "an integer outside the other's range is not wrapped", compared_exactly),
    ("sort argsort topk", "sorting is always stable, and topk always sorted", stably_sorted),
    ("kthvalue median nanmedian mode", "among equal values the lowest index wins", first_index),
    ("cumsum cumprod", "half types accumulate in float32 and round once", accumulated_widely),
    (
        "add sub div cross round",
        "half types are computed in float32 and rounded once",
        rounded_once,
    ),
    (
        "index_put index_reduce",
        "half types accumulate in float32 and round once",
        reduced_in_float32,
    ),
    ("fmod remainder", "a quotient that overflows does no harm", element_by_element),
    ("polygamma", "it is right at its poles, between them and at infinity", as_in_float64),
    (
        "addmv addmm addr addbmm baddbmm",
        "half types are summed and scaled in float32 and rounded once",
        rounded_once,
    ),
    ("linear", "the bias is added before half types are rounded", reduced_in_float32),
    ("histc", "half types find their bins in float32", rounded_once),
    ("embedding_bag segment_reduce", "half types are rounded once", reduced_in_float32),
    ("equal", "the result stays on the device, as a 0-dim array", as_array),
]

# Operators, the reason, and a pattern of PyTorch's message, for a call that is no error in Triops.
ACCEPTED = [
    ("cat", "an empty input may be out, which gets new memory", "a single memory location"),
    ("clamp_min clamp_max", "the bound may be a number, as in PyTorch but not its entry", "^$"),
    ("masked_scatter", "a mask may be uint8", "only supports boolean masks"),
    (
        "median nanmedian",
        "25 dimensions work on every backend",
        "cannot have more than 25 dimensions",
    ),
]
