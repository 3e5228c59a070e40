"""Expert parallelism: two processes each hold half of a layer's experts, and their own tokens.

    python shard_experts.py

An all-to-all takes each token's row to the ranks of its experts, and another brings the results
back. This runs on the CPU, with gloo over the loopback interface.
"""

# The linters run before the build has written the operators' stubs.
# mypy: disable-error-code="attr-defined"

import os
import tempfile

import torch
from torch import Tensor, distributed

import triops

RANKS, EXPERTS, TOP_K, WIDTH, INNER = 2, 8, 2, 64, 32


def run_experts(rows: Tensor, offsets: Tensor, gate_up: Tensor, down: Tensor) -> Tensor:
    hidden = triops.silu_and_mul(triops.grouped_linear(rows, gate_up, offsets))
    results: Tensor = triops.grouped_linear(hidden, down, offsets)
    return results


def exchange(rows: Tensor, sent: Tensor, received: Tensor) -> Tensor:
    """`sent` and `received` count the rows for each rank and each of its experts."""
    out = rows.new_empty(int(received.sum()), rows.size(1))
    distributed.all_to_all_single(out, rows, received.sum(1).tolist(), sent.sum(1).tolist())
    return out


def sharded_layer(x: Tensor, router: Tensor, gate_up: Tensor, down: Tensor) -> Tensor:
    """`gate_up` and `down` have only this rank's experts."""
    weights, ids = triops.topk_softmax(triops.linear(x, router), TOP_K, renormalize=True)
    # A rank's experts are consecutive, so rows that are sorted by expert are sorted by rank too.
    rows, offsets, inverse = triops.moe_permute(x, ids, EXPERTS)
    sent = offsets.diff().view(RANKS, -1)
    distributed.all_to_all_single(received := torch.empty_like(sent), sent)
    arrived = exchange(rows, sent, received)

    # They arrive sorted by their sender, and are sorted by expert once more.
    own_ids = torch.arange(len(down)).repeat(RANKS).repeat_interleave(received.flatten())
    own_rows, own_offsets, places = triops.moe_permute(arrived, own_ids[:, None], len(down))
    results = run_experts(own_rows, own_offsets, gate_up, down)[places[:, 0]]

    y: Tensor = triops.moe_unpermute(exchange(results, received, sent), inverse, weights)
    return y


def make_weights() -> tuple[Tensor, Tensor, Tensor]:
    """The router, and both matrices of all experts. Every process gets the same."""
    torch.manual_seed(0)
    router, gate_up = torch.randn(EXPERTS, WIDTH), torch.randn(EXPERTS, 2 * INNER, WIDTH)
    return (
        router / WIDTH**0.5,
        gate_up / WIDTH**0.5,
        torch.randn(EXPERTS, WIDTH, INNER) / INNER**0.5,
    )


def run_rank(rank: int, store: str, tokens: list[Tensor], outputs: list[Tensor]) -> None:
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    distributed.init_process_group("gloo", f"file://{store}", world_size=RANKS, rank=rank)
    router, gate_up, down = make_weights()
    shard = gate_up.chunk(RANKS)[rank], down.chunk(RANKS)[rank]
    outputs[rank].copy_(sharded_layer(tokens[rank], router, *shard))
    distributed.destroy_process_group()


def run(tokens: list[Tensor]) -> list[Tensor]:
    """Starts a process for each rank's tokens, and returns their outputs."""
    outputs = [torch.empty_like(x).share_memory_() for x in tokens]
    with tempfile.TemporaryDirectory() as folder:
        torch.multiprocessing.spawn(run_rank, (f"{folder}/store", tokens, outputs), RANKS)
    return outputs


if __name__ == "__main__":
    for rank, y in enumerate(run([torch.randn(5, WIDTH), torch.randn(3, WIDTH)])):
        print(f"rank {rank} has {len(y)} outputs, of which the first begins {y[0, :4].tolist()}")
