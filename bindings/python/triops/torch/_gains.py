"""The rule by which the kernel serves a call or passes it on; see bindings/torch/gains.h."""

from __future__ import annotations

import ctypes
from typing import Any

import torch

from triops.torch._aten import schemas_of
from triops.torch._thresholds import PASSED_ON

# How a tensor lies along the `dim` of a call: as one line, as rows, or in slices of many elements.
VECTOR, ROWS, NARROW, WIDE = KINDS = range(4)
ABSENT = -1
LARGEST_POWER = 62

# Triops decides their ties, so a program would see other answers at other sizes if only some calls
# were served.
DECIDE_TIES = {"kthvalue", "median", "mode", "nanmedian", "sort", "topk"}
# PyTorch's own deterministic kernels of these are slow or missing.
SUM_BY_INDEX = {"index_add", "put", "scatter", "scatter_add", "scatter_reduce"}
SUM_BY_INDEX |= {"embedding_bag_dense_backward", "embedding_dense_backward", "index_put"}
SUM_BY_INDEX |= {"index_reduce"}

# These have an index for each element. The work follows it, or else the argument that is named.
BY_ELEMENT = {"gather", "scatter", "scatter_add", "scatter_reduce"}
WORK = dict.fromkeys([*BY_ELEMENT, "put", "take"], "index")
WORK |= {"cat": "tensors", "index_add": "source", "index_copy": "source", "where": "condition"}
WORK |= {"embedding_bag": "indices", "embedding_bag_dense_backward": "indices"}
WORK |= {"embedding_dense_backward": "grad_output", "index_reduce": "source", "isin": "elements"}
WORK |= {"repeat_interleave": "repeats", "segment_reduce": "data"}
# The shape of their work makes no difference, so it counts as a vector.
FLAT = {"bucketize", "embedding_dense_backward", "histc", "isin", "nonzero_static"}
FLAT |= {"repeat_interleave"}


class Rule(ctypes.Structure):
    _fields_ = (
        ("from_", ctypes.c_int64 * len(KINDS)),
        ("to", ctypes.c_int64 * len(KINDS)),
        ("work", ctypes.c_int32),
        ("dim", ctypes.c_int32),
        ("slices", ctypes.c_int32),
        ("subscripts", ctypes.c_int32),
        ("has_rows", ctypes.c_bool),
        ("is_by_element", ctypes.c_bool),
        ("sums_by_index", ctypes.c_bool),
    )


EVERY_CALL = Rule(work=ABSENT)


def default_rule(name: str, schema: Any, key: str) -> Rule | None:
    """None if no call is served. AMD's GPUs, which PyTorch also calls CUDA, are not measured."""
    if key == "CUDA" and torch.version.hip:
        return None
    if name in DECIDE_TIES:
        return EVERY_CALL
    in_place = f"{name}_" if schema.name.endswith("_") else name
    row = PASSED_ON[key].get(in_place, PASSED_ON[key].get(name))
    names = [argument.name for argument in schema.arguments]
    sums = name in SUM_BY_INDEX and (name != "scatter" or "reduce" in names)
    if (not row and not sums) or WORK.get(name, "self") not in names:
        return None

    def position(argument: str) -> int:
        return names.index(argument) if argument in names else ABSENT

    has_dim = any(a.name == "dim" for s in schemas_of(name) for a in s.arguments)
    rule = Rule(
        work=position(WORK.get(name, "self")),
        dim=ABSENT if name in FLAT else position("dim"),
        slices=position("index") if name == "index_select" else ABSENT,
        subscripts=position("indices") if name in ("index", "index_put") else ABSENT,
        has_rows=name not in FLAT and not has_dim,
        is_by_element=name in BY_ELEMENT,
        sums_by_index=sums,
    )
    for kind, powers in enumerate(row or [None] * len(KINDS)):
        first, end = powers or (0, LARGEST_POWER)
        rule.from_[kind], rule.to[kind] = (1 << power if power else 0 for power in (first, end))
    return rule
