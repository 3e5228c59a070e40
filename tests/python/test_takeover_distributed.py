"""A step of DistributedDataParallel over two gloo ranks on loopback, with and without Triops."""

import contextlib
import datetime
import os
import subprocess
import sys

import torch
from torch import distributed, nn

import triops.torch


class Router(nn.Module):
    """Mixes the two best of eight rows for each input."""

    def __init__(self):
        super().__init__()
        self.score = nn.Linear(16, 8)
        self.rows = nn.Parameter(torch.randn(8, 16))

    def forward(self, x):
        gate, chosen = self.score(x).softmax(1).topk(2)
        mixed = self.rows.index_select(0, chosen.flatten()) * gate.view(-1, 1)
        return torch.zeros_like(x).index_add(0, torch.arange(len(x)).repeat_interleave(2), mixed)


def step(rank, context):
    torch.manual_seed(0)
    model = nn.parallel.DistributedDataParallel(Router())
    torch.manual_seed(1 + rank)
    with context:
        model(torch.randn(256, 16)).square().mean().backward()
        torch.optim.SGD(model.parameters(), lr=0.1).step()
    return torch.cat([parameter.detach().flatten() for parameter in model.parameters()])


def run_rank(rank, store):
    timeout = datetime.timedelta(minutes=5)
    distributed.init_process_group("gloo", f"file://{store}", timeout, world_size=2, rank=rank)
    want = step(rank, contextlib.nullcontext())
    for only in (None, triops.torch.OPERATORS):
        got = step(rank, triops.torch.enabled(only=only))
        assert triops.torch.stats()["topk"].served == 1
        torch.testing.assert_close(got, want)
        distributed.all_gather(both := [torch.empty_like(got) for _ in range(2)], got)
        assert torch.equal(*both)
    distributed.destroy_process_group()


def test_two_ranks_take_the_same_step_as_without_triops(tmp_path):
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    commands = [[sys.executable, __file__, rank, tmp_path / "store"] for rank in "01"]
    ranks = [subprocess.Popen(command, env=environment) for command in commands]
    assert [rank.wait() for rank in ranks] == [0, 0]


if __name__ == "__main__":
    run_rank(int(sys.argv[1]), sys.argv[2])
