"""The sampling family from Python. tests/ops/sampling holds it against naive loops."""

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import triops


def requests(device, rows=3, vocabulary=1000):
    generator = torch.Generator().manual_seed(0)
    logits = 3 * torch.randn(rows, vocabulary, generator=generator)
    history = torch.randint(vocabulary, (rows, 50), generator=generator)
    return logits.to(device), history.to(device)


def test_probabilities_are_those_of_a_sampler_that_sorts(device):
    logits, history = requests(device)
    seen = logits.gather(1, history)
    scores = logits.scatter(1, history, torch.where(seen > 0, seen / 1.3, seen * 1.3)) / 0.8
    best, tokens = scores.double().topk(300)
    probs = best.softmax(1)
    probs[probs.cumsum(1) - probs >= 0.9] = 0
    want = torch.zeros_like(logits).scatter(1, tokens, (probs / probs.sum(1, True)).float())
    got = triops.sampling_probs(
        logits, history=history, repetition_penalty=1.3, temperature=0.8, top_k=300, top_p=0.9
    )
    assert_close(got, want, rtol=1e-5, atol=0)


def test_numbers_and_arrays_of_any_library_draw_the_same_tokens(device):
    logits, _ = requests(device)
    seeds, temperatures = [2**64 - 1, 5, 6], [1, 0.0, np.float32(2.5)]
    result = triops.sample_with_logprobs(
        logits,
        2,
        seed=torch.tensor([-1, 5, 6], device=device),
        position=torch.tensor(9, device=device),
        temperature=torch.tensor([1, 0, 2.5], device=device),
    )
    for row, seed, temperature, token in zip(logits.cpu().numpy(), seeds, temperatures, result[0]):
        assert triops.sample(row[None], seed=seed, position=9, temperature=temperature) == int(
            token
        )
    assert_close(result.logprobs, logits.log_softmax(1).gather(1, result.tokens[:, None])[:, 0])
    assert_close((result.top_logprobs, result.top_tokens), tuple(logits.log_softmax(1).topk(2)))


def test_wrong_arguments_are_named():
    logits = torch.zeros(2, 5)
    with pytest.raises(TypeError, match="seed is missing"):
        triops.sample(logits)
    with pytest.raises(TypeError, match="top_k is list; expected an array or a number"):
        triops.sample(logits, seed=0, top_k=[1, 2])
    with pytest.raises(triops.Error, match="temperature is -1"):
        triops.sample(logits, seed=0, temperature=-1)
    with pytest.raises(triops.Error, match="seed is missing"):
        torch.ops.triops.sample(logits.to("meta"))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_one_compilation_serves_all_positions_and_batches(device):
    def step(logits, history, seeds, position):
        return triops.sample_with_logprobs(
            logits, 2, seed=seeds, position=position, history=history, presence_penalty=1, top_p=0.9
        )

    torch.compiler.reset()
    compiled = torch.compile(step, backend="aot_eager", fullgraph=True, dynamic=True)
    for i, rows in enumerate([3, 5, 9]):
        arguments = *requests(device, rows), torch.arange(rows, device=device), 100 + i
        with torch.compiler.set_stance("fail_on_recompile" if i else "default"):
            assert_close(tuple(compiled(*arguments)), tuple(step(*arguments)), rtol=0, atol=0)


def test_logits_that_need_a_gradient_can_be_sampled(device):
    logits, _ = requests(device)
    want = triops.sample(logits, seed=1, top_k=7)
    assert torch.equal(triops.sample(logits.requires_grad_(), seed=1, top_k=7), want)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_the_operators_pass_opcheck(device):
    logits, history = requests(device)
    ops, top_k = torch.ops.triops, torch.tensor([0, 1, 500], device=device)
    filters = {"history": history, "top_k": top_k, "top_p_number": 0.9}
    torch.library.opcheck(ops.sample, (logits,), {"seed_number": 1, **filters})
    torch.library.opcheck(ops.sample_with_logprobs, (logits, 4), {"seed": top_k, **filters})
    torch.library.opcheck(ops.sampling_probs, (logits,), filters)
    arguments = {"top_p_number": 0.9, "seed": 1}
    torch.library.opcheck(ops.top_k_top_p_sampling_from_logits, (logits, top_k), arguments)
