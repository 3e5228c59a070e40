"""When the bad data that a GPU has met is raised."""

import subprocess
import sys

import pytest
import torch
from conftest import require

import triops
import triops.torch

BAD_INDEX = "gather: index 9 is out of range for size 4"


@pytest.fixture
def gpu():
    require("cuda")


def bad_gather():
    return triops.gather(torch.arange(1.0, 5).cuda(), 0, torch.tensor([9, 1]).cuda())


def test_a_bad_index_reads_nan_and_the_next_call_raises_once(gpu):
    result = bad_gather()
    assert result[0].isnan() and result[1] == 2
    with pytest.raises(IndexError, match=BAD_INDEX) as raised:
        triops.neg(result)
    assert raised.value.is_deferred
    assert triops.neg(result)[1] == -2


def test_a_copy_to_the_host_raises(gpu):
    with pytest.raises(IndexError, match=BAD_INDEX):
        triops.copy(torch.empty(2), bad_gather())


def test_a_call_that_triops_has_taken_over_raises(gpu):
    result = bad_gather()
    torch.cuda.synchronize()
    with triops.torch.enabled(only=["cumsum"]), pytest.raises(IndexError, match=BAD_INDEX):
        result.cumsum(0)


SOLVERS = {
    "inv": lambda a, **options: triops.linalg.inv(a * 0, **options),
    "solve": lambda a, **options: triops.linalg.solve(a * 0, a, **options),
    "cholesky": lambda a, **options: triops.linalg.cholesky(-a, **options),
    "cholesky_inverse": lambda a, **options: triops.cholesky_inverse(a * 0, **options),
    "lstsq": lambda a, **options: triops.linalg.lstsq(a * 0, a, driver="gels", **options),
    "eigh": lambda a, **options: triops.linalg.eigh(a / 0, **options),
    "svd": lambda a, **options: triops.linalg.svd(a / 0, **options),
}


@pytest.mark.parametrize("order", [3, 40])
@pytest.mark.parametrize("name", SOLVERS)
def test_a_solver_raises_from_its_own_call(device, name, order):
    with pytest.raises(triops.LinAlgError, match=name):
        SOLVERS[name](torch.eye(order, device=device))
    triops.synchronize()


@pytest.mark.parametrize("name", SOLVERS)
def test_without_check_errors_a_solver_leaves_it_for_later(gpu, name):
    SOLVERS[name](torch.eye(3).cuda(), check_errors=False)
    with pytest.raises(triops.LinAlgError, match=name):
        triops.synchronize()


def test_a_captured_solver_does_not_wait(gpu):
    a = torch.eye(3).cuda()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        triops.linalg.inv(a)
    a.zero_()
    graph.replay()
    with pytest.raises(triops.LinAlgError, match="singular"):
        triops.synchronize()


@pytest.mark.parametrize(
    ("module", "index", "status"), [("triops", 9, 1), ("torch", 9, 1), ("triops", 3, 0)]
)
def test_what_nobody_collected_fails_the_program(gpu, module, index, status):
    program = (
        "import torch, triops.torch; triops.torch.enable(only=['gather']);"
        f"{module}.gather(torch.ones(4).cuda(), 0, torch.tensor([{index}]).cuda())"
    )
    done = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, timeout=300, check=False
    )
    assert (done.returncode, done.stderr.count(BAD_INDEX)) == (status, status), done.stderr
