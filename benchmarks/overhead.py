"""Prints the host time of small calls from Python, in microseconds, beside PyTorch's.

    python overhead.py --device cuda

Each figure is the best mean of many short runs. A GPU is waited for between runs, not within them.
"""

import argparse
import functools
import timeit
from collections.abc import Callable
from typing import Any

import torch

import triops

RUNS, CALLS = 100, 200


def microseconds(call: Callable[[], object], wait: Callable[[], object]) -> float:
    return min(timeit.repeat(call, wait, repeat=RUNS, number=CALLS)) / CALLS * 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    device = parser.parse_args().device
    wait = torch.cuda.synchronize if device == "cuda" else lambda: None
    x = torch.randn(8, 8, device=device)
    mask, index = x > 0, torch.tensor([1, 5], device=device)
    calls: list[tuple[str, tuple[Any, ...], dict[str, Any]]] = [
        ("lt", (x, 0.5), {}),
        ("lt", (x, x), {"out": torch.empty_like(mask)}),
        ("where", (mask, x, x), {}),
        ("masked_fill", (x, mask, 0.0), {}),
        ("masked_scatter", (x, mask, x), {}),
        ("masked_select", (x, mask), {}),
        ("nonzero", (mask,), {}),
        ("count_nonzero", (x,), {}),
        ("index_fill", (x, 1, index, 0.0), {}),
        ("index_select", (x, 0, index), {}),
        ("gather", (x, 0, index.expand(2, 2)), {}),
        ("take", (x, index), {}),
        ("sort", (x,), {}),
        ("topk", (x, 2), {}),
        ("cumsum", (x, 1), {}),
        ("cumsum", (x.clone().requires_grad_(), 1), {}),
    ]
    print("call\ttriops_us\ttorch_us")
    for name, args, kwargs in calls:
        ours, theirs = (
            functools.partial(getattr(m, name), *args, **kwargs) for m in (triops, torch)
        )
        form = ", out=" if kwargs else ", autograd" if args[0].requires_grad else ""
        print(f"{name}{form}\t{microseconds(ours, wait):.2f}\t{microseconds(theirs, wait):.2f}")


if __name__ == "__main__":
    main()
