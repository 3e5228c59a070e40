"""Arrays that have only `__dlpack__`, and those on the device of the plugin in examples/backend."""

import ctypes
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from test_package import script

import triops

CPU, EXTENSION = 1, 12  # DLPack's device types.


def relabelled(array, device_type):
    """Its capsule with another device type. The plugin's memory is the host's."""
    capsule = array.__dlpack__()
    address = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )(capsule, b"dltensor")
    ctypes.c_int32.from_address(address + ctypes.sizeof(ctypes.c_void_p)).value = device_type
    return capsule


class Foreign:
    def __init__(self, array, device_type):
        self.array, self.device_type = array, device_type

    def __dlpack__(self, **options):
        return relabelled(self.array, self.device_type)

    def __dlpack_device__(self):
        return self.device_type, 0


class NumPyOnPlugin(np.ndarray):
    """As a known library's array on a device for which Triops knows no allocator of that library."""

    def __dlpack__(self, **options):
        return relabelled(np.asarray(self), EXTENSION)


def read(array):
    return np.from_dlpack(Foreign(array, CPU)).tolist()


def check_the_plugins_arrays():
    x, index = Foreign(np.arange(6.0), EXTENSION), Foreign(np.array([2, 0, 1]), EXTENSION)
    taken = triops.take(x, index)
    assert taken.__dlpack_device__() == (EXTENSION, 0) and read(taken) == [2, 0, 1]
    assert read(triops.take(taken, index)) == [1, 2, 0]
    assert triops.zero(x, out=x) is x and not x.array.any()

    known = np.array([1, 0]).view(NumPyOnPlugin)
    taken = triops.take(known, known)
    assert taken.__dlpack_device__() == (EXTENSION, 0) and read(taken) == [0, 1]

    with pytest.raises(triops.IndexError, match="take: index 9 is out of range"):
        triops.take(x, Foreign(np.array([9]), EXTENSION))
    with pytest.raises(triops.Error, match="take: .*cpu:0.*acme:0|take: .*acme:0.*cpu:0"):
        triops.take(x, np.array([1]))
    with pytest.raises(triops.UnsupportedError, match="acme"):
        triops.linalg.inv(Foreign(np.eye(2), EXTENSION))


def test_a_plugin_loads_from_a_path_and_takes_arrays_of_its_device(tmp_path):
    if not shutil.which("c++"):
        pytest.skip("there is no compiler")
    root, plugin = Path(__file__).parents[2], tmp_path / "libtriops_acme.so"
    [core] = Path(triops.__file__).parent.glob("lib/libtriops_core.*")
    sources = root.glob("examples/backend/*.cc")
    flags = ["-std=c++20", "-shared", "-fPIC", f"-I{root}/include", f"-I{root}/src"]
    subprocess.run(["c++", *flags, *sources, core, "-o", plugin], check=True)
    script(f"""
        import pathlib, sys, triops
        triops.load_backend(pathlib.Path("{plugin}"))
        assert "take" in next(b.operators for b in triops.backends() if b.name == "acme")
        sys.path.insert(0, "{Path(__file__).parent}")
        import test_plugin
        test_plugin.check_the_plugins_arrays()
    """)
    with pytest.raises(triops.Error, match="could not load .*absent"):
        triops.load_backend(tmp_path / "absent.so")


def test_a_device_without_a_plugin_is_refused():
    with pytest.raises(triops.Error, match="neg: input is on DLPack's device type 12; expected"):
        triops.neg(Foreign(np.ones(1), EXTENSION))


def test_any_object_with_dlpack_is_an_array():
    x = Foreign(np.array([[0.0, -2], [2, 0]]), CPU)
    assert np.from_dlpack(triops.add(triops.neg(x), np.ones(2))).tolist() == [[1, 3], [-1, 1]]
    assert read(triops.arange(3, like=x)) == [0, 1, 2]
    assert [read(column) for column in triops.where(x)] == [[0, 1], [1, 0]]
    eigenvalues = read(triops.linalg.eig(x).eigenvalues)
    assert sorted(value.imag for value in eigenvalues) == pytest.approx([-2, 2])
