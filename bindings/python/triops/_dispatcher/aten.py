"""Lends ATen's derivatives, batching rules and shape rules to Triops's operators.

To use such a rule, an operator calls PyTorch's function of the same name under `Redirect`. That
mode sits below autograd and `torch.func`, and turns the ATen operators that arrive there into ours.
So ATen builds its own backward node, or unwraps the batch, around values from Triops's kernels.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from triops import _core
from triops._dispatcher import stores
from triops._dispatcher.forms import DTYPES, FORMS, Arguments, Form, Results, as_results, tensors_of
from triops._errors import Error

aten = torch.ops.aten


def _take_along_dim(input: Any, indices: Any, dim: int | None = None) -> Any:
    """PyTorch's treats indices outside the dimension differently from version to version."""
    if dim is None:
        input, indices, dim = input.reshape(-1), indices.reshape(-1), 0
    if input.ndim == indices.ndim and -input.ndim <= dim < input.ndim:  # Or `gather` refuses it.
        shape = torch.broadcast_shapes(*(_with_size(t.shape, dim, 1) for t in (input, indices)))
        input, indices = (t.expand(_with_size(shape, dim, t.size(dim))) for t in (input, indices))
    size = input.size(dim) if input.ndim else 1
    return input.gather(
        dim, torch.where((indices < 0) & (indices >= -size), indices + size, indices)
    )


def _with_size(shape: torch.Size, dim: int, size: int) -> list[int]:
    sizes = list(shape)
    sizes[dim] = size
    return sizes


def _prod(input: Any, dim: Any = None, keepdim: bool = False, **dtype: Any) -> Any:
    """PyTorch's takes one dimension."""
    if dim and len(dim) == 1:
        return torch.prod(input, dim[0], keepdim, **dtype)
    if not dim and not keepdim:
        return torch.prod(input, **dtype)
    dims = dim or list(range(input.ndim))
    result = input.movedim(dims, list(range(len(dims)))).flatten(0, len(dims) - 1).prod(0, **dtype)
    kept = [
        1 if d in dims or d - input.ndim in dims else size for d, size in enumerate(input.shape)
    ]
    return result.reshape(kept) if keepdim else result


def _unique_consecutive(input: Any, dim: int | None = None, **flags: bool) -> Any:
    """ATen's returns all three results, and its shape rule is wrong for a negative `dim`."""
    dim = None if dim is None or input.ndim == 0 else dim + input.ndim if dim < 0 else dim
    return aten.unique_consecutive(input, dim=dim, **flags)


def _unique(input: Any, dim: int | None = None, **flags: bool) -> Any:
    """ATen's return all three results, and along a `dim` fill even those that are not wanted."""
    if dim is None or input.ndim == 0:
        return aten._unique2(input, **flags)
    values, *rest = aten.unique_dim(input, dim % input.ndim, **flags)
    wanted = flags.get("return_inverse"), flags.get("return_counts")
    return values, *(x if is_wanted else x[:0] for x, is_wanted in zip(rest, wanted))


def _linear(input: Any, weight: Any, bias: Any = None, dtype: Any = None) -> Any:
    """PyTorch's takes one dtype."""
    dtype = dtype or input.dtype
    if {input.dtype, dtype, dtype if bias is None else bias.dtype} != {weight.dtype}:
        input, weight, bias = input.float(), weight.float(), None if bias is None else bias.float()
    return torch.nn.functional.linear(input, weight, bias).to(dtype)


def _layer_norm(
    input: Any, normalized_shape: Any, weight: Any = None, bias: Any = None, eps: float = 1e-5
) -> Any:
    """PyTorch's takes one dtype."""
    dtype = input.dtype
    if any(x is not None and x.dtype != dtype for x in (weight, bias)):
        wide = torch.promote_types(dtype, torch.float32)
        input, weight, bias = (None if x is None else x.to(wide) for x in (input, weight, bias))
    return torch.layer_norm(input, normalized_shape, weight, bias, eps).to(dtype)


