"""The calls that thresholds.py times: each operator on several kinds of shape, at one size."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import Tensor

from triops.torch._gains import NARROW, ROWS, VECTOR, WIDE

Call = Callable[[], object]
Case = tuple[str, int, str, Call]  # The operator, the kind of its shape, a label, and the call.

LINE_OPERATORS = ["sort", "median", "mode", "cumsum", "cumprod", "count_nonzero", "argmax"]
LINE_OPERATORS += ["argmin", "max", "min", "amax", "amin", "sum", "prod", "all", "any"]
LINE_OPERATORS += ["cummax", "cummin", "nanmedian"]
FLOAT_LINE_OPERATORS = ["mean", "var", "std", "logcumsumexp", "softmax", "log_softmax", "logsumexp"]


def along_lines(values: Tensor) -> Iterator[Case]:
    for kind, label, x, dim in [
        (VECTOR, "vector", values, 0),
        (ROWS, "rows_of_32", values.view(-1, 32), 1),
        (ROWS, "rows_of_1024", values.view(-1, 1024), 1),
        (ROWS, "16_rows", values.view(16, -1), 1),
        (NARROW, "8_columns", values.view(-1, 8), 0),
        (WIDE, "64_columns", values.view(-1, 64), 0),
    ]:
        yield "topk", kind, label, partial(x.topk, 8, dim)
        yield "kthvalue", kind, label, partial(x.kthvalue, x.size(dim) // 4, dim)
        for name in LINE_OPERATORS + (FLOAT_LINE_OPERATORS if x.is_floating_point() else []):
            yield name, kind, label, partial(getattr(x, name), dim)
        if x.is_floating_point():
            yield "linalg.vector_norm", kind, label, partial(torch.linalg.vector_norm, x, 2, dim)
        yield "aminmax", kind, label, partial(x.aminmax, dim=dim)
        if x.dtype == torch.float32 and x.size(dim) <= 1 << 24:  # PyTorch's limits.
            yield "quantile", kind, label, partial(x.quantile, 0.9, dim)
            yield "nanquantile", kind, label, partial(x.nanquantile, 0.9, dim)
        parts = [part.clone() for part in x.chunk(4, dim)]
        yield "cat", kind, label, partial(torch.cat, parts, dim)


def on_elements(values: Tensor) -> Iterator[Case]:
    """Pointwise math is left out: it rounds unlike PyTorch's, whose bits are the same at any size."""
    rows = values.view(-1, 256)
    for kind, label, x, other in [
        (VECTOR, "vector", values, values.flip(0)),
        (ROWS, "elements", rows, rows.flip(0)),
        (ROWS, "bias", rows, rows[0].clone()),
        (ROWS, "number", rows, 3),
    ]:
        yield "lt", kind, label, partial(x.lt, other)
        if isinstance(other, Tensor):
            yield "where", kind, label, partial(torch.where, x > 0, x, other)
    side = 1 << (values.numel().bit_length() // 2)
    for label, x in [("square", values.view(side, -1)), ("batch", values.view(-1, 32, 32))]:
        yield "tril", ROWS, label, x.tril
        yield "triu", ROWS, label, x.triu


def with_masks(values: Tensor) -> Iterator[Case]:
    flags = torch.rand_like(values, dtype=torch.float32) < 0.3
    for kind, label, x, mask in [
        (VECTOR, "vector", values, flags),
        (ROWS, "elements", values.view(-1, 256), flags.view(-1, 256)),
        (ROWS, "whole_rows", values.view(-1, 256), flags[::256, None].contiguous()),
    ]:
        yield "masked_fill", kind, label, partial(x.masked_fill, mask, 0)
        yield "masked_fill_", kind, label, partial(x.clone().masked_fill_, mask, 0)
        yield "masked_select", kind, label, partial(x.masked_select, mask)
        yield "masked_scatter", kind, label, partial(x.masked_scatter, mask, x)
        whole = mask.expand_as(x).contiguous()
        yield "nonzero", kind, label, whole.nonzero
        yield "nonzero_static", VECTOR, label, partial(whole.nonzero_static, size=x.numel() // 4)


def with_indices(values: Tensor) -> Iterator[Case]:
    """The table is a quarter of the size of what is read from it, or written to it."""
    for kind, label, source, dim in [
        (VECTOR, "vector", values, 0),
        (ROWS, "rows_of_1024", values.view(-1, 1024), 1),
        (ROWS, "16_rows", values.view(16, -1), 1),
        (NARROW, "slices_of_8", values.view(-1, 8), 0),
        (WIDE, "slices_of_64", values.view(-1, 64), 0),
        (WIDE, "slices_of_256", values.view(-1, 256), 0),
    ]:
        count = source.size(dim)
        table = source.narrow(dim, 0, count // 4).clone()
        index = torch.randint(count // 4, (count,), device=values.device)
        if dim == 0:
            spread = index.view(-1, *[1] * (source.ndim - 1)).expand_as(source)
        else:
            spread = torch.randint_like(source, count // 4, dtype=torch.int64)
        subscripts = (*[slice(None)] * dim, index)
        for name, call in {
            "index_select": partial(table.index_select, dim, index),
            "gather": partial(table.gather, dim, spread),
            "index_fill": partial(source.index_fill, dim, index[: count // 4], 0),
            "index_fill_": partial(source.clone().index_fill_, dim, index[: count // 4], 0),
            "index": partial(table.__getitem__, subscripts),
            "index_put": partial(table.__setitem__, subscripts, source),
            "index_reduce": partial(table.index_reduce_, dim, index, source, "amax"),
            "index_add": partial(table.index_add_, dim, index, source),
            "index_copy": partial(table.index_copy_, dim, index, source),
            "scatter": partial(table.scatter_, dim, spread, source),
            "scatter_add": partial(table.scatter_add_, dim, spread, source),
            "scatter_reduce": partial(table.scatter_reduce_, dim, spread, source, "amax"),
        }.items():
            yield name, kind, label, call
        if kind == VECTOR:
            yield "take", kind, label, partial(table.take, index)
            yield "put", kind, label, partial(table.put_, index, source, accumulate=True)


def on_sets(values: Tensor) -> Iterator[Case]:
    """With few distinct values or bins, and with many."""
    size, is_float = values.numel(), values.is_floating_point()
    for label, count in [("few", 100), ("many", size // 4)]:
        ids = torch.randint(count, (size,), device=values.device)
        keys, table = ids.to(values.dtype), values[:count].sort().values
        for name, call in {
            "unique": partial(keys.unique, return_inverse=True),
            "unique_consecutive": partial(keys.sort()[0].unique_consecutive, return_counts=True),
            "searchsorted": partial(torch.searchsorted, table, values),
            "bucketize": partial(torch.bucketize, values, table),
            "isin": partial(torch.isin, values, table),
        }.items():
            yield name, VECTOR, label, call
        kind = WIDE if is_float and label == "many" else VECTOR
        yield "bincount", kind, label, partial(ids.bincount, values if is_float else None, count)
        if values.dtype == torch.float32:
            yield "histc", VECTOR, label, partial(values.histc, min(count, 4096), -4, 4)
        if is_float:
            continue
        counts = ids % (4 if label == "many" else 16)
        yield "repeat_interleave", VECTOR, label, partial(torch.repeat_interleave, counts)
        yield "repeat_interleave", VECTOR, f"{label}.values", partial(ids.repeat_interleave, counts)
        for kind, shape, dim in [(ROWS, (2, -1), 1), (NARROW, (-1, 4), 0), (WIDE, (-1, 64), 0)]:
            for name in ("unique", "unique_consecutive"):
                call = partial(getattr(ids.view(shape), name), dim=dim)
                yield name, kind, f"{label}.slices_of_{max(shape)}", call
    for length in (32, 1024):
        rows = values.view(-1, length)
        call = partial(torch.searchsorted, rows.sort().values, rows)
        yield "searchsorted", ROWS, f"rows_of_{length}", call


def on_moves(values: Tensor) -> Iterator[Case]:
    rows = values.view(-1, 256)
    for kind, label, x, dim in [
        (VECTOR, "vector", values, 0),
        (ROWS, "rows", rows, 1),
        (ROWS, "columns", rows, 0),
    ]:
        yield "flip", kind, label, partial(x.flip, dim)
        yield "roll", kind, label, partial(x.roll, 3, dim)


def on_segments(values: Tensor) -> Iterator[Case]:
    if not values.is_floating_point():
        return
    aten, size = torch.ops.aten, values.numel()
    draw = partial(torch.randint, device=values.device)
    for kind, label, rows in [
        (VECTOR, "vector", values),
        (ROWS, "rows_of_8", values.view(-1, 8)),
        (ROWS, "rows_of_64", values.view(-1, 64)),
    ]:
        for length, reduce in [(16, "sum"), (16, "max"), (256, "sum")]:
            starts = draw(len(rows), (len(rows) // length + 2,)).sort().values
            starts[0], starts[-1] = 0, len(rows)
            call = partial(torch.segment_reduce, rows, reduce, offsets=starts)
            yield (
                "segment_reduce",
                WIDE if length > 64 else kind,
                f"{label}.{reduce}_of_{length}",
                call,
            )
        if kind == VECTOR:
            continue
        # The work of a bag is its indices, of which each stands for a whole row.
        table = rows[:10000]
        ids = draw(len(table), (min(size, 1 << 20),))
        bags = table, ids, torch.arange(0, len(ids), 16, device=values.device)
        yield "embedding_bag", VECTOR, label, partial(aten._embedding_bag, *bags)


FAMILIES = along_lines, on_elements, with_masks, with_indices, on_sets, on_moves, on_segments


def cases(size: int, device: str) -> Iterator[Case]:
    floats = torch.randn(size, device=device)
    for values in (floats, floats.bfloat16(), (floats * 1000).long()):
        for family in FAMILIES:
            for name, kind, label, call in family(values):
                yield name, kind, f"{label}.{str(values.dtype).removeprefix('torch.')}", call
