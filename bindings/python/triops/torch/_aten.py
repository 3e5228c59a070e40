"""Which of ATen's overloads are taken over. The kernel matches their arguments to ours by name."""

from __future__ import annotations

import functools
import inspect
from typing import Any

import torch

import triops

# ATen's kernels of these names have other arguments, results or strides, or are no longer called.
UNMATCHED = {"addr", "arange", "copy", "cross", "equal", "eye", "fill", "norm", "zero"}
UNMATCHED |= {"cholesky_inverse", "cholesky_solve", "embedding", "geqrf"}
# PyTorch's own random streams stay as they are.
UNMATCHED |= {"multinomial", "rand", "randint", "randn", "randperm"}

# Where ATen's kernels have other names than the operator.
RENAMED = {
    "embedding_bag": ("_embedding_bag", "_embedding_bag_forward_only"),
    "embedding_bag_dense_backward": ("_embedding_bag_dense_backward",),
    "index_put": ("index_put", "_index_put_impl_"),
    "log_softmax": ("_log_softmax",),
    "logcumsumexp": ("_logcumsumexp",),
    "softmax": ("_softmax",),
    "unique": ("_unique2", "unique_dim"),
}

# ATen builds these from a copy or an empty result, and a second call. One call of ours is quicker.
FUSED = {"dist", "index_fill", "kthvalue", "masked_fill", "masked_scatter", "median", "mode", "put"}
FUSED |= {"cummax", "cummin", "index_put", "logsumexp", "nanmedian"}
# ATen composes these above autograd. They are served where no gradient is needed.
COMPOSITE = {"nanquantile", "quantile", "repeat_interleave"}


def _is_replaceable(name: str, op: Any) -> bool:
    """Any other overload ends in one of these, and may owe its gradient to that."""
    if not torch._C._dispatch_has_kernel(op.name()):  # It is only TorchScript's.
        return False
    if name in COMPOSITE:
        return not op._schema.is_mutable
    has_kernel = functools.partial(torch._C._dispatch_has_kernel_for_dispatch_key, op.name())
    if has_kernel("CompositeImplicitAutograd") or torch.Tag.generated in op.tags:
        return False
    return has_kernel("CPU") or name in FUSED


@functools.cache
def schemas_of(name: str) -> list[Any]:
    """Those of the operator's overloads, with the in-place and `out` forms."""
    base = name.replace(".", "_")
    names = RENAMED.get(name, (base, f"{base}_"))
    packets = [getattr(torch.ops.aten, n) for n in names if hasattr(torch.ops.aten, n)]
    ops = [getattr(packet, overload) for packet in packets for overload in packet.overloads()]
    return [op._schema for op in ops if _is_replaceable(name, op)]


_NAMES = {name for name, value in vars(triops).items() if inspect.isbuiltin(value)} - UNMATCHED
OPERATORS = tuple(filter(schemas_of, sorted({*_NAMES, "linalg.vector_norm"})))