def _widened(x: Any) -> Any:
    return x.to(torch.promote_types(x.dtype, torch.float32))


def _embedding_dense_backward(
    grad_output: Any, *args: Any, padding_idx: int = -1, scale_grad_by_freq: bool = False
) -> Any:
    """ATen's has no defaults, and its derivative leaves out the division by the frequencies."""

    def sums(terms: Any) -> Any:
        return aten.embedding_dense_backward(terms, *args, padding_idx, False)

    if not scale_grad_by_freq:
        return sums(grad_output)
    terms = _widened(grad_output)
    counts = sums(torch.ones_like(terms[..., :1]))
    return (sums(terms) / counts.clamp(min=1)).to(grad_output.dtype)


def _rms_norm(input: Any, weight: Any, eps: float = 1e-6) -> Any:
    """PyTorch's squares leave the range, so each row is first divided by its largest magnitude."""
    x = _widened(input)
    if x.size(-1) > 0:
        limits, root = torch.finfo(x.dtype), abs(eps) ** 0.5
        unit = x.detach().abs().amax(-1, keepdim=True).clamp(max(root, limits.tiny), limits.max)
        # The root may be too small for a float32, and a positive `eps` must not vanish.
        scaled_eps = (root / unit.double()).square().to(x.dtype)
        scaled_eps = scaled_eps.clamp(min=limits.tiny) if eps > 0 else -scaled_eps
        x = x / unit
        x = x * (x.square().mean(-1, keepdim=True) + scaled_eps).rsqrt()
    return (x if weight is None else x * weight).to(input.dtype)


