"""What PyTorch's OpInfo samples leave out of the ragged operators."""

import pytest
import torch
from conftest import require

import triops


@pytest.mark.parametrize("mode", [0, 1, 2])
@pytest.mark.parametrize("padding_idx", [-1, 3])
def test_the_gradient_of_embedding_bag_takes_pytorchs_records(device, mode, padding_idx):
    require(device, "embedding_bag_dense_backward")
    torch.manual_seed(0)
    weight = torch.randn(20, 12, dtype=torch.float64, device=device, requires_grad=True)
    indices = torch.randint(20, (3000,), device=device)
    offsets = torch.tensor([0, 0, 1, 7, 2500, 3000, 3000], device=device)
    scales = torch.randn(3000, dtype=torch.float64, device=device) if mode == 0 else None
    out, *records = torch.ops.aten._embedding_bag(
        weight, indices, offsets, False, mode, False, scales, True, padding_idx
    )
    grad = torch.randn_like(out)
    got = triops.embedding_bag_dense_backward(
        grad, indices, *records, 20, False, mode, scales, padding_idx
    )
    torch.testing.assert_close(got, torch.autograd.grad(out, weight, grad)[0])


def test_repeat_interleave_of_counts_alone_gives_positions(device):
    require(device, "repeat_interleave")
    repeats = torch.tensor([2, 0, 3], dtype=torch.int32, device=device)
    for options in ({}, {"output_size": 5}):
        got = triops.repeat_interleave(repeats, **options)
        torch.testing.assert_close(got, torch.repeat_interleave(repeats))


def test_a_long_segment_is_summed_accurately_and_repeatably(device):
    require(device, "segment_reduce")
    torch.manual_seed(0)
    data = torch.rand(3_000_000, device=device)
    offsets = torch.tensor([0, 5, 3_000_000], device=device)
    first, second = (triops.segment_reduce(data, "sum", offsets=offsets) for _ in range(2))
    assert torch.equal(first, second)
    assert first[1].item() == pytest.approx(data[5:].double().sum().item(), rel=1e-6)
