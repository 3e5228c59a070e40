import jax.numpy as jnp
import numpy as np
import pytest
import torch

import triops

TURN = [[0.0, -2.0], [2.0, 0.0]]


@pytest.mark.parametrize("make", [np.array, jnp.array, torch.tensor])
def test_eig_is_complex_in_every_library(make):
    a = make(TURN)
    values, vectors = result = triops.linalg.eig(a)
    assert result.eigenvalues is values and isinstance(vectors, type(a))
    a, values, vectors = map(np.asarray, (a, values, vectors))
    assert values.dtype == vectors.dtype == np.result_type(a.dtype, np.complex64)
    np.testing.assert_allclose(sorted(values.imag), [-2, 2], rtol=1e-6)
    np.testing.assert_allclose(a @ vectors, vectors * values, atol=1e-6)


def test_eig_writes_complex_outs():
    a = np.array(TURN)
    out = np.zeros(4, complex)[::2], np.zeros((2, 2), complex).T
    assert triops.linalg.eig(a, out=out).eigenvectors is out[1]
    np.testing.assert_allclose(a @ out[1], out[1] * out[0], atol=1e-14)
    assert np.abs(out[0]) == pytest.approx([2, 2])
    with pytest.raises(triops.Error, match="out has dtype float64; expected a complex one"):
        triops.linalg.eig(a, out=(np.zeros(2), out[1]))


def test_eig_resizes_empty_outs(device):
    out = tuple(torch.empty(0, dtype=torch.complex64, device=device) for _ in range(2))
    triops.linalg.eig(torch.tensor(TURN, device=device), out=out)
    assert out[0].abs().tolist() == pytest.approx([2, 2]) and out[1].shape == (2, 2)


def test_a_singular_matrix_raises_with_its_place(device):
    a = torch.eye(40, device=device).repeat(3, 1, 1)
    a[2, 7, 7] = 0
    with pytest.raises(triops.LinAlgError, match="matrix 2 of the batch is singular: pivot 8"):
        triops.linalg.inv(a)


def test_a_long_batch_takes_several_calls_of_a_library(device):
    a = torch.randn(40000, 6, 2, dtype=torch.float64, device=device)
    x = torch.randn(40000, 2, 1, dtype=torch.float64, device=device)
    torch.testing.assert_close(triops.linalg.lstsq(a, a @ x).solution, x)