def _silu_and_mul(input: Any) -> Any:
    gate, up = _widened(input).unflatten(-1, (2, input.size(-1) // 2)).unbind(-2)
    return (torch.nn.functional.silu(gate) * up).to(input.dtype)


def _over_dims(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a function of PyTorch's that takes `keepdim` only with a `dim`."""

    def call(input: Any, *args: Any, **kwargs: Any) -> Any:
        if kwargs.get("keepdim") and not args:
            kwargs.setdefault("dim", list(range(input.ndim)))
        return function(input, *args, **kwargs)

    return call


# Where `torch.<name>` is not the function to follow. None means that ATen has no such operator.
_FUNCTIONS: dict[str, Callable[..., Any] | None] = {
    "copy": lambda input, src, non_blocking=False: torch.empty_like(input).copy_(src, non_blocking),
    "embedding": torch.nn.functional.embedding,
    "embedding_bag": torch.nn.functional.embedding_bag,
    "embedding_dense_backward": _embedding_dense_backward,
    "equal": None,
    "index_copy": stores.index_copy,
    "index_put": stores.index_put,
    "layer_norm": _layer_norm,
    "linalg.cholesky": lambda *args, **kwargs: torch.linalg.cholesky_ex(*args, **kwargs).L,
    "linalg.inv": lambda A: torch.linalg.inv_ex(A).inverse,
    "linalg.solve": lambda *args, **kwargs: torch.linalg.solve_ex(*args, **kwargs).result,
    "linear": _linear,
    "prod": _prod,
    "put": stores.put,
    **dict.fromkeys(("multinomial", "rand", "randint", "randn", "randperm")),  # Ours take a seed.
    "rms_norm": _rms_norm,
    "scatter": stores.scatter,
    "silu_and_mul": _silu_and_mul,
    "take_along_dim": _take_along_dim,
    "unique": _unique,
    "unique_consecutive": _unique_consecutive,
    "zero": lambda input: torch.fill(input, 0),
    **{name: _over_dims(getattr(torch, name)) for name in ("all", "any", "mean", "sum")},
}

# For tensors of these names, ATen's derivatives need the second dtype in place of the first.
_INDEX, _MASK = {torch.int32: torch.int64}, {torch.uint8: torch.bool}
_OPERAND_DTYPES = {"condition": _MASK, "index": _INDEX, "indices": _INDEX, "mask": _MASK}

# The operator of ours that PyTorch's function ends in, where it has another name but the same bits.
_ENDS_IN = {
    "argsort": "sort",
    "max": "maximum",
    "min": "minimum",
    "norm": "linalg.vector_norm",
    "repeat_interleave": "index_select",
    "take_along_dim": "gather",
    "zero": "fill",
}


@functools.cache
def function_of(name: str) -> Callable[..., Any] | None:
    if name in _FUNCTIONS:
        return _FUNCTIONS[name]
    for home in (torch, aten):
        try:
            function: Callable[..., Any] = operator.attrgetter(name)(home)
        except AttributeError:
            continue
        return function
    return None


def has_rules(form: Form) -> bool:
    """Whether ATen can differentiate and batch it. A function without a tensor needs neither."""
    return function_of(form.name) is not None and "device" not in form.names


def call_pytorch(form: Form, arguments: Arguments) -> Results:
    """Autocast and `__torch_function__` are off, as they have seen our operator's call already."""
    function = function_of(form.name)
    assert function is not None
    args, kwargs = [], {}
    with torch._C._DisableAutocast(), torch._C.DisableTorchFunction():
        for parameter in form.parameters:
            value = arguments.get(parameter.name)
            if parameter.name in _OPERAND_DTYPES and isinstance(value, torch.Tensor):
                value = value.to(_OPERAND_DTYPES[parameter.name].get(value.dtype, value.dtype))
            if not parameter.default and not parameter.is_keyword_only:
                args.append(value)
            elif value is not None and parameter.name != "check_errors":
                kwargs[parameter.name] = value
        return as_results(function(*args, **kwargs))


def _with_info(results: Results, func: Any, args: Any, kwargs: Any) -> Results:
    """Triops raises for a matrix that it cannot factor, so `info` is zero."""
    return *results, args[0].new_zeros(args[0].shape[:-2], dtype=torch.int32)


def _with_factors(results: Results, func: Any, args: Any, kwargs: Any) -> Results:
    """The derivative needs more results, such as the LU factors, which only ATen returns."""
    return *results, *func(*args, **kwargs)[1:]


# ATen's operators that have another name than ours: our name, the arguments that we lack, and
# what adds the results that we lack.
_RENAMED: dict[str, tuple[str, tuple[str, ...], Callable[..., Results] | None]] = {
    "_embedding_bag": ("embedding_bag", (), _with_factors),
    "_embedding_bag_forward_only": ("embedding_bag", (), _with_factors),
    "_linalg_eigh": ("linalg.eigh", ("compute_v",), None),
    "_linalg_solve_ex": ("linalg.solve", ("check_errors",), _with_factors),
    "_linalg_svd": ("linalg.svd", ("compute_uv",), None),
    "_log_softmax": ("log_softmax", (), None),
    "_softmax": ("softmax", (), None),
    "linalg_cholesky_ex": ("linalg.cholesky", ("check_errors",), _with_info),
    "linalg_cross": ("cross", (), None),
    "linalg_inv_ex": ("linalg.inv", ("check_errors",), _with_info),
    "native_layer_norm": ("layer_norm", (), _with_factors),
}
_OURS = {form.packet: (form.name, (), None) for form in FORMS if has_rules(form)} | _RENAMED


def _bag_arguments(
    weight: Any, indices: Any, offsets: Any, *, mode: int, padding_idx: int, **rest: Any
) -> Any:
    padding = None if padding_idx < 0 else padding_idx
    return (indices, weight, offsets), rest | {
        "mode": ("sum", "mean", "max")[mode],
        "padding_idx": padding,
    }


def _softmax_arguments(input: Any, dim: int, half_to_float: bool = False, **rest: Any) -> Any:
    return (input, dim), {"dtype": torch.float32} if half_to_float else rest


# From the arguments of ATen's operator to those of ours, where that follows `torch.nn.functional`.
_REARRANGED: dict[str, Callable[..., Any]] = {
    "embedding": lambda weight, indices, **rest: ((indices, weight), rest),
    "embedding_bag": _bag_arguments,
    "log_softmax": _softmax_arguments,
    "softmax": _softmax_arguments,
}


class Redirect(TorchDispatchMode):  # type: ignore[misc]
    """For one call of `form`. Once that has run, tangents are left to ATen's kernels."""

    def __init__(self, form: Form, arguments: Arguments) -> None:
        super().__init__()
        self.names = form.name, _ENDS_IN.get(form.name)
        self.check_errors = arguments.get("check_errors", True)
        self.has_run = False
        # `_prod` merges several dimensions, which may change the order of the factors.
        reorders = form.name == "prod" and len(arguments.get("dim") or ()) > 1
        divides = form.name == "embedding_dense_backward" and arguments.get("scale_grad_by_freq")
        self.rounds_differently = bool(reorders or divides)

    @property
    def is_exact(self) -> bool:
        """Whether the results have the bits of a plain call."""
        return self.has_run and not self.rounds_differently

    # The base class also sets global flags, which calls on several threads would leave set.
    def __enter__(self) -> None:
        torch._C._push_on_torch_dispatch_stack(self)

    def __exit__(self, *exception: object) -> None:
        torch._C._pop_torch_dispatch_stack(None)

    def __torch_dispatch__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Arguments | None = None
    ) -> Any:
        kwargs = kwargs or {}
        packet = func._opname.removesuffix("_")
        if func.namespace != "aten" or packet not in _OURS:
            return func(*args, **kwargs)
        name, dropped, complete = _OURS[packet]
        if self.has_run and name not in self.names:
            return func(*args, **kwargs)
        if (matched := _match(name, func, args, kwargs, dropped)) is None:
            return func(*args, **kwargs)
        form, arguments = matched
        if "check_errors" in form.names:
            arguments["check_errors"] = self.check_errors
        results = form.call(arguments)
        self.has_run |= name in self.names
        if packet != func._opname:  # It runs in place.
            return args[0].copy_(results[0])
        if complete:
            results = complete(results, func, args, kwargs)
        return results[0] if len(results) == 1 else results


def _match(
    name: str, func: Any, args: tuple[Any, ...], kwargs: Arguments, dropped: tuple[str, ...]
) -> tuple[Form, Arguments] | None:
    """The form of ours that takes the arguments of an ATen operator, if there is one."""
    required, optional, defaults = _parameters_of(func)
    # The dispatcher leaves out what has ATen's default, which may not be ours.
    keywords = defaults | dict(zip(optional, args[required:])) | kwargs
    keywords = {key: value for key, value in keywords.items() if key not in dropped}
    args = args[:required]
    if name in _REARRANGED:
        args, keywords = _REARRANGED[name](*args, **keywords)
    try:
        number, arguments = _core.match(name, args, keywords)
    except (TypeError, Error):
        return None
    form = FORMS[number]
    if "out" in arguments or any(t.dtype not in DTYPES for t in tensors_of(arguments)):
        return None
    for parameter in form.parameters:
        if parameter.type == "int[]" and isinstance(arguments.get(parameter.name), int):
            arguments[parameter.name] = [arguments[parameter.name]]
    return None if form.returns_columns else (form, arguments)


@functools.cache
def _parameters_of(func: Any) -> tuple[int, list[str], Arguments]:
    """How many must come by position, the names of those that may follow, and the defaults."""
    parameters = func._schema.arguments
    positional = [parameter for parameter in parameters if not parameter.kwarg_only]
    optional = [parameter.name for parameter in positional if parameter.has_default_value()]
    defaults = {p.name: p.default_value for p in parameters if p.default_value is not None}
    return len(positional) - len(optional), optional, defaults
