"""Tells how time and memory grow when a call has ten times the elements.

    python growth.py --device cuda

Each operator of points.py runs on three shapes that grow: more rows or matrices, one longer row,
and longer columns. Memory counts the results and the workspace, and is measured only on a GPU.
"""

from __future__ import annotations

import argparse
import functools
import itertools
import math
from collections.abc import Callable, Sequence

import race
import torch
from points import ENGINES, Point, T
from workloads import Inputs

import triops

SHAPES: dict[str, Callable[[int], tuple[list[int], int]]] = {
    "rows": lambda count: ([count // 1000, 1000], 1),
    "line": lambda count: ([1, count], 1),
    "columns": lambda count: ([count // 100, 100], 0),
}
# The smaller size is beyond most caches already. More would exhaust a small host.
COUNTS = {"cuda": 16_000_000, "cpu": 8_000_000}


class PlainPoint(Point):
    """A point without random choices: it has the shape `kind`, and the first of all else."""

    kind = ""

    def pick(self, name: str, choices: Sequence[T]) -> T:
        return choices[0]

    def shape(self) -> list[int]:
        shape, self.dim = SHAPES[self.kind](self.count)
        return shape


def cost(inputs: Inputs, engine: str, op: str, kind: str, count: int) -> tuple[float, float]:
    point = PlainPoint(inputs, count, op)
    point.kind = kind
    call = functools.partial(race.lookup(triops, op), *ENGINES[engine][op](point), **point.options)
    (time,) = race.microseconds([call], inputs.device)
    if inputs.device == "cpu":
        return time, math.nan
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    call()
    return time, torch.cuda.max_memory_allocated() - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", choices=list(COUNTS), default="cpu")
    device = parser.parse_args().device
    race.keep_freed_memory()
    inputs = Inputs(device)
    print("operator\tshape\ttime_ratio\tmemory_ratio")
    for engine, operators in ENGINES.items():
        for op, kind in itertools.product(operators, SHAPES):
            small, large = (cost(inputs, engine, op, kind, n * COUNTS[device]) for n in (1, 10))
            print(op, kind, *(f"{b / a:.1f}" for a, b in zip(small, large)), sep="\t", flush=True)


if __name__ == "__main__":
    main()
