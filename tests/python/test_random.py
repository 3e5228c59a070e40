"""The random operators from Python. tests/ops/random checks their values and their statistics."""

import numpy as np
import pytest
import torch

import triops

WEIGHTS = torch.tensor([[0.0, 1, 2, 3], [4, 0, 5, 6]])
CALLS = [
    ("rand", ((2, 3),)),
    ("randn", (5,)),
    ("randint", (10, (2, 3))),
    ("randint", (-5, 5, (7,))),
    ("randperm", (9,)),
    ("multinomial", (WEIGHTS, 2)),
    ("multinomial", (WEIGHTS, 9, True)),
]
for_calls = pytest.mark.parametrize(("name", "args"), CALLS)


def placed(args, device):
    """The arguments and the keywords that put a result on `device`."""
    if torch.is_tensor(args[0]):
        return (args[0].to(device), *args[1:]), {}
    return args, {"device": torch.device(device)}


@for_calls
def test_a_result_is_like_pytorchs_and_depends_only_on_seed_and_offset(name, args, device):
    function, (on_cpu, cpu) = getattr(triops, name), placed(args, "cpu")
    args, where = placed(args, device)
    want, before = getattr(torch, name)(*args, **where), torch.get_rng_state()
    got = function(*args, seed=2**64 - 1, offset=4, **where)
    assert (got.shape, got.dtype, got.device) == (want.shape, want.dtype, want.device)
    assert torch.equal(torch.get_rng_state(), before)
    assert got.tolist() == function(*on_cpu, seed=-1, offset=4, **cpu).tolist()
    assert got.tolist() != function(*args, seed=-1, offset=5, **where).tolist()
    assert torch.equal(function(*args, state=torch.tensor([-1, 4], device=device)), got)
    out = torch.zeros(*got.shape, 2, dtype=got.dtype, device=device)[..., 0]
    assert function(*args, seed=-1, offset=4, out=out) is out and torch.equal(out, got)


@for_calls
def test_a_compiled_call_gives_the_same(name, args, device):
    torch.compiler.reset()
    args, where = placed(args, device)
    operator, function = getattr(torch.ops.triops, name), getattr(triops, name)

    def draw(state):
        return function(*args, seed=3, **where), function(*args, state=state)

    state = torch.tensor([3, 0], device=device)
    got = torch.compile(draw, backend="aot_eager", fullgraph=True)(state)
    assert all(torch.equal(result, draw(state)[0]) for result in got)
    if name == "multinomial":
        torch.library.opcheck(operator.default, args, {"seed": 3})


def test_a_seed_is_required():
    with pytest.raises(TypeError, match="seed is missing"):
        triops.rand(3)


def test_numpy_gets_the_same_numbers():
    got = triops.randn((2, 3), seed=1, dtype=np.float64, like=np.zeros(1))
    want = triops.randn((2, 3), seed=1, dtype=torch.float64)
    assert isinstance(got, np.ndarray) and got.tolist() == want.tolist()
