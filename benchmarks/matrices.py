"""Products and solvers on shapes between the tiny and the large ones of workloads.py.

python race.py --module triops --workloads matrices --device cpu    # or cuda
"""

from __future__ import annotations

from typing import Any

import torch
from workloads import Inputs, M, Workload


def product(name: str, *shapes: tuple[int, ...], dtype: torch.dtype = torch.float32) -> Workload:
    """Sizes from 8192 on shrink on the CPU. A negative last size means a transposed matrix."""

    def operand(g: Inputs, shape: tuple[int, ...]) -> torch.Tensor:
        *batch, last = (g.big(size) if size >= 8192 else size for size in shape)
        if last > 0:
            return g.randn(*batch, last, dtype=dtype)
        return g.randn(*batch[:-1], -last, batch[-1], dtype=dtype).mT

    return Workload(name, lambda g: tuple(operand(g, shape) for shape in shapes), floor="none")


def solver(op: str, count: int, order: int) -> Workload:
    def make(g: Inputs) -> tuple[Any, ...]:
        shape = (g.big(count), order, order)
        if op in ("qr", "svd"):
            return (g.randn(*shape),)
        return (g.spd(*shape), g.randn(*shape[:2], 4)) if op == "solve" else (g.spd(*shape),)

    return Workload(f"linalg.{op}.{count}_of_{order}", make, floor="none")


def graded(op: str, order: int, decades: int) -> Workload:
    """One matrix whose columns, and for `eigh` its rows too, have scales spread over `decades`."""

    def make(g: Inputs) -> tuple[Any, ...]:
        scales = torch.logspace(0, decades, order, device=g.device)
        if op == "svd":
            return (g.randn(order, order) * scales,)
        return (g.spd(1, order, order)[0] * scales.outer(scales),)

    return Workload(f"linalg.{op}.{order}_over_1e{decades}", make, floor="none")


BF16 = torch.bfloat16
FAMILIES = {
    "small_products": [
        *(product(f"bmm.of_{n}", *[(16 * M // n**2, n, n)] * 2) for n in (2, 3, 8, 16, 32)),
        product("bmm.of_16_bf16", *[(65536, 16, 16)] * 2, dtype=BF16),
        product("bmm.of_32_bf16", *[(16384, 32, 32)] * 2, dtype=BF16),
        product("bmm.vectors", (M, 4, 4), (M, 4, 1)),
    ],
    "thin_products": [
        product("mv.bf16", (32768, 4096), (4096,), dtype=BF16),
        product("mv.transposed", (32768, -2048), (2048,)),
        product("mv.short_rows", (4 * M, 12), (12,)),
        product("mv.long_rows", (16, 4 * M), (4 * M,)),
        product("mm.few_rows", (4, 4096), (4096, -4096), dtype=BF16),
        product("mm.points", (8 * M, 3), (3, 3)),
        product("mm.deep", (8, 4 * M), (4 * M, 8)),
        product("mm.shallow", (16384, 4), (4, 4096)),
    ],
    "large_products": [
        product("mm.bf16", (8192, 2048), (2048, 2048), dtype=BF16),
        product("addmm.bf16", (2048,), (8192, 2048), (2048, -2048), dtype=BF16),
        product("bmm.of_64", *[(8192, 64, 64)] * 2),
    ],
    "solvers": [
        solver(op, count, order)
        for op in ("solve", "inv", "cholesky", "qr", "eigh", "svd")
        for count, order in ((256, 16), (64, 64), (8, 256), (1, 1024))
    ],
    "graded": [
        graded(op, order, decades)
        for op in ("eigh", "svd")
        for order in (256, 1024)
        for decades in (0, 4, 12)
    ],
}
