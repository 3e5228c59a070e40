"""Which of ATen's overloads are taken over. The kernel matches their arguments to ours by name."""

from __future__ import annotations

import functools
import inspect
from typing import Any

import torch

import triops

# ATen's kernels of these names have other arguments, results or strides, or are no longer called.
UNMATCHED = {"addr", "arange", "copy", "cross", "equal", "eye", "fill", "norm", "zero"}
UNMATCHED |= {"cholesky_inverse", "cholesky_solve", "geqrf", "unique_consecutive"}
# The kernel is not ready for these: their lists, results or stand-ins need rules of their own.
UNMATCHED |= {"aminmax", "bincount", "bucketize", "embedding", "embedding_dense_backward", "flip"}
UNMATCHED |= {"histc", "index", "index_reduce", "isin", "nanmedian", "nonzero_static", "roll"}
UNMATCHED |= {"repeat_interleave", "searchsorted", "segment_reduce"}
# PyTorch's own random streams stay as they are.
UNMATCHED |= {"multinomial", "rand", "randint", "randn", "randperm"}

# ATen builds these from a copy or an empty result, and a second call. One call of ours is quicker.
FUSED = {"dist", "index_fill", "kthvalue", "masked_fill", "masked_scatter", "median", "mode", "put"}


def _is_replaceable(name: str, op: Any) -> bool:
    """Any other overload ends in one of these, and may owe its gradient to that."""
    if not torch._C._dispatch_has_kernel(op.name()):  # It is only TorchScript's.
        return False
    has_kernel = functools.partial(torch._C._dispatch_has_kernel_for_dispatch_key, op.name())
    if has_kernel("CompositeImplicitAutograd") or torch.Tag.generated in op.tags:
        return False
    return has_kernel("CPU") or name in FUSED


@functools.cache
def schemas_of(name: str) -> list[Any]:
    """Those of the operator's overloads, with the in-place and `out` forms."""
    base = name.replace(".", "_")
    packets = [getattr(torch.ops.aten, n) for n in (base, f"{base}_") if hasattr(torch.ops.aten, n)]
    ops = [getattr(packet, overload) for packet in packets for overload in packet.overloads()]
    return [op._schema for op in ops if _is_replaceable(name, op)]


_NAMES = {name for name, value in vars(triops).items() if inspect.isbuiltin(value)} - UNMATCHED
OPERATORS = tuple(filter(schemas_of, sorted({*_NAMES, "linalg.vector_norm"})))
