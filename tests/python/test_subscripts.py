"""Subscripts and the gradient of an embedding, for which OpInfo has no entry of their name."""

import random

import pytest
import torch
from conftest import require
from torch.testing._internal.common_methods_invocations import op_db

import triops


def key_of(indices):
    return tuple(slice(None) if index is None else index for index in indices)


@pytest.mark.usefixtures("quick_samples")
def test_the_advanced_samples_of_getitem(device):
    require(device, "index")
    info = next(info for info in op_db if info.name == "__getitem__")
    compared = 0
    for sample in info.sample_inputs(device, torch.float32):
        key = sample.args[0] if isinstance(sample.args[0], tuple | list) else sample.args[:1]
        is_whole = [isinstance(entry, slice) and entry == slice(None) for entry in key]
        others = [entry for entry, whole in zip(key, is_whole, strict=True) if not whole]
        if not others or not all(isinstance(entry, list | torch.Tensor) for entry in others):
            continue
        indices = [
            None if whole else torch.as_tensor(entry, device=device)
            for entry, whole in zip(key, is_whole, strict=True)
        ]
        assert torch.equal(triops.index(sample.input, indices), sample.input[key_of(indices)])
        compared += 1
    assert compared >= 3


@pytest.mark.parametrize("seed", range(4))
def test_random_subscripts_match_pytorch(device, seed):
    require(device, "index")
    draw = random.Random(seed)
    torch.manual_seed(seed)
    for _ in range(50):
        shape = [draw.randint(2, 5) for _ in range(draw.randint(1, 5))]
        x = torch.randint(9, shape[::-1], device=device).float().permute(*range(len(shape))[::-1])
        mask_dim = draw.choice([None, draw.randrange(len(shape))])
        block = [2, 3]
        if mask_dim is not None:
            mask = torch.rand(shape[mask_dim], device=device) < 0.6
            mask[:2] = True
            block[1] = int(mask.sum())
        indices = [
            torch.randint(-size, size, draw.choice([block, block[1:], [2, 1]]), device=device)
            for size in shape
        ]
        kept = draw.randrange(len(shape)) if mask_dim is None else mask_dim
        indices = [i if d == kept or draw.random() < 0.5 else None for d, i in enumerate(indices)]
        if mask_dim is not None:
            indices[mask_dim] = mask
        want = x[key_of(indices)]
        assert torch.equal(triops.index(x, indices), want)
        values = torch.randint_like(want, 9)
        sums = torch.ops.aten.index_put(x, indices, values, True)
        assert torch.equal(triops.index_put(x, indices, values, accumulate=True), sums)


@pytest.mark.parametrize("padding_idx", [None, 2])
@pytest.mark.parametrize("scales", [False, True])
def test_the_gradient_of_an_embedding(device, padding_idx, scales):
    require(device, "embedding_dense_backward")
    weight = torch.randn(11, 24, device=device, requires_grad=True)
    ids = torch.randint(9, (5, 30), device=device)
    rows = torch.nn.functional.embedding(ids, weight, padding_idx, scale_grad_by_freq=scales)
    upstream = torch.randn_like(rows)
    (want,) = torch.autograd.grad(rows, weight, upstream)
    got = triops.embedding_dense_backward(upstream, ids, 11, padding_idx or -1, scales)
    torch.testing.assert_close(got, want)


@pytest.mark.parametrize(
    "options", [{}, {"scale_grad_by_freq": True}, {"padding_idx": 0, "scale_grad_by_freq": True}]
)
def test_the_gradient_of_an_embedding_has_the_true_derivatives(device, options):
    require(device, "embedding_dense_backward")
    upstream = torch.randn(4, 3, dtype=torch.float64, device=device, requires_grad=True)
    ids = torch.tensor([2, 0, 2, 1], device=device)

    def gradient(x):
        return triops.embedding_dense_backward(x, ids, 4, **options)

    assert torch.autograd.gradcheck(gradient, upstream, check_batched_grad=True)
    assert torch.autograd.gradgradcheck(lambda x: gradient(x).square(), upstream)
    plain = gradient(upstream.detach())
    assert gradient(upstream).equal(plain)
    torch.testing.assert_close(torch.vmap(gradient)(upstream[None])[0], plain)


STORES = {
    "scatter": ((3, 5), lambda x, i, v: triops.scatter(x, 1, i.expand(3, 5), v)),
    "index_copy": ((3, 5), lambda x, i, v: triops.index_copy(x, -1, i, v)),
    "put": ((5,), lambda x, i, v: triops.put(x, i - 2, v)),
    "index_put": ((3, 5), lambda x, i, v: triops.index_put(x, [None, i], v)),
    "index_put.broadcast": ((), lambda x, i, v: triops.index_put(x, [i, i], v)),
    "index_put.mask": ((3,), lambda x, i, v: triops.index_put(x, [i[:, None], x[0] < 3], v)),
}


@pytest.mark.parametrize("name", STORES)
def test_a_write_that_is_overwritten_has_no_gradient(device, name):
    shape, store = STORES[name]
    x = torch.arange(12.0, dtype=torch.float64, device=device).view(3, 4) + 0.5
    values = torch.randn(shape, dtype=torch.float64, device=device)
    index = torch.tensor([2, 0, 2, 1, 0], device=device)

    def call(x, values):
        return store(x, index, values)

    def total(values):
        return torch.vmap(call, in_dims=(None, 0))(x, values[None]).sum()

    inputs = x.clone().requires_grad_(), values.clone().requires_grad_()
    assert torch.autograd.gradcheck(call, inputs, check_forward_ad=True)
    (want,) = torch.autograd.grad(call(*inputs).sum(), inputs[1])
    assert torch.func.grad(total)(values).equal(want)
    compiled = torch.compile(call, backend="aot_eager", fullgraph=name != "index_put.mask")
    assert torch.autograd.grad(compiled(*inputs).sum(), inputs[1])[0].equal(want)
