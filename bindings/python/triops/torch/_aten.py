"""Which of ATen's overloads match Triops's functions.

The functions have PyTorch's signatures, so an overload's arguments go to them as they come. Only
the tensors that it writes have to be found, in its schema.
"""

from __future__ import annotations

import functools
import inspect
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

import triops
from triops._operators import copy, nonzero

# ATen's kernels of these names have other arguments, results or strides, or are no longer called.
UNMATCHED = {"addr", "arange", "copy", "cross", "equal", "eye", "fill", "norm", "zero"}
UNMATCHED |= {"cholesky_inverse", "cholesky_solve", "geqrf"}

# ATen builds these from a copy or an empty result, and a second call. One call of ours is quicker.
FUSED = {"dist", "index_fill", "kthvalue", "masked_fill", "masked_scatter", "median", "mode", "put"}

Arguments = tuple[Any, ...]


class Overload(NamedTuple):
    name: str  # Triops's.
    op: Any
    function: Callable[..., Any]
    operands: tuple[int, ...]  # The positions of the tensors among its arguments.
    outs: tuple[str, ...]  # The keywords of those that it writes.
    is_in_place: bool


def _nonzero(input: torch.Tensor, out: torch.Tensor | None = None) -> torch.Tensor:
    """PyTorch's result is column-major."""
    rows = nonzero(input, out=out)
    if out is not None or input.ndim < 2:
        return rows
    columns = rows.new_empty_strided(rows.shape, (1, max(rows.size(0), 1)))
    return copy(columns, rows, out=columns)


def _is_replaceable(name: str, op: Any) -> bool:
    """Any other overload ends in one of these, and may owe its gradient to that."""
    if not torch._C._dispatch_has_kernel(op.name()):  # It is only TorchScript's.
        return False
    # ATen always returns all results, where a function may leave out some.
    if len(op._schema.returns) > 1 and " -> (" not in operator.attrgetter(name)(triops).__doc__:
        return False
    has_kernel = functools.partial(torch._C._dispatch_has_kernel_for_dispatch_key, op.name())
    if has_kernel("CompositeImplicitAutograd") or torch.Tag.generated in op.tags:
        return False
    return has_kernel("CPU") or name in FUSED


def _describe(name: str, op: Any) -> Overload:
    arguments = op._schema.arguments
    positional = [argument for argument in arguments if not argument.kwarg_only]
    return Overload(
        name,
        op,
        function=_nonzero if name == "nonzero" else operator.attrgetter(name)(triops),
        operands=tuple(i for i, a in enumerate(positional) if str(a.type) == "Tensor"),
        outs=tuple(argument.name for argument in arguments if argument.is_out),
        is_in_place=arguments[0].is_write,
    )


@functools.cache
def overloads_of(name: str) -> list[Overload]:
    """With the in-place and `out` forms."""
    base = name.replace(".", "_")
    packets = [getattr(torch.ops.aten, n) for n in (base, f"{base}_") if hasattr(torch.ops.aten, n)]
    ops = [getattr(packet, overload) for packet in packets for overload in packet.overloads()]
    return [_describe(name, op) for op in ops if _is_replaceable(name, op)]


_NAMES = {name for name, value in vars(triops).items() if inspect.isbuiltin(value)} - UNMATCHED
OPERATORS = tuple(filter(overloads_of, sorted({*_NAMES, "linalg.vector_norm"})))
