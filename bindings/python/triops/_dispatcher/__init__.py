"""Triops's functions as PyTorch operators, in the namespace `triops`.

The extension runs a plain call itself. It hands a call to `call` if autograd, a transform, a trace
or a tensor subclass must see it. This package is imported as soon as PyTorch is.
"""

from __future__ import annotations

from typing import Any

import torch

from triops import _core, _libraries
from triops._dispatcher import kernels
from triops._dispatcher.forms import FORMS, Arguments, Form, Parameter, Results, tensors_of
from triops._errors import Error


@torch._disable_dynamo  # type: ignore[untyped-decorator]
def call(name: str, /, *args: Any, **kwargs: Any) -> Any:
    """As `triops.<name>(*args, **kwargs)`."""
    number, given = _core.match(name, args, kwargs)
    form = FORMS[number]
    out, like = given.pop("out", None), given.pop("like", None)
    if given.pop("as_tuple", False) or form.returns_columns:
        return call("nonzero", torch.atleast_1d(*given.values()), out=out).unbind(1)
    outs = [] if out is None else list(out) if isinstance(out, (list, tuple)) else [out]
    if not all(isinstance(tensor, torch.Tensor) for tensor in outs):
        raise Error(f"{name}: out is no PyTorch tensor, so PyTorch cannot follow this call")
    given = form.with_twins(given)
    arguments = {
        p.name: _convert(form, p, given[p.name]) for p in form.parameters if p.name in given
    }
    if "device" in form.names:
        arguments["device"] = str(_device_of(form, arguments.get("device"), like, outs))
    results = _call_with_outs(form, arguments, outs) if outs else _call(form, arguments)
    if len(results) <= 1:
        return results[0] if results else None
    if not form.fields:
        return results
    return _libraries.pytorch().name_results((name, *form.fields), list(results))


def _convert(form: Form, parameter: Parameter, value: Any) -> Any:
    """From all that the function takes to the one type that the operator does."""
    if value is None or parameter.type == "str":
        return value
    if parameter.type == "ScalarType":
        return _libraries.pytorch().dtypes[_libraries.dtype_of(value)]
    if parameter.type.endswith("[]"):
        item = parameter._replace(type=parameter.type.removesuffix("[]"))
        items = value if isinstance(value, (list, tuple)) else [value]
        return [_convert(form, item, x) for x in items]
    if parameter.type.startswith("Tensor"):
        return value if isinstance(value, torch.Tensor) else _from_numpy(form, value)
    number = value.item() if hasattr(value, "item") else value
    return number * 1.0 if parameter.type == "float" else number


def _from_numpy(form: Form, array: Any) -> torch.Tensor:
    library: Any = _libraries.library_of(type(array))
    if not library.is_guest:
        raise Error(
            f"{form.name}: the arrays are from PyTorch and {library.name}; "
            "expected one library, and NumPy"
        )
    if refusal := library.refusal(type(array)):
        raise Error(f"{form.name}: an input {refusal}")
    # The copy is needed since PyTorch has no negative strides, and no read-only memory.
    return torch.from_numpy(array.copy())


def _device_of(form: Form, device: Any, like: Any, outs: list[torch.Tensor]) -> torch.device:
    if like is not None and device is not None:
        raise Error(f"{form.name}: both device and like are given; expected at most one")
    if device is not None:
        device = torch.device(device)
        is_current = device.type == "cuda" and device.index is None
        return torch.device("cuda", torch.cuda.current_device()) if is_current else device
    return (
        like.device if like is not None else outs[0].device if outs else torch.get_default_device()
    )


def _call(form: Form, arguments: Arguments) -> Results:
    results = form.call(arguments)
    return tuple(result for result, is_wanted in zip(results, form.wanted(arguments)) if is_wanted)


def _call_with_outs(form: Form, arguments: Arguments, outs: list[torch.Tensor]) -> Results:
    """An `out` that is an input makes an in-place call, which autograd follows. Any other is as
    PyTorch's `out=`, which it does not."""
    if len(outs) != (count := sum(form.wanted(arguments))):
        raise Error(f"{form.name}: out has {len(outs)} arrays; expected {count}")
    inputs = tensors_of(arguments)
    is_input = [any(out is tensor for tensor in inputs) for out in outs]
    has_tangent = any(map(_libraries.pytorch().has_tangent, inputs + outs))
    needs_derivative = has_tangent or kernels.needs_gradient(inputs + outs)
    # Under `vmap`, a tensor does not show that it needs one.
    is_transformed = torch._C._are_functorch_transforms_active()
    if needs_derivative and not all(is_input):
        raise Error(
            f"{form.name}: functions with out=... arguments don't support automatic "
            "differentiation, but one of the arguments requires grad or has a tangent"
        )
    for parameter in form.parameters:
        value: Any = arguments.get(parameter.name)
        if any(tensor is out for tensor in tensors_of({"": value}) for out in outs):
            if not parameter.may_be_out:
                raise Error(f"{form.name}: out overlaps {parameter.name}")
            # The backward pass may need what is about to be overwritten.
            if needs_derivative or is_transformed:
                arguments[parameter.name] = value.clone()
    if "dtype" in form.names and arguments.get("dtype") is None:
        arguments["dtype"] = outs[0].dtype
    results = _call(form, arguments)
    for out, result, is_own in zip(outs, results, is_input):
        _check_out(form, out, result, may_resize=not is_own)
    for out, result in zip(outs, results):
        if not _has_shape_of(out, result):
            out.resize_(result.shape)
        out.copy_(result)
    return tuple(outs)


def _has_shape_of(out: torch.Tensor, result: torch.Tensor) -> bool:
    # Under `torch.jit.trace` the sizes are tensors, and comparing those would warn.
    return bool(out.is_same_size(result) if torch.jit.is_tracing() else out.shape == result.shape)


def _check_out(form: Form, out: torch.Tensor, result: torch.Tensor, may_resize: bool) -> None:
    if out.device != result.device:
        raise Error(f"{form.name}: out is on {out.device}; expected {result.device}")
    if not _has_shape_of(out, result) and not (may_resize and out.numel() == 0):
        raise Error(f"{form.name}: out has shape {list(out.shape)}; expected {list(result.shape)}")
    converts = form.family == "elementwise" or (
        form.family == "reduce" and not out.is_floating_point()
    )
    if out.dtype != result.dtype and not (converts and torch.can_cast(result.dtype, out.dtype)):
        raise Error(f"{form.name}: out has dtype {out.dtype}; expected {result.dtype}")
