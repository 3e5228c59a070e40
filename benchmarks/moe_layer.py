"""Times a whole mixture-of-experts layer beside that of transformers' Qwen3-MoE.

    python moe_layer.py --device cuda
    python moe_layer.py --device cpu --dtype float32

The sizes are Qwen3-30B-A3B's. Both sides read the same weights. transformers runs once with its
loop over the experts, and once with its grouped products. Times are taken as in race.py, and the
speedup is that of plain calls over the faster rival. On a GPU the host cannot launch a few tokens'
kernels as fast as they run, so Triops is also timed in a graph. `repeats` counts its runs that gave
the bits of the first. The script fails if those vary, or if the sides disagree.
"""

from __future__ import annotations

import argparse
import functools
import importlib
import sys
from collections.abc import Callable
from typing import Any

import torch
from race import describe, microseconds
from transformers import Qwen3MoeConfig
from transformers.models.qwen3_moe.modeling_qwen3_moe import Qwen3MoeSparseMoeBlock

triops = importlib.import_module("triops")

EXPERTS, TOP_K, WIDTH, INNER = 128, 8, 2048, 768
TOKENS = {"cuda": [1, 64, 8192], "cpu": [8, 512]}
# The median over the tokens of the relative error. A tie in the logits may route a few differently.
TOLERANCES = {"float32": 1e-4, "float16": 3e-3, "bfloat16": 2e-2}


def make_block(device: str, dtype: torch.dtype) -> Any:
    config = Qwen3MoeConfig(
        hidden_size=WIDTH,
        moe_intermediate_size=INNER,
        num_experts=EXPERTS,
        num_experts_per_tok=TOP_K,
        norm_topk_prob=True,
    )
    with torch.device("meta"):
        block = Qwen3MoeSparseMoeBlock(config).to(dtype)
    for weight in block.to_empty(device=device).parameters():
        weight.uniform_(-1, 1).div_(weight.size(-1) ** 0.5)
    return block


def triops_layer(block: Any, x: torch.Tensor) -> Any:
    weights, ids = triops.topk_softmax(triops.linear(x, block.gate.weight), TOP_K, True)
    rows, offsets, inverse = triops.moe_permute(x, ids, EXPERTS)
    hidden = triops.silu_and_mul(triops.grouped_linear(rows, block.experts.gate_up_proj, offsets))
    results = triops.grouped_linear(hidden, block.experts.down_proj, offsets)
    return triops.moe_unpermute(results, inverse, weights)


def transformers_layer(block: Any, x: torch.Tensor, implementation: str) -> Any:
    block.experts.config._experts_implementation = implementation
    return block(x[None])[0]


def time_in_graph(call: Callable[[], Any]) -> float:
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        call()
    return microseconds([graph.replay], "cuda")[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", choices=TOKENS, default="cuda")
    parser.add_argument("--dtype", choices=TOLERANCES, default="bfloat16")
    parser.add_argument("--tokens", type=int, nargs="+")
    parser.add_argument("--runs", type=int, default=100, help="how many must repeat their bits")
    options = parser.parse_args()
    dtype = getattr(torch, options.dtype)
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    block = make_block(options.device, dtype)

    print(f"# {describe(options.device)}")
    print("tokens\ttriops_us\tloop_us\tgrouped_us\tin_graph_us\tspeedup\terror\trepeats")
    has_failed = False
    for tokens in options.tokens or TOKENS[options.device]:
        x = torch.randn(tokens, WIDTH, dtype=dtype, device=options.device)
        ours = functools.partial(triops_layer, block, x)
        rivals = [
            functools.partial(transformers_layer, block, x, way) for way in ("eager", "grouped_mm")
        ]
        got, want = ours(), rivals[0]().float()
        error = ((got - want).norm(dim=1) / want.norm(dim=1)).median().item()
        repeats = sum(torch.equal(ours(), got) for _ in range(options.runs))
        own_time, *times = microseconds([ours, *rivals], options.device)
        cells = [f"{time:.0f}" for time in (own_time, *times)]
        cells.append(f"{time_in_graph(ours):.0f}" if x.is_cuda else "-")
        print(tokens, *cells, f"{min(times) / own_time:.2f}", f"{error:.1e}", repeats, sep="\t")
        has_failed |= repeats < options.runs or not error < TOLERANCES[options.dtype]
    sys.exit(has_failed)


if __name__ == "__main__":
    main()
