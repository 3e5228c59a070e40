"""Times the lines of idioms.py without and with `triops.torch.enable()`.

    python race_idioms.py --device cuda --only 'subscripts|unique' --out times.tsv

A time is what the program feels: the median wall time from the call until the device is idle, after
the cache has been flushed. The sides take turns. A result that differs is reported as WRONG.
"""

from __future__ import annotations

import argparse
import contextlib
import functools
import re
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from idioms import FAMILIES, Idiom
from race import close, flusher, keep_freed_memory, tensors
from workloads import Inputs

import triops.torch


def wall_times(call: Callable[[], Any], device: str) -> list[float]:
    wait = torch.get_device_module(device).synchronize
    call()
    times: list[float] = []
    deadline = time.perf_counter() + 0.1
    while not times or (len(times) < 15 and time.perf_counter() < deadline):
        flusher(device).sum()
        wait()
        begin = time.perf_counter()
        call()
        wait()
        times.append((time.perf_counter() - begin) * 1e6)
    return times


def agrees(idiom: Idiom, args: tuple[Any, ...]) -> bool:
    fresh = [arg.clone() if isinstance(arg, torch.Tensor) else arg for arg in args]
    want = list(tensors(idiom.run(*args)))
    with triops.torch.enabled():
        got = list(tensors(idiom.run(*fresh)))
    if [(t.shape, t.dtype) for t in got] != [(t.shape, t.dtype) for t in want]:
        return False
    return idiom.check == "shape" or all(map(close, got, want))


def race(idiom: Idiom, args: tuple[Any, ...], device: str) -> tuple[float, float]:
    """PyTorch's time alone, and with Triops."""
    times: list[list[float]] = [[], []]
    for side in (0, 1) * 3:
        with triops.torch.enabled() if side else contextlib.nullcontext():
            times[side] += wall_times(functools.partial(idiom.run, *args), device)
    return statistics.median(times[0]), statistics.median(times[1])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--only", default="", help="a regular expression over family/name")
    parser.add_argument("--out", type=Path, help="also write the rows to this file")
    options = parser.parse_args()
    keep_freed_memory()
    is_gpu = options.device == "cuda"
    where = torch.cuda.get_device_name() if is_gpu else f"CPU, {torch.get_num_threads()} threads"
    rows: list[str] = []

    def report(row: str) -> None:
        rows.append(row)
        print(row, flush=True)

    report(f"# {where}; PyTorch {torch.__version__}")
    report("family\tidiom\tserved\ttorch_us\tours_us\tspeedup")
    speedups: dict[str, list[float]] = {}
    for family, idioms in FAMILIES.items():
        for idiom in idioms:
            if not re.search(options.only, f"{family}/{idiom.name}"):
                continue
            torch.manual_seed(0)
            args = idiom.make(Inputs(options.device))
            if not agrees(idiom, args):
                report(f"{family}\t{idiom.name}\t-\t-\t-\tWRONG")
                continue
            served = ",".join(name for name, calls in triops.torch.stats().items() if calls.served)
            theirs, ours = race(idiom, args, options.device)
            speedups.setdefault(family, []).append(theirs / ours)
            times = f"{theirs:.1f}\t{ours:.1f}\t{theirs / ours:.2f}"
            report(f"{family}\t{idiom.name}\t{served or '-'}\t{times}")
    if speedups:
        speedups["all"] = [speedup for family in speedups.values() for speedup in family]
    for family, values in speedups.items():
        mean = statistics.geometric_mean(values)
        report(f"# {family}: geomean {mean:.2f}, worst {min(values):.2f}, {len(values)} timed")
    if options.out:
        options.out.write_text("\n".join(rows) + "\n")
    return int(any(row.endswith("WRONG") for row in rows))


if __name__ == "__main__":
    sys.exit(main())
