"""Measures at which sizes `triops.torch` should serve each operator, dispatch included.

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
import timeit
from functools import partial

import torch
from race import keep_freed_memory
from threshold_cases import Call, cases

import triops.torch
from triops.torch._gains import DECIDE_TIES, LARGEST_POWER, NARROW, SUM_BY_INDEX

POWERS = {"cpu": range(10, 25, 2), "cuda": range(10, 27, 2)}

# At a size that is served, the cases of one kind of shape must on average be no slower than passing
# the call on, which costs PASSING_SECONDS. All but one of them must reach LEVEL.
LEVEL, PASSING_SECONDS = 0.85, 0.15e-6
# An operator is taken over only if it has this speed-up on some kind of shape at some size, and if
# its smallest calls on a vector and on rows do not lose.
WORTHWHILE_GAIN = 1.5

# One kernel serves them all, here and in PyTorch.
ALIKE = {"lt": ("eq", "ge", "gt", "le", "lt", "ne")}


def seconds(call: Call, device: str) -> float:
    """The best mean of four runs of about half a millisecond, or the better of two times of a slow call."""
    wait = torch.get_device_module(device).synchronize

    def mean(count: int) -> float:
        wait()
        begin = time.perf_counter()
        for _ in range(count):
            call()
        wait()
        return (time.perf_counter() - begin) / count

    if (once := min(mean(1), mean(1))) > 4e-3:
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
            theirs = seconds(call, device) + PASSING_SECONDS
            with triops.torch.enabled(only=[name.rstrip("_")]):
                row.append(theirs / seconds(call, device))
            if theirs > 2e-3 and row[-1] > 2:
                settled.add((name, label))
    return speedups


def passed_on(rows: list[list[float]], powers: range) -> tuple[int, int] | None:
    """The least range of powers of two that has every size at which `rows` do not gain."""
    losing = [
        power
        for power, speedups in zip(powers, zip(*rows))
        if statistics.geometric_mean(speedups) < 1 or max(sorted(speedups)[:2]) < LEVEL
    ]
    if not rows or (losing[:1], losing[-1:]) == ([powers[0]], [powers[-1]]):
        return None
    if not losing:
        return 0, 0
    # Between two measured sizes, a call is served only if both gain.
    first = 0 if losing[0] == powers[0] else losing[0] - powers.step + 1
    return first, LARGEST_POWER if losing[-1] == powers[-1] else losing[-1] + powers.step


def is_worthwhile(kinds: list[list[list[float]]]) -> bool:
    means = (statistics.geometric_mean(at_size) for rows in kinds for at_size in zip(*rows))
    small = (statistics.geometric_mean(row[0] for row in rows) for rows in kinds[:NARROW] if rows)
    return max(means) >= WORTHWHILE_GAIN and min(small) >= 1


def print_table(speedups: dict[tuple[str, int, str], list[float]], powers: range) -> None:
    by_kind: dict[str, list[list[list[float]]]] = collections.defaultdict(lambda: [[], [], [], []])
    for (name, kind, _), row in speedups.items():
        for each in ALIKE.get(name, (name,)):
            by_kind[each][kind].append(row)
    for name, kinds in sorted(by_kind.items()):
        base = name.rstrip("_")
        if base in SUM_BY_INDEX or (base not in DECIDE_TIES and is_worthwhile(by_kind[base])):
            print(f'"{name}": {tuple(passed_on(rows, powers) for rows in kinds)},')


def cost_of_passing_on(device: str) -> float:
    """Of `gather` with an index for each element of its slices, which is never served."""
    x = torch.ones(2, 2, device=device)
    call = partial(x.gather, 0, x.long())
    wait = torch.get_device_module(device).synchronize
    differences = []
    for _ in range(100):
        theirs = min(timeit.repeat(call, wait, number=100, repeat=5))
        with triops.torch.enabled():
            differences.append(min(timeit.repeat(call, wait, number=100, repeat=5)) - theirs)
    return statistics.median(differences) / 100


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--only", default="", help="a regular expression over the operators")
    options = parser.parse_args()
    keep_freed_memory()
    powers = POWERS[options.device]
    speedups = measure(options.device, options.only)
    print("operator\tcase", *(f"2^{power}" for power in powers), sep="\t")
    for (name, _, label), row in sorted(speedups.items()):
        print(name, label, *(f"{speedup:.2f}" for speedup in row), sep="\t")
    print_table(speedups, powers)
    print(f"# Passing a call on adds {cost_of_passing_on(options.device) * 1e6:.2f} µs.")


if __name__ == "__main__":
    main()
