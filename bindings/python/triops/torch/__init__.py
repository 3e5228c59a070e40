"""Runs the operators of an unchanged PyTorch program on Triops's kernels.

    import triops.torch
    triops.torch.enable()

What Triops does not support, or is not faster at, stays with PyTorch.
"""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import functools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import torch

import triops
from triops.torch._aten import OPERATORS, schemas_of
from triops.torch._build import find_kernel
from triops.torch._gains import EVERY_CALL, Rule, default_rule

__all__ = ["OPERATORS", "Calls", "disable", "enable", "enabled", "stats"]

if not hasattr(torch.library, "get_kernel"):
    raise ImportError(f"triops.torch needs PyTorch 2.9 or later; this is {torch.__version__}")


class Calls(NamedTuple):
    """How many calls Triops ran, and how many it passed on to PyTorch."""

    served: int
    passed: int


# For each overload that is taken over: our name, its schema, its dispatch key, and what to serve.
_Choice = list[tuple[str, Any, str, Rule]]

_choice: _Choice = []
# The kernel counts in these, in the order of `Calls`.
_counters = {name: (ctypes.c_uint64 * 2)() for name in OPERATORS}


def enable(*, only: Iterable[str] | None = None, exclude: Iterable[str] = ()) -> None:
    """Takes over operators in all threads, in place of any earlier choice, and clears `stats`.

    By default, those are the operators, devices and sizes that were measured to gain. `only` names
    any of `OPERATORS` instead, for all devices and sizes. `exclude` names some to leave alone.
    """
    _install(_choose(only, exclude))
    for counter in _counters.values():
        counter[:] = [0, 0]


def disable() -> None:
    """Restores PyTorch's kernels. Then it waits for the GPUs, and raises any bad index."""
    _leave([])


@contextlib.contextmanager
def enabled(*, only: Iterable[str] | None = None, exclude: Iterable[str] = ()) -> Iterator[None]:
    """`enable` for a block, which ends as `disable` does, with the earlier choice restored."""
    earlier = _choice
    enable(only=only, exclude=exclude)
    try:
        yield
    finally:
        _leave(earlier)


def stats() -> dict[str, Calls]:
    """The calls since the last `enable`, for each operator that was taken over and has had any."""
    return {name: Calls(*counter) for name, counter in _counters.items() if any(counter)}


def _known(parameter: str, given: Iterable[str]) -> set[str]:
    names = {given} if isinstance(given, str) else set(given)
    if unknown := names.difference(OPERATORS):
        listed = ", ".join(sorted(map(repr, unknown)))
        raise ValueError(f"{parameter} has {listed}; expected names in triops.torch.OPERATORS")
    return names


def _choose(only: Iterable[str] | None, exclude: Iterable[str]) -> _Choice:
    # Asking whether there is a GPU would make CUDA unusable in a child of `fork`.
    keys = ["CPU", "CUDA"] if torch.backends.cuda.is_built() else ["CPU"]
    names = set(OPERATORS) if only is None else _known("only", only)
    return [
        (name, schema, key, rule)
        for name in names - _known("exclude", exclude)
        for schema in schemas_of(name)
        for key in keys
        if (rule := default_rule(name, schema, key) if only is None else EVERY_CALL) is not None
    ]


@functools.cache
def _kernel() -> ctypes.CDLL:
    """bindings/torch/take_over.cc. Its functions keep the GIL, so that they run one at a time."""
    kernel = ctypes.PyDLL(str(find_kernel()))
    kernel.TakeOver.restype = ctypes.c_char_p
    kernel.Restore.restype = kernel.WatchHostReads.restype = None
    return kernel


def _install(choice: _Choice) -> None:
    global _choice
    if not choice and not _choice:
        return
    kernel = _kernel()
    kernel.Restore()
    _choice = choice
    for name, schema, key, rule in choice:
        aten = schema.name.encode(), schema.overload_name.encode(), key == "CUDA"
        if why := kernel.TakeOver(*aten, name.encode(), ctypes.byref(rule), _counters[name]):
            _install([])
            raise triops.Error(f"triops.torch does not fit this PyTorch: {why.decode()}")
    if any(key == "CUDA" for _, _, key, _ in choice):
        kernel.WatchHostReads()


def _leave(earlier: _Choice) -> None:
    _install(earlier)
    # No later call may come to raise what the last ones recorded. Waiting would spoil a capture.
    if torch.cuda.is_initialized() and not torch.cuda.is_current_stream_capturing():
        triops.synchronize()


atexit.register(_install, [])
