"""`triops.torch` on what programs write: subscripts, embeddings and quantiles, with gradients."""

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from triops.torch import OPERATORS, Calls, enabled, stats


def bags(mode, **options):
    def forward(table, ids):
        offsets = torch.tensor([0, 0, 1, 7, 2500, len(ids)], device=ids.device)
        weights = table[ids, 0].sin() if options.get("padding_idx") and mode == "sum" else None
        return F.embedding_bag(
            ids, table, offsets, mode=mode, per_sample_weights=weights, **options
        )

    return forward


def assigned(table, ids):
    copy = table.clone()
    copy[ids.unique()[::2]] = 0
    copy[table > 1] = table[table > 1] * 2
    return copy


# The forward pass, and the operators that it and the backward pass must end in.
BAG = "embedding_bag embedding_bag_dense_backward"
PROGRAMS = {
    "rows": (lambda table, ids: table[ids], "index index_put"),
    "elements": (lambda table, ids: table[ids, ids % 12], "index index_put"),
    "columns": (lambda table, ids: table[:, ids % 12], "index index_put"),
    "mask": (lambda table, ids: table[table > 0], "index index_put"),
    "assigned": (assigned, "index index_put unique"),
    "embedding": (lambda table, ids: F.embedding(ids, table, 3), "embedding_dense_backward"),
    "repeated": (lambda table, ids: table.repeat_interleave(ids[:20], 0), "repeat_interleave"),
}
for mode in ("sum", "mean", "max"):
    PROGRAMS[f"bag.{mode}"] = bags(mode), BAG
    PROGRAMS[f"bag.{mode}.padded"] = bags(mode, padding_idx=3), BAG
    PROGRAMS[f"bag.{mode}.last"] = bags(mode, include_last_offset=True), BAG.split()[1]
PROGRAMS["bag.sparse"] = bags("mean", sparse=True), "embedding_bag"


def step(forward, dtype, device):
    torch.manual_seed(0)
    table = torch.randn(20, 12, device=device).to(dtype).requires_grad_()
    out = forward(table, torch.randint(20, (3000,), device=device))
    upstream = torch.randn(out.shape, device=device).to(dtype)
    return out, torch.autograd.grad(out, table, upstream)[0].to_dense()


@pytest.mark.parametrize("name", PROGRAMS)
def test_both_passes_are_served_and_repeat_their_bits(name, device):
    forward, served = PROGRAMS[name]
    want = step(forward, torch.float64, device)
    with enabled(only=OPERATORS):
        first, second = (step(forward, torch.float32, device) for _ in range(2))
    assert all(stats()[op].served for op in served.split())
    assert_close(first, want, check_dtype=False, rtol=1e-4, atol=1e-4)
    if name != "bag.sparse":  # PyTorch sums that gradient.
        assert_close(first, second, rtol=0, atol=0)


@pytest.mark.parametrize("name", [name for name in PROGRAMS if name.startswith("bag")])
@pytest.mark.parametrize("served", BAG.split())
def test_either_pass_of_a_bag_may_be_pytorchs(name, served, device):
    want = step(PROGRAMS[name][0], torch.float32, device)
    with enabled(only=[served]):
        assert_close(step(PROGRAMS[name][0], torch.float32, device), want, rtol=1e-4, atol=1e-3)


def test_a_mask_with_one_true_element_is_broadcast_along_another_index(device):
    x = torch.zeros(2, 3, device=device)
    mask, columns = torch.tensor([False, True], device=device), torch.tensor([0, 2], device=device)
    with enabled(only=["index", "index_put"]):
        x[mask, columns] = 1 + columns.float()
        assert x[mask, columns].tolist() == [1, 3]
    assert x.tolist() == [[0, 0, 0], [1, 0, 3]]


def test_a_quantile_keeps_its_gradient_and_its_limit(device):
    x = torch.tensor([1.0, 4.0, 2.0], device=device, requires_grad=True)
    with enabled(only=["quantile"]):
        assert torch.autograd.grad(x.quantile(0.75), x)[0].tolist() == [0, 0.5, 0.5]
        assert not stats()
        with torch.no_grad():
            assert x.quantile(0.75).item() == 3
        with torch.inference_mode():
            assert x.quantile(0.75).item() == 3
        with pytest.raises(RuntimeError, match="too large"):
            torch.zeros(1, device=device).expand(2**24 + 1).quantile(0.5)
    assert stats() == {"quantile": Calls(2, 1)}


def test_a_bad_subscript_is_raised_by_the_next_read(device):
    x, index = torch.ones(3, device=device), torch.tensor([-3, 3], device=device)
    with enabled(only=["index", "index_put"]):
        with pytest.raises(IndexError, match="3 is out of"):
            x[index].tolist()
        with pytest.raises(IndexError, match="3 is out of"):
            x.index_put(index[None].unbind(), x[:2], accumulate=True).tolist()
