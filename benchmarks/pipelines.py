"""Runs the programs of programs.py with and without `triops.torch.enable()`, and compares them.

    python pipelines.py --device cuda
    python pipelines.py --only generation --pretrained    # downloads distilgpt2

Each time is a median of wall times. `served` and `passed` count the calls of one run. `repeats`
counts the runs whose outputs had the same bits as that side's first run. The script fails if the
two sides disagree, or if the bits of `experts` vary with Triops.
"""

from __future__ import annotations

import argparse
import re
import statistics
import sys
import time
from dataclasses import dataclass, field

import torch
from programs import PROGRAMS, Setting, Step
from race import describe

import triops.torch

# The largest relative error allowed. PyTorch rounds a sum of bfloat16 after each term.
TOLERANCES = {torch.int64: 0.0, torch.float32: 1e-4, torch.bfloat16: 2e-2}
# Each side runs this long before the other takes over, so that a short step can warm up.
TURN_SECONDS = 0.1


@dataclass
class Side:
    """The runs of one program on one set of kernels."""

    outputs: list[torch.Tensor]
    seconds: list[float] = field(default_factory=list)
    repeats: int = 0
    last_turn: int = 0  # The number of runs in the last turn.

    def take_turn(self, step: Step, device: str, runs: int) -> None:
        """A turn ends after `TURN_SECONDS`, or after half of `runs`."""
        wait = torch.get_device_module(device).synchronize
        end = time.perf_counter() + TURN_SECONDS
        self.last_turn = 0
        while self.last_turn < runs / 2 and time.perf_counter() < end:
            self.last_turn += 1
            wait()
            begin = time.perf_counter()
            outputs = step()
            wait()
            self.seconds.append(time.perf_counter() - begin)
            self.repeats += all(map(torch.equal, outputs, self.outputs))

    @property
    def milliseconds(self) -> float:
        return statistics.median(self.seconds) * 1e3


def race(step: Step, device: str, runs: int) -> tuple[Side, Side]:
    """The sides take turns, so that a drift of the machine's speed affects both."""
    theirs = Side(step())
    with triops.torch.enabled():
        ours = Side(step())
    while len(ours.seconds) < runs:
        theirs.take_turn(step, device, runs)
        with triops.torch.enabled():
            ours.take_turn(step, device, runs)
    return theirs, ours


def error(ours: Side, theirs: Side) -> float:
    """The largest relative error of an output."""
    pairs = zip(ours.outputs, theirs.outputs, strict=True)
    return float(torch.stack([(a - b).double().norm() / b.double().norm() for a, b in pairs]).max())


def agree(ours: Side, theirs: Side) -> bool:
    return error(ours, theirs) <= max(TOLERANCES[output.dtype] for output in theirs.outputs)


def report(name: str, theirs: Side, ours: Side) -> bool:
    """Prints a row, and tells whether the outputs are right."""
    runs, last_turn, calls = len(ours.seconds), ours.last_turn, triops.torch.stats().values()
    is_right = agree(ours, theirs) and (name != "experts" or ours.repeats == runs)
    print(
        name,
        f"{theirs.milliseconds:.2f}\t{ours.milliseconds:.2f}",
        f"{theirs.milliseconds / ours.milliseconds:.2f}",
        f"{error(ours, theirs):.1g}",
        f"{theirs.repeats}/{len(theirs.seconds)}\t{ours.repeats}/{runs}",
        f"{sum(c.served for c in calls) // last_turn}\t{sum(c.passed for c in calls) // last_turn}",
        *([] if is_right else ["WRONG"]),
        sep="\t",
        flush=True,
    )
    return is_right


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--only", default="", help="a regular expression over the programs' names")
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--small", action="store_true", help="the sizes of the tests")
    parser.add_argument("--pretrained", action="store_true", help="generate with distilgpt2")
    options = parser.parse_args()
    setting = Setting(options.device, options.small, options.pretrained)
    print(f"# {describe(options.device)}")
    print("program\ttorch_ms\tours_ms\tspeedup\terror\ttorch_repeats\tours_repeats\tserved\tpassed")
    failures = 0
    for name, make in PROGRAMS.items():
        if re.search(options.only, name):
            torch.manual_seed(0)
            failures += not report(name, *race(make(setting), options.device, options.runs))
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
