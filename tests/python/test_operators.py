"""Arguments, and the operators and forms that OpInfo has no inputs for."""

import inspect
import itertools
import pickle

import numpy as np
import pytest
import torch
from conftest import require
from torch.testing import assert_close

import triops

X = np.arange(6).reshape(2, 3)
INDEX = np.array([1])


def test_parameters_go_by_position_or_name():
    not_interned = "INDEX".lower()
    got = triops.index_fill(X, value=9, **{not_interned: INDEX}, dim=0)
    assert got.tolist() == [[0, 1, 2], [9, 9, 9]]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: triops.take(X), "take: index is missing"),
        (lambda: triops.take(X, INDEX, X), "take: got 3 arguments by position; expected at most 2"),
        (lambda: triops.take(X, INDEX, input=X), "take: input is given twice"),
        (lambda: triops.take(X, INDEX, axis=0), "take: there is no parameter axis"),
        (lambda: triops.take(X, [1]), "take: index is list; expected a PyTorch, NumPy"),
        (lambda: triops.take(None, INDEX), "take: input is NoneType"),
        (lambda: triops.index_select(X, 0.0, INDEX), "dim is float; expected an integer"),
        (lambda: triops.index_select(X, True, INDEX), "dim is bool; expected an integer"),
        (lambda: triops.count_nonzero(X, [0, "1"]), "dim is list with an item of str; expected an"),
        (lambda: triops.index(X, [None, 1]), "indices is list with an item of int; expected a"),
        (lambda: triops.nonzero(X, as_tuple=1), "as_tuple is int; expected a bool"),
        (lambda: triops.fill(X, 1j), "value is complex; expected an array or a number"),
        (lambda: triops.where(X, X), r"(?s)other is missing.*where\(condition, \*.*at most 1"),
    ],
)
def test_a_wrong_argument_is_a_type_error_that_names_it(call, message):
    with pytest.raises(TypeError, match=message):
        call()


def test_numbers_arrive_exactly():
    for value, dtype in [
        (2**53 + 1, "int64"),
        (-(2**63), "int64"),
        (2**64 - 1, "uint64"),
        (0.1, "float64"),
    ]:
        for number in (value, np.dtype(dtype).type(value), np.array(value, dtype)):
            assert triops.fill(np.empty(1, dtype), number).item() == value
    assert triops.lt(np.ones(1, "uint8"), 256).item()
    with pytest.raises(triops.Error, match="value is 18446744073709551616; expected"):
        triops.fill(X, 2**64)
    with pytest.raises(triops.Error, match="dim is 9223372036854775808; expected"):
        triops.count_nonzero(X, 2**63)
    with pytest.raises(triops.Error, match="float16"):
        triops.fill(np.empty(1, "float16"), -1e9)


def test_an_integer_may_be_of_any_library():
    for dim in (np.int8(1), np.array(1), torch.tensor(1), [np.int64(-1)]):
        assert triops.count_nonzero(X, dim).tolist() == [2, 3]


def test_where_promotes_numbers_as_pytorch_does(device):
    condition = torch.tensor([True, False], device=device)
    dtypes = (torch.bool, torch.uint8, torch.int64, torch.float16, torch.float64)
    tensors = [
        torch.ones(shape, dtype=dtype, device=device) for dtype in dtypes for shape in ((), (2,))
    ]
    for a, b in itertools.product([True, 3, 0.1], [False, 2, 0.7, *tensors]):
        assert_close(triops.where(condition, a, b), torch.where(condition, a, b), rtol=0, atol=0)
        assert_close(triops.where(condition, b, a), torch.where(condition, b, a), rtol=0, atol=0)


def test_copy_broadcasts_and_converts(device):
    x = torch.zeros(2, 3, dtype=torch.int16, device=device)
    src = torch.tensor([1.5, -2.5, 3], device=device)
    assert_close(triops.copy(x, src), x.clone().copy_(src))
    assert not x.any()
    assert triops.copy(x, src, out=x).tolist() == x.tolist() == [[1, -2, 3]] * 2


def test_fill_slice_with_index(device):
    x = torch.zeros(2, 3, dtype=torch.int32, device=device)
    assert triops.fill_slice_with_index(x, 0).tolist() == [[0, 0, 0], [1, 1, 1]]
    assert triops.fill_slice_with_index(x.T, 0, out=x.T).T.tolist() == [[0, 1, 2]] * 2


def test_sort_key_value(device):
    require(device, "sort_key_value")
    keys = torch.tensor([2.0, 1, 2, 3], device=device)
    values = torch.arange(4, dtype=torch.int8, device=device)
    got = triops.sort_key_value(keys, values, descending=True)
    assert (got.keys.tolist(), got.values.tolist()) == ([3, 2, 2, 1], [3, 0, 2, 1])
    triops.sort_key_value(keys, values, out=(keys, values))
    assert (keys.tolist(), values.tolist()) == ([1, 2, 2, 3], [1, 0, 2, 3])


def test_several_results_have_names_in_every_library():
    require("cpu", "topk")
    assert type(triops.topk(torch.tensor(X), 1)) is torch.return_types.topk
    got = pickle.loads(pickle.dumps(triops.topk(X, 1)))
    values, indices = got
    assert got.values is values and got.indices is indices
    assert (values.tolist(), indices.tolist()) == ([[2], [5]], [[2], [2]])
    with pytest.raises(triops.Error, match="topk: out has 1 arrays; expected 2"):
        triops.topk(X, 1, out=[values])


def test_a_dtype_may_be_of_any_library():
    require("cpu", "cumsum")
    for dtype in (torch.float64, np.float64, np.dtype("float64"), "float64", float):
        assert triops.cumsum(X, 0, dtype=dtype).dtype == np.float64
    with pytest.raises(TypeError, match="cumsum: dtype is torch.complex64; expected"):
        triops.cumsum(X, 0, dtype=torch.complex64)


def test_an_out_that_overlaps_otherwise_is_refused():
    x = np.zeros(4)
    with pytest.raises(triops.Error, match="out overlaps input"):
        triops.masked_fill(x[1:], x[1:] > 0, 1, out=x[:3])


def test_an_operator_is_a_plain_function():
    assert (
        str(inspect.signature(triops.gather))
        == "(input, dim, index, *, sparse_grad=False, out=None)"
    )
    assert "One element along `dim`" in triops.gather.__doc__
    assert pickle.loads(pickle.dumps(triops.gather)) is triops.gather


def test_it_takes_numpys_names_as_pytorch_does():
    x = torch.tensor([[3, 1], [2, 4]])
    assert triops.cumsum(x, axis=1).tolist() == [[3, 4], [2, 6]]
    assert triops.kthvalue(x, 1, axis=0, keepdims=True).values.tolist() == [[2, 1]]
    with pytest.raises(TypeError, match="dim is given twice"):
        triops.cumsum(x, dim=0, axis=1)


def test_results_that_depend_on_flags_are_left_out_of_the_tuple_and_of_out():
    x = np.array([4, 4, 7, 4])
    assert triops.unique_consecutive(x).tolist() == [4, 7, 4]
    out = (np.zeros(3, int), np.zeros(3, int))
    values, counts = triops.unique_consecutive(x, return_counts=True, out=out)
    assert values is out[0] and counts is out[1]
    assert (values.tolist(), counts.tolist()) == ([4, 7, 4], [2, 1, 1])
    with pytest.raises(triops.Error, match="out has 2 arrays; expected 3"):
        triops.unique_consecutive(x, True, True, out=out)
