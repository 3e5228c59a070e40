"""Runs the operators of an unchanged PyTorch program on Triops's kernels.

    import triops.torch
    triops.torch.enable()

What Triops does not support, or is not faster at, stays with PyTorch.
"""

from __future__ import annotations

import atexit
import collections
import contextlib
import warnings
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import torch

import triops
from triops.torch._aten import OPERATORS, Overload, overloads_of
from triops.torch._gains import Test, default_test
from triops.torch._kernel import Tally, make_kernel

__all__ = ["OPERATORS", "Calls", "disable", "enable", "enabled", "stats"]

if not hasattr(torch.library, "get_kernel"):
    raise ImportError(f"triops.torch needs PyTorch 2.9 or later; this is {torch.__version__}")


class Calls(NamedTuple):
    """How many calls Triops ran, and how many it passed on to PyTorch."""

    served: int
    passed: int


# Each overload that is taken over, its dispatch key, and the test for the calls to serve.
_Choice = list[tuple[Overload, str, Test]]

_choice: _Choice = []
_library: torch.library.Library | None = None
_tallies: dict[str, Tally] = collections.defaultdict(Tally)


def enable(*, only: Iterable[str] | None = None, exclude: Iterable[str] = ()) -> None:
    """Takes over operators in all threads, in place of any earlier choice, and clears `stats`.

    By default, those are the operators, devices and sizes that were measured to gain. `only` names
    any of `OPERATORS` instead, for all devices and sizes. `exclude` names some to leave alone.
    """
    choice = _choose(only, exclude)
    _tallies.clear()
    _install(choice)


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
    calls = {name: Calls(tally.served, tally.passed) for name, tally in sorted(_tallies.items())}
    return {name: counts for name, counts in calls.items() if any(counts)}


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
        (overload, key, test)
        for name in names - _known("exclude", exclude)
        for overload in overloads_of(name)
        for key in keys
        if (test := default_test(overload, key) if only is None else lambda args, kwargs: True)
    ]


def _install(choice: _Choice) -> None:
    global _choice, _library
    if _library is not None:
        _library._destroy()
    _choice, _library = choice, torch.library.Library("aten", "IMPL")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
        for overload, key, test in choice:
            kernel = make_kernel(overload, key, test, _tallies[overload.name])
            _library.impl(overload.op, kernel, key, with_keyset=True)


def _leave(earlier: _Choice) -> None:
    _install(earlier)
    # No later call may come to raise what the last ones recorded. Waiting would spoil a capture.
    if torch.cuda.is_initialized() and not torch.cuda.is_current_stream_capturing():
        triops.synchronize()


@atexit.register
def _disable_at_exit() -> None:
    if _choice:
        _install([])
