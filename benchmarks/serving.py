"""The calls that race_serving.py times.

Sizes are Llama-3-8B's for a layer, and Qwen3-30B's and DeepSeek-V3's for experts.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import bfloat16 as bf16
from workloads import VOCAB

Call = tuple[str, tuple[Any, ...], dict[str, Any]]


def randn(*shape: int) -> torch.Tensor:
    return torch.randn(shape, dtype=bf16)


def call(op: str, *args: Any, **kwargs: Any) -> Call:
    return op, args, kwargs


def logits(rows: int, is_flat: bool = False) -> torch.Tensor:
    """Zipf's law, so that a top-p of 0.95 keeps from a few tokens to a few thousand; if flat, most."""
    x = torch.randn(rows, VOCAB)
    if not is_flat:
        exponent = 1.3 + 1.2 * ((torch.arange(rows)[:, None] * 0.618034 + 0.4) % 1)
        x = 20 - exponent * (torch.rand(rows, VOCAB).argsort(1) + 1).log() + 0.3 * x
    return x.to(bf16).float()


def everything(rows: int) -> Call:
    allowed = torch.randint(-(2**31), 2**31, (rows, VOCAB // 32), dtype=torch.int32)
    return call(
        "sample_with_logprobs", logits(rows).to(bf16), 5, seed=torch.arange(rows), temperature=torch.rand(rows) + 0.5,
        top_k=torch.randint(1, 100, (rows,)), top_p=0.9, allowed=allowed, history=torch.randint(VOCAB, (rows, 2048)),
        prompt_length=1024, repetition_penalty=1.1, frequency_penalty=0.1,
    )


def caches(slots: int) -> tuple[torch.Tensor, torch.Tensor]:
    return randn(slots // 16, 16, 8, 128), randn(slots // 16, 16, 8, 128)


def attention(sequences: int, queries: int, length: int) -> Call:
    table = torch.randperm(sequences * length // 16).view(sequences, -1).int()
    starts, lengths = torch.arange(sequences + 1).int() * queries, torch.full((sequences,), length).int()
    return call("paged_attention", randn(sequences * queries, 32, 128), *caches(sequences * length), table, starts, lengths)


def routes(tokens: int) -> torch.Tensor:
    return torch.rand(tokens, 128).topk(8).indices.int()


def experts(tokens: int) -> Call:
    offsets = torch.searchsorted(routes(tokens).flatten().sort().values, torch.arange(129).int()).int()
    return call("grouped_linear", randn(8 * tokens, 2048), randn(128, 1536, 2048), offsets)


# Each takes the number that ends the name of a row in results/targets_serving_h100.tsv.
CASES: dict[str, Callable[[int], Call]] = {
    "sample.top_k_top_p": lambda n: call("sample", logits(n), seed=1, top_k=50, top_p=0.9),
    "sample.top_p": lambda n: call("sample", logits(n), seed=1, top_p=0.95),
    "sample.top_p_flat": lambda n: call("sample", logits(n, True), seed=1, top_p=0.95),
    "sample.min_p": lambda n: call("sample", logits(n), seed=1, min_p=0.05),
    "sample.everything": everything,
    "softmax": lambda n: call("softmax", torch.randn(n, VOCAB), -1),
    "rms_norm": lambda n: call("rms_norm", randn(n, 4096), randn(4096)),
    "fused_add_rms_norm": lambda n: call("fused_add_rms_norm", randn(n, 4096), randn(n, 4096), randn(4096)),
    "rotary_embedding": lambda n: call("rotary_embedding", torch.arange(n), randn(n, 4096), randn(n, 1024), randn(8192, 128), 128, True),
    "silu_and_mul": lambda n: call("silu_and_mul", randn(n, 28672)),
    "reshape_and_cache_flash": lambda n: call("reshape_and_cache_flash", randn(n, 8, 128), randn(n, 8, 128), torch.randperm(65536)[:n], *caches(65536)),
    "paged_attention.decode": lambda n: attention(n, 1, 4096),
    "paged_attention.prefill": lambda n: attention(1, n, n),
    "linear": lambda n: call("linear", randn(n, 4096), randn(28672, 4096)),
    "topk_softmax": lambda n: call("topk_softmax", randn(n, 128), 8, True),
    "grouped_topk": lambda n: call("grouped_topk", randn(n, 256), torch.randn(256), 8, 4, 8, True, 2.5, 1),
    "moe_align_block_size": lambda n: call("moe_align_block_size", routes(n), 128, 64),
    "moe_permute": lambda n: call("moe_permute", randn(n, 2048), routes(n), 128),
    "moe_unpermute": lambda n: call("moe_unpermute", randn(8 * n, 2048), torch.randperm(8 * n).view(n, 8).int(), torch.rand(n, 8)),
    "grouped_linear": experts,
}
