"""Tensor operators for CPUs and GPUs, with PyTorch's signatures.

They take PyTorch, NumPy, CuPy and JAX arrays without a copy, and return arrays of the same library.
On PyTorch's tensors they work under autograd, `torch.func`, `torch.compile` and `torch.export`.
Each takes `out=`, and `out=input` runs in place. `python -m triops` tells what is installed.
"""

import os as _os
import sys as _sys
import typing as _typing

from triops import _core, _imports, _libraries
from triops._errors import Error as Error
from triops._errors import IndexError as IndexError
from triops._errors import LinAlgError as LinAlgError
from triops._errors import UnsupportedError as UnsupportedError
from triops._operators import *  # _core has made this module.

__version__ = _core.__version__

# Where pip puts OpenBLAS and NVIDIA's libraries. The first operator that needs one loads it.
for _site in _sys.path:
    for _folder in ("scipy_openblas32", "nvidia/cu13", "nvidia/cublas", "nvidia/cusolver"):
        if _os.path.isdir(_path := _os.path.join(_site, _folder, "lib")):
            _core.add_library_folder(_os.fsencode(_os.path.abspath(_path)))

_imports.import_after("torch", "triops._dispatcher")
_imports.import_after("torch._dynamo", "triops._dispatcher.dynamo")


class Backend(_typing.NamedTuple):
    """A backend, the names of its devices that are present, and its operators."""

    name: str
    devices: list[str]
    operators: list[str]


def backends() -> list[Backend]:
    """The backends that were built or loaded."""
    return [Backend(*backend) for backend in _core.backends()]


def load_backend(path: str | _os.PathLike[str]) -> None:
    """Loads a shared library that adds a backend. It cannot be unloaded."""
    _core.load_backend(_os.fsencode(path))


def synchronize() -> None:
    """Waits for the GPUs that Triops has used, and raises the bad data that they have recorded."""
    _core.synchronize()
    _libraries.release_held()


def set_deterministic(flag: bool) -> None:
    """False lets operators give other bits from run to run where that is faster, in all threads."""
    _core.set_deterministic(flag)


def is_deterministic() -> bool:
    """What `set_deterministic` has set. It starts out true."""
    return _core.is_deterministic()
