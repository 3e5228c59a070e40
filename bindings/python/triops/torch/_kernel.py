"""The kernel that stands in for one of PyTorch's: it serves a call, or passes it on.

It sits where PyTorch's CPU or CUDA kernel did, below autograd, autocast and the other layouts.
Triops refuses a call before it writes anything, so what it refuses goes to PyTorch, for a result or
for PyTorch's own error.
"""

from __future__ import annotations

import dataclasses
import threading
from collections.abc import Callable
from typing import Any

import torch

import triops
from triops import _core
from triops.torch._aten import Arguments, Overload
from triops.torch._gains import Test


@dataclasses.dataclass(slots=True)
class Tally:
    served: int = 0
    passed: int = 0


class _Thread(threading.local):
    # PyTorch's kernels call one another, as `masked_fill` does `masked_fill_`. That is one call.
    is_passing = False


_thread = _Thread()


def make_kernel(overload: Overload, key: str, gains: Test, tally: Tally) -> Any:
    original = torch.library.get_kernel(overload.op, key).call_boxed
    is_gpu = key != "CPU"

    def kernel(keys: Any, /, *args: Any, **kwargs: Any) -> Any:
        is_nested = _thread.is_passing
        if not is_nested:
            if gains(args, kwargs):
                if is_gpu:
                    _core.check_errors()
                if (result := _serve(overload, args, kwargs)) is not None:
                    tally.served += 1
                    return result
            tally.passed += 1
        for position in overload.operands:
            if not isinstance(args[position], torch.Tensor):
                args = _with_tensor_at(position, args)
        _thread.is_passing = True
        try:
            return original(keys, *args, **kwargs)
        finally:
            _thread.is_passing = is_nested

    _hide_from_torch_compile(kernel)
    return kernel


def _hide_from_torch_compile(function: Callable[..., Any]) -> None:
    """As `torch.compiler.disable` does, but at no cost for each call."""
    frames = torch._C._dynamo.eval_frame
    skip = frames._FrameAction.SKIP
    frames.set_code_exec_strategy(function.__code__, frames._FrameExecStrategy(skip, skip))


def _serve(overload: Overload, args: Arguments, kwargs: dict[str, Any]) -> Any:
    """None if Triops refuses."""
    # Autograd has seen the call already, and Triops takes tensors with gradients only if it is off.
    has_grad = torch.is_grad_enabled()
    torch._C._set_grad_enabled(False)
    try:
        if overload.is_in_place:
            result = overload.function(*args, **kwargs, out=args[0])
        elif overload.outs:
            options = dict(kwargs)
            outs = [options.pop(name) for name in overload.outs]
            result = _write(overload.function, args, options, outs)
        else:
            result = overload.function(*args, **kwargs)
    except triops.Error as error:
        if error.is_deferred:
            raise
        return None
    except TypeError:
        return None
    finally:
        torch._C._set_grad_enabled(has_grad)
    return result


def _write(
    function: Callable[..., Any], args: Arguments, options: dict[str, Any], outs: list[torch.Tensor]
) -> Any:
    """An `out` without memory takes over that of a new result, and so has the same strides."""
    out = tuple(outs) if len(outs) > 1 else outs[0]
    if all(tensor.numel() for tensor in outs):
        return function(*args, **options, out=out)
    if any(tensor.untyped_storage().nbytes() for tensor in outs):
        return None  # PyTorch uses that memory again, and a view may share it.
    result = function(*args, **options)
    pairs = list(zip(outs, result if len(outs) > 1 else [result]))
    if any((old.dtype, old.device) != (new.dtype, new.device) for old, new in pairs):
        return None
    for old, new in pairs:
        old.set_(new)
    return out


def _with_tensor_at(position: int, args: Arguments) -> Arguments:
    """The 2 of `x + 2` comes as a number, and PyTorch's kernel takes it back only as a tensor."""
    number = args[position]
    peer = next((value for value in args if isinstance(value, torch.Tensor)), number)
    tensor = torch.tensor(number, dtype=type(number), device="cpu")
    if torch.result_type(peer, tensor) != (dtype := torch.result_type(peer, number)):
        tensor = tensor.to(dtype)
    return (*args[:position], tensor, *args[position + 1 :])
