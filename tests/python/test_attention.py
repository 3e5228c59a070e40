"""A decoder layer's attention, against PyTorch's on dense tensors."""

import pytest
import torch
import torch.nn.functional as F
from conftest import require
from torch.testing import assert_close

import triops

HEADS, KEY_HEADS, SIZE, PAGE = 6, 2, 64, 16


def rotated(x, table):
    cos, sin = table[:, None].chunk(2, -1)
    first, second = x.chunk(2, -1)
    return torch.cat([first * cos - second * sin, second * cos + first * sin], -1)


@pytest.mark.parametrize(
    ("dtype", "tolerance"), [(torch.float32, 3e-6), (torch.float16, 4e-3), (torch.bfloat16, 3e-2)]
)
def test_a_prompt_in_chunks_and_then_single_tokens(device, dtype, tolerance):
    require(device, "paged_attention")
    torch.manual_seed(0)
    length = 1100
    with torch.device(device):
        qkv = torch.randn(length, HEADS + 2 * KEY_HEADS, SIZE, dtype=dtype)
        angles = torch.arange(length)[:, None] * 1e4 ** -torch.linspace(0, 1, SIZE // 2)
        table = torch.cat([angles.cos(), angles.sin()], 1)
        q, k, v = qkv.double().split([HEADS, KEY_HEADS, KEY_HEADS], 1)
        dense = (x.transpose(0, 1) for x in (rotated(q, table), rotated(k, table), v))
        want = F.scaled_dot_product_attention(*dense, is_causal=True, enable_gqa=True)

        pages = torch.randperm(80)
        caches = torch.full((2, 80, PAGE, KEY_HEADS, SIZE), torch.nan, dtype=dtype)
        got = []
        for positions in torch.arange(length).split([700, 390, 8, 1, 1]):
            q, k, v = qkv[positions].split([HEADS, KEY_HEADS, KEY_HEADS], 1)
            triops.rotary_embedding(positions, q, k, table, SIZE, True)
            slots = pages[positions // PAGE] * PAGE + positions % PAGE
            triops.reshape_and_cache_flash(k, v, slots, *caches)
            starts = torch.tensor([0, len(positions)])
            got.append(triops.paged_attention(q, *caches, pages[None], starts, positions[-1:] + 1))
    assert_close(torch.cat(got).double(), want.transpose(0, 1), rtol=0, atol=tolerance)


def test_they_are_well_formed_operators_of_pytorch(device):
    require(device, "paged_attention")
    with torch.device(device):
        q, k, table = torch.randn(3, 4, 8), torch.randn(3, 2, 8), torch.randn(5, 8)
        caches = torch.randn(2, 4, 2, 8), torch.randn(2, 4, 2, 8)
        places = torch.tensor([4, 0, 2])
        sequence = torch.tensor([[1, 0]]), torch.tensor([0, 3]), torch.tensor([6])
    ops = torch.ops.triops
    torch.library.opcheck(ops.rotary_embedding, (places, q, k, table, 8, True))
    torch.library.opcheck(ops.rotary_embedding, (places, q, None, table, 8, False))
    torch.library.opcheck(ops.reshape_and_cache_flash, (k, k + 1, places, *caches))
    torch.library.opcheck(ops.paged_attention, (q, *caches, *sequence), {"window": 2})
