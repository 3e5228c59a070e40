"""Stores by index, with the true gradient where an index repeats.

The last write wins, so those before it have no gradient, but ATen's rules credit them all. Each
function here stores the writes' numbers as it would the values, reads back which of them stayed,
and detaches the other values before it calls PyTorch's function.
"""

from __future__ import annotations

import math
from typing import Any

import torch

ours = torch.ops.triops

_MASKS = torch.bool, torch.uint8


def _may_need_gradient(values: Any) -> bool:
    """Under `vmap`, a tensor does not tell whether it requires one."""
    if not isinstance(values, torch.Tensor) or not torch.is_grad_enabled():
        return False
    return bool(values.requires_grad or torch._C._functorch.is_batchedtensor(values))


def _numbers(shape: Any, like: Any) -> Any:
    return torch.arange(math.prod(shape), device=like.device).view(shape)


def _blank(shape: Any, like: Any) -> Any:
    return torch.zeros(shape, dtype=torch.int64, device=like.device)


def _detach_unless(is_last: Any, values: Any) -> Any:
    return torch.where(is_last, values, values.detach())


def scatter(input: Any, dim: int, index: Any, src: Any, **reduce: str) -> Any:
    if not reduce and _may_need_gradient(src) and src.shape == index.shape:
        numbers = _numbers(index.shape, input)
        stored = ours.scatter(_blank(input.shape, input), dim, index, numbers)
        src = _detach_unless(ours.gather(stored, dim, index) == numbers, src)
    return torch.scatter(input, dim, index, src, **reduce)


def index_copy(input: Any, dim: int, index: Any, source: Any) -> Any:
    if _may_need_gradient(source) and -source.ndim <= dim < source.ndim:
        numbers = _numbers([source.size(dim)], input)
        blank = _blank([torch.atleast_1d(input).size(dim)], input)
        is_last = ours.index_select(ours.index_copy(blank, 0, index, numbers), 0, index) == numbers
        later_dims = [1] * (source.ndim - 1 - dim % source.ndim)
        source = _detach_unless(is_last.view(source.size(dim), *later_dims), source)
    return torch.index_copy(input, dim, index, source)


def put(input: Any, index: Any, source: Any, accumulate: bool = False) -> Any:
    if not accumulate and _may_need_gradient(source):
        numbers = _numbers(source.shape, input)
        stored = ours.put(_blank(input.shape, input), index, numbers)
        source = _detach_unless(ours.take(stored, index).view(source.shape) == numbers, source)
    return torch.put(input, index, source, accumulate)


def index_put(input: Any, indices: list[Any], values: Any, accumulate: bool = False) -> Any:
    if not accumulate and _may_need_gradient(values) and _may_repeat(indices):
        blank = _blank(_indexed_shape(input.shape, indices), input)
        numbers = _numbers(ours.index(blank, indices).shape, input)
        is_last = ours.index(ours.index_put(blank, indices, numbers), indices) == numbers
        values = _detach_unless(is_last, values)
    return torch.ops.aten.index_put(input, indices, values, accumulate)


def _may_repeat(indices: list[Any]) -> bool:
    """A mask's positions are distinct, so beside one only a further dimension can repeat them."""
    given = [x for x in indices if x is not None]
    ranks = [x.ndim for x in given if x.dtype not in _MASKS]
    return max(ranks, default=0) > (0 if len(ranks) == len(given) else 1)


def _indexed_shape(shape: torch.Size, indices: list[Any]) -> list[Any]:
    """`shape`, with 1 for each dimension that has no index."""
    has_index: list[bool] = []
    for x in indices:
        has_index += [False] if x is None else [True] * (x.ndim if x.dtype in _MASKS else 1)
    return [size if d < len(has_index) and has_index[d] else 1 for d, size in enumerate(shape)]
