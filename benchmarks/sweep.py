"""Every pointwise operator on flat tensors, in float32 and bfloat16, or else in int32 and uint8.

python race.py --module triops --workloads sweep --device cpu    # or cuda
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from workloads import Inputs, M, Workload

# A row has the inputs' lower and upper bound, which keep results finite, an arity and operators.
FLOATS = [
    (-4, 4, 1, "abs neg sign ceil floor round trunc frac exp expm1 sin cos tan atan sinh cosh"),
    (-4, 4, 1, "tanh sigmoid erf erfc logical_not"),
    (-0.99, 0.99, 1, "asin acos erfinv log1p"),
    (0.1, 10, 1, "reciprocal sqrt rsqrt log log2 log10 lgamma digamma"),
    (-4, 4, 2, "add sub mul maximum minimum clamp_min clamp_max atan2 logical_and logical_or"),
    (0.1, 4, 2, "div fmod remainder pow"),
    (0.1, 4, 3, "clamp addcmul addcdiv lerp"),
]
INTEGERS = [
    (0, 8, 1, "bitwise_not"),
    (0, 8, 2, "bitwise_and bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift"),
]


def family(dtype: torch.dtype) -> list[Workload]:
    def uniform(g: Inputs, low: float = 0.1, high: float = 4) -> torch.Tensor:
        return (low + (high - low) * g.rand(g.big(64 * M))).to(dtype)

    def maker(low: float, high: float, arity: int) -> Callable[[Inputs], tuple[Any, ...]]:
        return lambda g: tuple(uniform(g, low, high) for _ in range(arity))

    workloads = [
        Workload(f"{op}.flat", maker(low, high, arity))
        for low, high, arity, ops in (FLOATS if dtype.is_floating_point else INTEGERS)
        for op in ops.split()
    ]
    if not dtype.is_floating_point:
        return workloads
    return [
        *workloads,
        Workload("div.floor", maker(0.1, 4, 2), {"rounding_mode": "floor"}),
        # The inputs are whole numbers, as PyTorch rounds a bfloat16 quotient before it truncates.
        Workload(
            "div.trunc",
            lambda g: (uniform(g, 1, 30).ceil(), uniform(g).ceil()),
            {"rounding_mode": "trunc"},
        ),
        Workload("round.decimals", maker(-4, 4, 1), {"decimals": 1}),
        Workload("mul.number", lambda g: (uniform(g), 0.3)),
        Workload("pow.square", lambda g: (uniform(g), 2)),
        Workload("polygamma.first", lambda g: (1, uniform(g))),
        Workload("polygamma.third", lambda g: (3, uniform(g)[: g.big(4 * M)])),
        Workload("cross.flat", lambda g: (*(uniform(g)[1:].view(-1, 3) for _ in range(2)), 1)),
    ]


FAMILIES = {
    name: family(getattr(torch, name)) for name in ("float32", "bfloat16", "int32", "uint8")
}
