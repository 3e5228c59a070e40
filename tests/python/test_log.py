"""What TRIOPS_LOG writes."""

import os
import re
import subprocess
import sys

import pytest

SCRIPT = """
import torch, triops
for length, k in {calls}:
    triops.topk(torch.zeros(64, length, device="{device}"), k)
"""


def log_of(device, value, calls=((8, 2),) * 3):
    command = [sys.executable, "-c", SCRIPT.format(device=device, calls=calls)]
    environment = {**os.environ, "TRIOPS_LOG": value}
    run = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    return [line for line in run.stderr.splitlines() if line.startswith("triops:")]


def test_a_plan_is_logged_once(device):
    plan, *launches = log_of(device, "1")
    assert re.fullmatch(
        r"triops: plan 1: topk\(input = float32\[64, 8\] on \w+:0, k = 2, .*\), "
        r"with \d+ bytes of workspace, by [\w, ]*Topk",
        plan,
    )
    if device == "cpu":
        assert "Network" in plan and not launches
    else:
        (line,) = launches
        assert re.fullmatch(r"triops: plan 1 launched [A-Z][A-Za-z]+", line)


def test_each_method_of_topk_has_a_kernel_of_that_name(device):
    if device == "cpu":
        pytest.skip("only a GPU has kernels")
    # A warp, the bitonic sort, the block's radix sort, the hierarchy, and the radix select.
    calls = [(8, 2), (64, 9), (1024, 1000), (16384, 50), (16384, 3000)]
    launches = [line for line in log_of(device, "1", calls) if " launched " in line]
    assert len(launches) == len(calls)
    assert all("Topk" in line for line in launches), launches


@pytest.mark.parametrize("value", ["", "0"])
def test_nothing_is_logged_unless_asked(value):
    assert not log_of("cpu", value)
