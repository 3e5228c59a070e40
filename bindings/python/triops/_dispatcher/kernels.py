"""Defines the operators `triops::<name>`, and their kernels for each layer of the dispatcher."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from triops import _core
from triops._dispatcher import aten, shapes
from triops._dispatcher.forms import (
    FORMS,
    Arguments,
    Form,
    Results,
    as_results,
    as_returned,
    map_tensors,
    tensors_of,
)
from triops._errors import UnsupportedError


def _run(form: Form, arguments: Arguments) -> Results:
    if arguments.get("device") == "meta":
        return shapes.infer_results(form, arguments)
    results = as_results(_core.run(form.name, (), form.without_twins(arguments)))
    if len(results) == len(form.results):
        return results
    given = iter(results)
    return tuple(
        next(given) if is_wanted else results[0].new_empty(0, dtype=torch.int64)
        for is_wanted in form.wanted(arguments)
    )


def needs_gradient(tensors: list[torch.Tensor]) -> bool:
    return torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors)


def _has_tangent(tensors: list[torch.Tensor]) -> bool:
    # PyTorch has one level only. A compiled graph opens it without telling `forward_ad`.
    return any(t.is_floating_point() and torch._unpack_dual(t, 0)[1] is not None for t in tensors)


def _below_autograd(form: Form, arguments: Arguments) -> Results:
    with torch._C._AutoDispatchBelowAutograd(), torch._C.DisableTorchFunction():
        return form.call(arguments)


def _differentiate(form: Form, arguments: Arguments) -> Results:
    tensors = tensors_of(arguments)
    if not needs_gradient(tensors) and not _has_tangent(tensors):
        return _below_autograd(form, arguments)
    if not aten.has_rules(form):
        return _without_derivative(form, arguments)
    with (redirect := aten.Redirect(form, arguments)):
        results = aten.call_pytorch(form, arguments)
    if redirect.is_exact:
        return results
    # PyTorch has built the result from other operators. It keeps their graph, and gets our values.
    ours = _below_autograd(form, map_tensors(torch.Tensor.detach, arguments))
    results = tuple(torch.empty_like(mine).copy_(theirs) for mine, theirs in zip(ours, results))
    for result, mine in zip(results, ours):
        result.detach().copy_(mine)
    return results


def _without_derivative(form: Form, arguments: Arguments) -> Results:
    tensors = tensors_of(arguments)
    message = f"{form.name}: this operator has no derivative; expected detached inputs"
    if any(parameter.is_written for parameter in form.parameters):
        raise UnsupportedError(message)
    results = _below_autograd(form, arguments)
    if not any(result.is_floating_point() for result in results):
        return results
    if _has_tangent(tensors):
        raise UnsupportedError(message)
    # The node raises in the backward pass. It gets the inputs too, so that it lies on their path.
    raises = torch._C._functions.DelayedError(message, len(tensors) + 1)
    return tuple(raises(*tensors, x)[-1] if x.is_floating_point() else x for x in results)


def _transform(form: Form, arguments: Arguments) -> Results:
    """Runs ahead of all levels of `torch.func`, as each drops a mode that starts within it."""
    with aten.Redirect(form, arguments):
        results = aten.call_pytorch(form, arguments)
    if form.name in ("addbmm", "baddbmm"):  # ATen's rules may widen integers, which must wrap.
        return (results[0].to(arguments["batch1"].dtype),)
    return results


def _kernel(form: Form, layer: Callable[[Form, Arguments], Results]) -> Callable[..., Any]:
    def kernel(*args: Any, **kwargs: Any) -> Any:
        return as_returned(layer(form, form.bind(args, kwargs)))

    # As in `torch.library.custom_op`: Dynamo must not compile a kernel that eager code reaches.
    return torch._disable_dynamo(kernel)  # type: ignore[no-any-return]


def _define(library: torch.library.Library, form: Form) -> None:
    name = form.qualified_name
    tags = [torch.Tag.pt2_compliant_tag]
    if any(result.depends_on_data for result in form.results):
        tags.append(torch.Tag.dynamic_output_shape)
    if form.family == "linalg":  # They wait to raise, and the large ones cannot be captured.
        tags.append(torch.Tag.cudagraph_unsafe)
    library.define(form.schema(), tags=tuple(tags))
    library.impl(name, _kernel(form, _run), "CompositeExplicitAutograd")
    torch.library.register_fake(f"triops::{name}", _kernel(form, shapes.infer_results), lib=library)
    library.impl(name, _kernel(form, _differentiate), "Autograd")
    if aten.has_rules(form):
        library.impl(name, _kernel(form, _transform), "FuncTorchDynamicLayerFrontMode")


_library = torch.library.Library("triops", "DEF")
for _form in FORMS:
    if not _form.returns_columns:
        _define(_library, _form)
