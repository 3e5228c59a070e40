"""The operators for mixtures of experts, against what engines write in PyTorch."""

import inspect

import pytest
import torch
from conftest import require

import triops

SIGNATURES = {
    "topk_softmax": "gating_output k renormalize=False",
    "topk_sigmoid": "gating_output k renormalize=False",
    "grouped_topk": "scores bias num_expert_group topk_group topk renormalize "
    "routed_scaling_factor=1 scoring_func=0",
    "moe_align_block_size": "topk_ids num_experts block_size expert_map=None",
    "moe_permute": "input topk_ids num_experts",
    "moe_unpermute": "rows inverse weights",
    "moe_sum": "input",
}

# From a matrix [6, 8] and ids [6, 2] below 4.
CALLS = {
    "topk_softmax": lambda x, ids: (x, 2, True),
    "topk_sigmoid": lambda x, ids: (x.T, 3),
    "grouped_topk": lambda x, ids: (x, x[0], 4, 2, 3, True, 2.5, 1),
    "moe_align_block_size": lambda x, ids: (ids, 4, 2, ids[:4, 0]),
    "moe_permute": lambda x, ids: (x, ids, 4),
    "moe_unpermute": lambda x, ids: (x, ids, x[:, :2]),
    "moe_sum": lambda x, ids: (x.view(3, 2, 8),),
}


@pytest.fixture(autouse=True)
def _setup(device):
    require(device, "moe_permute")
    torch.manual_seed(0)


@pytest.mark.parametrize("name", SIGNATURES)
def test_the_signatures_are_those_that_engines_use(name):
    parameters = inspect.signature(getattr(triops, name)).parameters.values()
    assert " ".join(map(str, parameters)) == f"{SIGNATURES[name]} out=None"


@pytest.mark.parametrize("name", CALLS)
def test_opcheck_passes(device, name):
    x, ids = torch.randn(6, 8, device=device), torch.randint(-1, 4, (6, 2), device=device)
    torch.library.opcheck(getattr(torch.ops.triops, name), CALLS[name](x, ids))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("renormalize", [False, True])
def test_topk_softmax_is_a_softmax_and_a_stable_sort(device, dtype, renormalize):
    logits = torch.randn(300, 128, device=device).to(dtype)
    weights, ids = triops.topk_softmax(logits, 8, renormalize)
    want_ids = logits.argsort(descending=True, stable=True)[:, :8]
    want = logits.double().softmax(1).gather(1, want_ids)
    assert torch.equal(ids, want_ids.int())
    torch.testing.assert_close(weights, (want / want.sum(1, True) if renormalize else want).float())


def test_grouped_topk_is_deepseeks_router(device):
    logits, bias = torch.randn(50, 256, device=device), torch.randn(256, device=device)
    weights, ids = triops.grouped_topk(logits, bias, 8, 4, 8, True, 2.5, 1)
    scores = logits.double().sigmoid()
    ranks = (scores + bias).view(50, 8, 32)
    dropped = ranks.topk(2).values.sum(2).topk(4, largest=False).indices
    ranks[torch.arange(50, device=device)[:, None], dropped] = -torch.inf
    want_ids = ranks.flatten(1).topk(8).indices
    want = scores.gather(1, want_ids)
    assert torch.equal(ids, want_ids.int())
    torch.testing.assert_close(weights, (2.5 * want / want.sum(1, True)).float())


@pytest.mark.parametrize("tokens", [1, 40_000])
def test_moe_permute_is_a_stable_sort(device, tokens):
    x = torch.randn(tokens, 16, device=device)
    ids = torch.randint(128, (tokens, 8), device=device)
    rows, offsets, inverse = triops.moe_permute(x, ids, 128)
    experts, order = ids.flatten().sort(stable=True)
    assert torch.equal(rows, x[order // 8])
    assert torch.equal(offsets.long(), torch.searchsorted(experts, torch.arange(129).to(device)))
    assert torch.equal(inverse.flatten().long(), order.argsort())


def test_a_compiled_function_routes_any_number_of_tokens(device):
    def round_trip(x):
        weights, ids = triops.topk_softmax(x, 2, True)
        rows, _, inverse = triops.moe_permute(x, ids, 8)
        return triops.moe_unpermute(rows, inverse, weights)

    compiled = torch.compile(round_trip, backend="aot_eager", fullgraph=True, dynamic=True)
    for tokens in range(2, 14):
        x = torch.randn(tokens, 8, device=device)
        torch.testing.assert_close(compiled(x), x)
