"""How the kernel of `triops.torch` is compiled at its first use."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import triops
from triops.torch import _build

PROGRAM = """
import torch, triops.torch
with triops.torch.enabled():
    assert torch.zeros(64).topk(2).indices.tolist() == [0, 1]
"""


@pytest.fixture
def start(tmp_path):
    """Starts the program on a copy of the package that was installed without PyTorch."""
    package = tmp_path / "site" / "triops"
    shutil.copytree(
        Path(triops.__file__).parent, package, ignore=shutil.ignore_patterns("*-torch*.so")
    )

    def start(**variables):
        variables = {
            "PYTHONPATH": package.parent,
            "TRIOPS_CACHE_DIR": tmp_path / "cache",
        } | variables
        environment = os.environ | {name: str(value) for name, value in variables.items()}
        command = [sys.executable, "-c", PROGRAM]
        return subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True)

    return start


def finish(process):
    errors = process.communicate()[1]
    return process.returncode, errors


def test_of_several_ranks_one_compiles_and_says_so(start, tmp_path):
    results = [finish(rank) for rank in [start(), start(), start()]]
    assert [status for status, _ in results] == [0, 0, 0], results
    assert sum("compiling its kernel" in errors for _, errors in results) == 1
    assert [path.name for path in (tmp_path / "cache").glob("*.so")] == [_build.file_name()]
    assert finish(start(CXX="no-such-compiler"))[0] == 0


@pytest.mark.parametrize(
    "variables, advice",
    [
        ({"CXX": "no-such-compiler"}, "Install g++"),
        ({"CXX": "false"}, "Install g++"),
        ({"TRIOPS_CACHE_DIR": "/dev/null/cache"}, "TRIOPS_CACHE_DIR"),
    ],
)
def test_a_failure_names_its_cure(start, tmp_path, variables, advice):
    status, errors = finish(start(**variables))
    assert status != 0 and advice in errors.splitlines()[-1]
    assert {path.suffix for path in tmp_path.glob("cache/*")} <= {".lock"}
