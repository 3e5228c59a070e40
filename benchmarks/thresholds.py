"""Measures from which size `triops.torch` should serve each operator, dispatch included.

    python thresholds.py --device cuda --only 'sort|topk'

It times the same PyTorch call with and without Triops, back to back as in a program, on several
shapes and dtypes. It prints the speed-ups of each at sizes that grow fourfold, and then the rows
for bindings/python/triops/torch/_thresholds.py.
"""

from __future__ import annotations

import argparse
import collections
import re
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial

import torch
from race import keep_freed_memory
from torch import Tensor

import triops.torch
from triops.torch._gains import NARROW, ROWS, VECTOR, WIDE

Call = Callable[[], object]
Case = tuple[str, int, str, Call]  # The operator, the kind of its shape, a label, and the call.

POWERS = {"cpu": range(10, 25, 2), "cuda": range(10, 27, 2)}

# From its threshold on, the cases of one kind of shape must have a mean speed-up of MEAN_GAIN, and
# all but one of them must reach LEVEL.
MEAN_GAIN, LEVEL = 1.05, 0.85
# Passing a call on has a cost, so an operator is taken over only if it has this speed-up on some
# kind of shape at the largest size.
WORTHWHILE_GAIN = 2

# A sampler calls these for each token, and on a GPU they gain only far beyond its sizes.
LEFT_ALONE = {"cpu": (), "cuda": ("argmax", "scatter")}

LINE_OPERATORS = ("sort", "median", "mode", "cumsum", "cumprod", "argmax", "count_nonzero")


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
        for name in LINE_OPERATORS:
            yield name, kind, label, partial(getattr(x, name), dim)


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
        yield "nonzero", kind, label, mask.expand_as(x).contiguous().nonzero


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
        for name, call in {
            "index_select": partial(table.index_select, dim, index),
            "gather": partial(table.gather, dim, spread),
            "index_fill": partial(source.index_fill, dim, index[: count // 4], 0),
            "index_add": partial(table.index_add_, dim, index, source),
            "index_copy": partial(table.index_copy_, dim, index, source),
            "scatter": partial(table.scatter_, dim, spread, source),
            "scatter_add": partial(table.scatter_add_, dim, spread, source),
            "scatter_reduce": partial(table.scatter_reduce_, dim, spread, source, "amax"),
        }.items():
            yield name, kind, label, call


def cases(size: int, device: str) -> Iterator[Case]:
    floats = torch.randn(size, device=device)
    for values in (floats, floats.bfloat16(), (floats * 1000).long()):
        for family in (along_lines, with_masks, with_indices):
            for name, kind, label, call in family(values):
                yield name, kind, f"{label}.{str(values.dtype).removeprefix('torch.')}", call


def seconds(call: Call, device: str) -> float:
    """The best mean of four runs of about half a millisecond, or one time of a slow call."""
    wait = torch.get_device_module(device).synchronize

    def mean(count: int) -> float:
        wait()
        begin = time.perf_counter()
        for _ in range(count):
            call()
        wait()
        return (time.perf_counter() - begin) / count

    mean(1)
    if (once := mean(1)) > 4e-3:
        return once
    return min(mean(min(20, 1 + int(5e-4 / once))) for _ in range(4))


def measure(device: str, only: str) -> dict[tuple[str, int, str], list[float]]:
    """To save time, a case that is slow in PyTorch and gains 2× is not timed at larger sizes."""
    speedups: dict[tuple[str, int, str], list[float]] = collections.defaultdict(list)
    settled = set()
    for power in POWERS[device]:
        for name, kind, label, call in cases(1 << power, device):
            if not re.search(only, name):
                continue
            row = speedups[name, kind, label]
            if (name, label) in settled:
                row.append(row[-1])
                continue
            theirs = seconds(call, device)
            with triops.torch.enabled(only=[name.rstrip("_")]):
                row.append(theirs / seconds(call, device))
            if theirs > 2e-3 and row[-1] > 2:
                settled.add((name, label))
    return speedups


def threshold(rows: list[list[float]], powers: range) -> int | None:
    """The power of two from which `rows` gain. A gain at the smallest size holds below it too."""
    found = None
    for power, speedups in reversed(list(zip([0, *powers[1:]], zip(*rows)))):
        if statistics.geometric_mean(speedups) < MEAN_GAIN or sorted(speedups)[1] < LEVEL:
            break
        found = power
    return found


def thresholds(kinds: list[list[list[float]]], powers: range) -> tuple[int | None, ...]:
    best = max(statistics.geometric_mean(row[-1] for row in rows) for rows in kinds if rows)
    return tuple(threshold(rows, powers) if best >= WORTHWHILE_GAIN else None for rows in kinds)


def cost_of_passing_on(device: str) -> float:
    call = partial(torch.ones(8, 8, device=device).cumsum, 1)
    theirs = min(seconds(call, device) for _ in range(50))
    with triops.torch.enabled():
        return min(seconds(call, device) for _ in range(50)) - theirs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--only", default="", help="a regular expression over the operators")
    options = parser.parse_args()
    keep_freed_memory()
    powers = POWERS[options.device]
    by_kind: dict[str, list[list[list[float]]]] = collections.defaultdict(lambda: [[], [], [], []])
    print("operator\tcase", *(f"2^{power}" for power in powers), sep="\t")
    for (name, kind, label), row in sorted(measure(options.device, options.only).items()):
        by_kind[name][kind].append(row)
        print(name, label, *(f"{speedup:.2f}" for speedup in row), sep="\t")
    for name, kinds in by_kind.items():
        if name not in LEFT_ALONE[options.device]:
            print(f'"{name}": {thresholds(kinds, powers)},')
    print(f"# Passing a call on adds {cost_of_passing_on(options.device) * 1e6:.1f} µs.")


if __name__ == "__main__":
    main()
