"""Times large matrices on the CPU, beside direct calls of the OpenBLAS that Triops has loaded.

A direct call uses OpenBLAS's own threads. Triops keeps its input intact, so the time of a direct
factorisation includes a copy of the matrix too.
"""

from __future__ import annotations

import ctypes
import functools
import importlib
import re
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import race
import torch
from workloads import Inputs

triops = importlib.import_module("triops")
Call = Callable[[], Any]


def loaded() -> set[str]:
    return set(re.findall(r"/\S*openblas[^/\s]*\.so\S*", Path("/proc/self/maps").read_text()))


@functools.cache
def own_library() -> ctypes.CDLL:
    """The OpenBLAS that Triops loads. NumPy and PyTorch may have loaded copies of their own."""
    others = loaded()
    triops.mm(torch.ones(64, 64), torch.ones(64, 64))
    (path,) = loaded() - others or others
    return ctypes.CDLL(path)


def direct(name: str, *arguments: torch.Tensor | bytes | float) -> Call:
    """A call of a Fortran routine, which takes everything by address."""
    library = own_library()
    routine = getattr(library, f"scipy_{name}_", None) or getattr(library, f"{name}_")

    def address(value: torch.Tensor | bytes | float) -> Any:
        if isinstance(value, bytes):
            return value
        if isinstance(value, torch.Tensor):
            return ctypes.c_void_p(value.data_ptr())
        return ctypes.byref(ctypes.c_int(value) if type(value) is int else ctypes.c_float(value))

    return lambda: routine(*map(address, arguments))


def product(m: int, n: int, k: int) -> tuple[Call, Call]:
    a, b, c = torch.randn(m, k), torch.randn(k, n), torch.empty(m, n)
    gemm = direct("sgemm", b"N", b"N", n, m, k, 1.0, b, n, a, k, 0.0, c, n)
    return lambda: triops.mm(a, b, out=c), gemm


def cholesky(n: int) -> tuple[Call, Call]:
    a, factor = Inputs("cpu").spd(n, n), torch.empty(n, n)
    potrf = direct("spotrf", b"U", n, factor, n, 0)
    return lambda: triops.linalg.cholesky(a, out=factor), lambda: (
        triops.copy(a, a, out=factor),
        potrf(),
    )


def solve(n: int) -> tuple[Call, Call]:
    a, b = torch.randn(n, n).mT, torch.randn(n)
    lu, x, pivots = torch.empty_like(a), torch.empty(n), torch.empty(n, dtype=torch.int32)
    gesv = direct("sgesv", n, 1, lu, n, pivots, x, n, 0)
    return lambda: triops.linalg.solve(a, b, out=x), lambda: (
        triops.copy(a, a, out=lu),
        x.copy_(b),
        gesv(),
    )


def cases() -> Iterator[tuple[str, tuple[Call, Call]]]:
    for m, n, k in ((512, 2048, 2048), (1000, 1000, 1000), (4096, 4096, 4096), (65536, 128, 256)):
        yield f"mm [{m}, {k}] by [{k}, {n}]", product(m, n, k)
    for n in (2048, 4096):
        yield f"cholesky of {n}", cholesky(n)
        yield f"solve of {n}", solve(n)


def median_of_runs(call: Call) -> float:
    """Pauses first, so that the other side's idle threads stop spinning."""
    time.sleep(0.15)
    call()
    return statistics.median(race.time_once(call, "cpu") for _ in range(5))


def main() -> None:
    race.keep_freed_memory()
    print("call\tours_us\tdirect_us\tratio")
    for name, calls in cases():
        rounds = [[median_of_runs(call) for call in calls] for _ in range(2)]
        ours, theirs = map(min, zip(*rounds, strict=True))
        print(f"{name}\t{ours:.0f}\t{theirs:.0f}\t{ours / theirs:.2f}", flush=True)


if __name__ == "__main__":
    main()
