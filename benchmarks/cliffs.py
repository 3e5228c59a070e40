"""Looks for performance cliffs: random shapes, layouts and data on which Triops is slow.

    python cliffs.py --device cuda --only 'reduce|topk' --out points.tsv

A point is one random call, with a given operator and number of elements. The script times each
point beside PyTorch. It prints the worst ones against PyTorch, and against the floor: the time in
which a copy moves as many bytes. To time one point again, give its name to `--only`.
"""

from __future__ import annotations

import argparse
import functools
import math
import re
import statistics
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import race
import torch
from points import ENGINES, Point
from workloads import Inputs

import triops

COUNTS = {"4Ki": 1 << 12, "1Mi": 1 << 20, "64Mi": 1 << 26}
# PyTorch refuses more elements than this.
MAX_COUNTS = {"quantile": 1 << 24, "nanquantile": 1 << 24}
# Under this ratio to PyTorch, a point is a cliff.
LIMITS = {"cuda": 0.9, "cpu": 0.8}
MAX_ROUNDS = 3
MAX_CALLS = {"cuda": 5, "cpu": 25}
BUDGET_US = {"cuda": 3000, "cpu": 20000}


@dataclass
class Result:
    name: str
    call: str
    floor: float
    theirs: float
    ours: float

    @property
    def speedup(self) -> float:
        return self.theirs / self.ours

    def __str__(self) -> str:
        times = f"{self.floor:.1f}\t{self.theirs:.1f}\t{self.ours:.1f}"
        return f"{self.name}\t{times}\t{self.speedup:.2f}\t{self.call}"


def time_on_cpu(call: Callable[[], Any]) -> float:
    """Leaves the caches warm: after a flush, a small call would mostly be fetching its code."""
    start = time.perf_counter()
    call()
    return (time.perf_counter() - start) * 1e6


def microseconds(call: Callable[[], Any], device: str) -> float:
    """After one warm-up call, the median of as many calls as fit the budget, and at least one."""
    once = time_on_cpu if device == "cpu" else functools.partial(race.time_once, device=device)
    once(call)
    samples = [once(call)]
    while len(samples) < MAX_CALLS[device] and sum(samples) < BUDGET_US[device]:
        samples.append(once(call))
    return statistics.median(samples)


def measure(name: str, op: str, point: Point, args: tuple[Any, ...], rate: float) -> Result:
    theirs, ours = (
        functools.partial(race.lookup(module, op), *args, **point.options)
        for module in (torch, triops)
    )
    floor = (race.stored_bytes(args) + race.stored_bytes(ours())) / rate
    triops.synchronize()
    result = Result(name, " ".join(point.words), floor, math.inf, math.inf)
    device = point.inputs.device
    # A slow point is timed again, and both sides keep their best, so that noise makes no cliff.
    for _ in range(MAX_ROUNDS):
        result.theirs = min(result.theirs, microseconds(theirs, device))
        result.ours = min(result.ours, microseconds(ours, device))
        if result.speedup >= LIMITS[device]:
            break
    return result


def sweep(options: argparse.Namespace) -> Iterator[Result]:
    inputs = Inputs(options.device)
    rate = race.copy_rate(inputs)
    for label in options.counts:
        for engine, operators in ENGINES.items():
            for op, make in operators.items():
                count = min(COUNTS[label], MAX_COUNTS.get(op, COUNTS[label]))
                for number in range(options.points):
                    name = f"{engine}/{op}/{label}/{number}"
                    if not re.search(options.only, name):
                        continue
                    torch.manual_seed(number)
                    point = Point(inputs, count, f"{options.seed}/{name}")
                    yield measure(name, op, point, make(point), rate)


def report(results: list[Result], limit: float, shown: int) -> None:
    print("# engine and count: points, geometric mean and worst against PyTorch, cliffs")
    groups: dict[str, list[float]] = {}
    for result in results:
        engine, _, label, _ = result.name.split("/")
        groups.setdefault(f"{engine} {label}", []).append(result.speedup)
    for group, ratios in groups.items():
        mean, cliffs = statistics.geometric_mean(ratios), sum(r < limit for r in ratios)
        print(f"{group}\t{len(ratios)}\t{mean:.2f}\t{min(ratios):.2f}\t{cliffs}")
    print(
        "# the worst against PyTorch", *sorted(results, key=lambda r: r.speedup)[:shown], sep="\n"
    )
    # Under 20 µs, a time is mostly that of the launch, and the floor says little.
    large = [r for r in results if r.floor > 20]
    worst = sorted(large, key=lambda r: r.floor / r.ours)[:shown]
    print("# the worst against the floor", *worst, sep="\n")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", choices=list(LIMITS), default="cpu")
    parser.add_argument("--counts", nargs="+", choices=list(COUNTS), default=list(COUNTS))
    parser.add_argument("--points", type=int, default=20, help="for each operator and count")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="a regular expression over engine/op/count/n")
    parser.add_argument("--shown", type=int, default=20, help="how many of the worst to print")
    parser.add_argument("--out", default="/dev/null", help="write every point to this file")
    options = parser.parse_args()
    race.keep_freed_memory()
    warnings.filterwarnings("ignore", "var")  # PyTorch warns of the variance of one element.

    header = "point\tfloor_us\ttorch_us\tours_us\tspeedup\tcall"
    results = []
    with open(options.out, "w") as file:
        print(header, file=file)
        for result in sweep(options):
            results.append(result)
            print(result, file=file, flush=True)
    print(f"# {header}")
    report(results, LIMITS[options.device], options.shown)
    return 0


if __name__ == "__main__":
    sys.exit(main())
