"""A whole layer of experts: against transformers, in a CUDA graph, and sharded over two ranks."""

import importlib
from pathlib import Path

import pytest
import torch
from conftest import require

import triops


def layer(x, router, gate_up, down, k):
    weights, ids = triops.topk_softmax(triops.linear(x, router), k, renormalize=True)
    rows, offsets, inverse = triops.moe_permute(x, ids, len(router))
    hidden = triops.silu_and_mul(triops.grouped_linear(rows, gate_up, offsets))
    return triops.moe_unpermute(triops.grouped_linear(hidden, down, offsets), inverse, weights)


@torch.no_grad()
@pytest.mark.parametrize("tokens", [1, 200])
def test_seven_calls_are_the_layer_of_qwen3(device, tokens):
    require(device, "grouped_linear")
    qwen = pytest.importorskip("transformers.models.qwen3_moe.modeling_qwen3_moe")
    config = qwen.Qwen3MoeConfig(hidden_size=64, moe_intermediate_size=24, norm_topk_prob=True)
    block = qwen.Qwen3MoeSparseMoeBlock(config).to(device)
    torch.manual_seed(0)
    for weight in block.parameters():
        weight.normal_(std=0.1)
    x = torch.randn(tokens, 64, device=device)
    got = layer(x, block.gate.weight, block.experts.gate_up_proj, block.experts.down_proj, 8)
    torch.testing.assert_close(got, block(x[None])[0])


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
@pytest.mark.parametrize("tokens", [1, 64, 2048])
def test_a_cuda_graph_follows_the_routing_and_repeats_its_bits(tokens):
    torch.manual_seed(0)
    shapes = [(tokens, 256), (128, 256), (128, 128, 256), (128, 256, 64)]
    x, *weights = (torch.randn(shape, dtype=torch.bfloat16, device="cuda") for shape in shapes)
    layer(x, *weights, 8)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        y = layer(x, *weights, 8)
    for _ in range(100):
        x.normal_()
        graph.replay()
        assert torch.equal(y, layer(x, *weights, 8))


def test_two_ranks_give_the_bits_of_one(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "examples")
    example = importlib.import_module("shard_experts")
    weights = example.make_weights()
    x = torch.randn(50, example.WIDTH)
    got = torch.cat(example.run([x[:47], x[47:]]))
    assert torch.equal(got, layer(x, *weights, example.TOP_K))
