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
from race import close, describe, flusher, keep_freed_memory, tensors
from report import Report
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
    columns = ["family", "idiom", "served", "torch_us", "ours_us", "speedup"]
    report = Report(describe(options.device), columns)
    for family, idioms in FAMILIES.items():
        for idiom in idioms:
            if not re.search(options.only, f"{family}/{idiom.name}"):
                continue
            torch.manual_seed(0)
            args = idiom.make(Inputs(options.device))
            if not agrees(idiom, args):
                report.fail([family, idiom.name, "-", "-"], "WRONG")
                continue
            served = ",".join(name for name, calls in triops.torch.stats().items() if calls.served)
            theirs, ours = race(idiom, args, options.device)
            report.add([family, idiom.name, served or "-", theirs, ours], theirs / ours)
    return report.finish(options.out)


if __name__ == "__main__":
    sys.exit(main())
