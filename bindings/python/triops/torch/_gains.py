"""Tells from the shapes of a call whether serving it is faster than PyTorch."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import torch

from triops.torch._aten import Arguments, Overload
from triops.torch._thresholds import THRESHOLDS

Test = Callable[[Arguments, dict[str, Any]], bool]

# How a tensor lies along the `dim` of a call: as one line, as rows, or in slices of many elements.
VECTOR, ROWS, NARROW, WIDE = range(4)
WIDE_SLICE = 64

# These have an index for each element. The work follows it, or else the argument that is named.
BY_ELEMENT = {"gather", "scatter", "scatter_add", "scatter_reduce"}
WORK = {"index_add": "source", "index_copy": "source", **dict.fromkeys(BY_ELEMENT, "index")}


def _reader(overload: Overload, name: str) -> Callable[[Arguments, dict[str, Any]], Any]:
    """A kernel is not given the arguments that have their default."""
    for position, argument in enumerate(overload.op._schema.arguments):
        if argument.name == name:
            default = argument.default_value
            return lambda a, k: a[position] if position < len(a) else k.get(name, default)
    return lambda a, k: None


def _kind(shape: torch.Size, dim: int) -> int:
    width = math.prod(shape[dim + 1 :])
    if width > 1:
        return NARROW if width < WIDE_SLICE else WIDE
    return ROWS if math.prod(shape[:dim]) > 1 else VECTOR


def default_test(overload: Overload, key: str) -> Test | None:
    """None if no call gains. AMD's GPUs, which PyTorch also calls CUDA, have not been measured."""
    rows = {} if key == "CUDA" and torch.version.hip else THRESHOLDS[key]
    name = overload.name
    powers = rows.get(f"{name}_" if overload.is_in_place else name, rows.get(name, ()))
    least = [math.inf if power is None else 1 << power for power in powers]
    if (smallest := min(least, default=math.inf)) == math.inf:
        return None
    work_of, dim_of = _reader(overload, WORK.get(name, "self")), _reader(overload, "dim")

    def gains(args: Arguments, kwargs: dict[str, Any]) -> bool:
        work = work_of(args, kwargs)
        size = work.numel()
        if size < smallest and name != "index_select":
            return False
        shape, dim = work.shape, dim_of(args, kwargs)
        dim = dim if isinstance(dim, int) else -1
        if size == 0 or not -len(shape) <= dim < len(shape):
            return False
        kind = _kind(shape, dim % len(shape))
        if name == "index_select":
            size = size // shape[dim] * args[2].numel()
        elif name in BY_ELEMENT and kind >= NARROW and work.stride(-1) != 0:
            return False  # Only an expanded index moves whole slices.
        return bool(size >= least[kind])

    return gains
