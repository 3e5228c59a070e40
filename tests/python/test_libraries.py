"""What holds for the arrays of every library."""

import gc
import weakref

import numpy as np
import pytest
from conftest import require

import triops
from triops import _libraries


class Library:
    """`make` turns a NumPy array into one of the library, and `host` back."""

    def __init__(self, name, device):
        self.name, self.device = name, device
        self.module = pytest.importorskip(name)
        require(device)

    def make(self, array):
        if self.name == "torch":
            if array.dtype.name == "bfloat16":
                return self.make(array.view("int16")).view(self.module.bfloat16)
            return self.module.tensor(array, device=self.device)
        if self.name == "jax":
            return self.module.device_put(array, self.module.devices(self.device)[0])
        return self.module.array(array)

    def host(self, array):
        if self.name == "torch":
            return (
                array.cpu().float().numpy() if "bfloat" in str(array.dtype) else array.cpu().numpy()
            )
        return array.get() if self.name == "cupy" else np.asarray(array)


MUTABLE = ["numpy-cpu", "torch-cpu", "torch-cuda", "cupy-cuda"]


@pytest.fixture(params=[*MUTABLE, "jax-cpu", "jax-cuda"])
def lib(request):
    library = Library(*request.param.split("-"))
    if library.name != "jax":
        yield library
        return
    with library.module.enable_x64(True):
        yield library


@pytest.fixture(params=MUTABLE)
def mutable(request):
    return Library(*request.param.split("-"))


GRID = np.arange(12.0).reshape(3, 4)


@pytest.mark.parametrize("dtype", _libraries.DTYPES)
def test_results_are_arrays_of_the_same_kind(lib, dtype):
    native = pytest.importorskip("ml_dtypes").bfloat16 if dtype == "bfloat16" else dtype
    data = GRID.astype(native)
    x = lib.make(data)
    got = triops.index_select(x, 1, lib.make(np.array([3, 0])))
    assert (type(got), got.dtype, got.device) == (type(x), x.dtype, x.device)
    np.testing.assert_array_equal(lib.host(got).astype(float), data[:, [3, 0]].astype(float))


@pytest.mark.parametrize("shape", [(), (0,), (2, 0, 3)])
def test_empty_and_zero_dimensional_arrays(lib, shape):
    got = lib.host(triops.lt(lib.make(np.zeros(shape)), 1))
    np.testing.assert_array_equal(got, np.ones(shape, bool), strict=True)


@pytest.mark.parametrize("threshold", [6, 100])
def test_sizes_that_depend_on_the_data(lib, threshold):
    x, keep = lib.make(GRID), GRID > threshold
    mask = triops.gt(x, threshold)
    np.testing.assert_array_equal(lib.host(triops.masked_select(x, mask)), GRID[keep], strict=True)
    np.testing.assert_array_equal(lib.host(triops.nonzero(mask)), np.argwhere(keep), strict=True)
    np.testing.assert_array_equal([lib.host(c) for c in triops.where(mask)], np.nonzero(keep))


def test_strided_views_are_written_in_place(mutable):
    x, want = mutable.make(GRID), GRID.copy()
    view = x.T[1::2]
    assert triops.index_fill(view, 1, mutable.make(np.array([-1])), 0.5, out=view) is view
    want[-1, 1::2] = 0.5
    np.testing.assert_array_equal(mutable.host(x), want)


def test_a_pointwise_result_has_the_order_of_its_input(mutable):
    got = mutable.host(triops.lt(mutable.make(GRID).T, 5).T)
    np.testing.assert_array_equal(got, GRID < 5)
    result = triops.lt(mutable.make(GRID).T, 5)
    assert (result.stride() if mutable.name == "torch" else result.strides) == (1, 4)


def test_negative_strides(mutable):
    if mutable.name == "torch":
        pytest.skip("PyTorch has none")
    got = triops.take(mutable.make(GRID)[::-1, ::-2], mutable.make(np.arange(6)))
    np.testing.assert_array_equal(mutable.host(got), GRID[::-1, ::-2].ravel())


def test_a_bad_index_is_an_index_error(lib):
    x = lib.make(GRID)
    with pytest.raises(IndexError, match="take: .*12") as raised:
        triops.take(x, lib.make(np.array([12])))
        triops.synchronize()
    assert isinstance(raised.value, triops.Error) and isinstance(raised.value, RuntimeError)
    assert lib.host(triops.take(x, lib.make(np.array([11])))) == 11
    triops.synchronize()


def test_complex_is_refused(lib):
    with pytest.raises(triops.Error, match="eq: input has a complex dtype"):
        triops.eq(lib.make(GRID.astype("complex64")), 0)


def test_a_call_keeps_nothing_alive(mutable):
    x = mutable.make(GRID)
    result = triops.masked_select(x, triops.gt(x, 3))
    with pytest.raises(triops.Error):
        triops.take(x, x)
    references = weakref.ref(x), weakref.ref(result)
    del x, result
    gc.collect()
    assert [reference() for reference in references] == [None, None]


def test_numpy_arrays_may_be_read_only_but_not_as_out():
    x = np.broadcast_to(GRID[0], (2, 4))
    np.testing.assert_array_equal(triops.ge(x, 2), x >= 2)
    frozen = GRID.copy()
    frozen.flags.writeable = False
    with pytest.raises(triops.Error, match="zero: out is read-only"):
        triops.zero(frozen, out=frozen)
    np.testing.assert_array_equal(frozen, GRID)


@pytest.mark.parametrize(
    "array",
    [
        np.zeros(2, ">f4"),
        np.zeros(2, object),
        np.zeros(2, "i1,f4")["f1"],
        np.zeros(9, "u1")[1:].view("f4"),
        np.zeros((1,) * 26),
    ],
    ids=["swapped", "object", "odd stride", "odd address", "26 dimensions"],
)
def test_numpy_arrays_that_cannot_be_viewed_are_refused(array):
    with pytest.raises(triops.Error, match="eq: input "):
        triops.eq(array, 0)


def test_jax_refuses_out():
    x = Library("jax", "cpu").make(GRID)
    with pytest.raises(triops.Error, match="zero: out is a JAX array"):
        triops.zero(x, out=x)


def test_only_numpy_mixes_with_another_library():
    torch, jax = Library("torch", "cpu"), Library("jax", "cpu")
    index = np.array([5], "int32")
    assert triops.take(torch.make(GRID), index).equal(torch.make(np.array([5.0])))
    assert isinstance(triops.take(GRID, jax.make(index)), jax.module.Array)
    with pytest.raises(triops.Error, match="from (PyTorch and JAX|JAX and PyTorch)"):
        triops.take(torch.make(GRID), jax.make(index))


def test_cupy_computes_on_its_stream_and_from_its_pool():
    cupy = Library("cupy", "cuda").module
    x, pool = cupy.zeros(1 << 20), cupy.get_default_memory_pool()
    cupy.cuda.Device().synchronize()
    before = pool.used_bytes()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        triops.count_nonzero(triops.fill(x, 1))
        stream.begin_capture()  # It would miss work on any other stream.
        result = triops.fill(x, 3)
        graph = stream.end_capture()
        result.fill(0)
        graph.launch()
        assert (result == 3).all()
    assert pool.used_bytes() - before == result.nbytes
