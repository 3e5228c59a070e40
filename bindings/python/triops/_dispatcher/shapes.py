"""The results of an operator on fake and meta tensors.

The catalogue infers them from plain numbers. For symbolic sizes it is asked about an example, which
gives the dtypes and the order of the dimensions. The sizes then come from ATen's rule, or where
there is none, from how the catalogue's answer changes with the example.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import torch

from triops import _core
from triops._dispatcher import aten
from triops._dispatcher.forms import DTYPES, Arguments, Form, Results, map_tensors, tensors_of
from triops._errors import Error

# The example's value of a size that depends on the data.
_UNKNOWN_SIZE = 1 << 10

_SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)


class _Layout(NamedTuple):
    shape: tuple[Any, ...]
    strides: tuple[int, ...]  # Only their order counts.
    dtype: torch.dtype
    device: torch.device

    def empty(self) -> torch.Tensor:
        order = sorted(range(len(self.shape)), key=lambda d: -self.strides[d])
        return torch.empty_permuted(self.shape, order, dtype=self.dtype, device=self.device)


class _Example:
    """The arguments of a call, with a plain number for each symbolic one."""

    def __init__(self, form: Form, arguments: Arguments) -> None:
        self.form, self.arguments = form, arguments
        tensors = tensors_of(arguments)
        self.devices = list({t.device for t in tensors if t.device.type != "cpu"})
        for tensor in tensors:
            if tensor.dtype not in DTYPES:
                raise Error(f"{form.name}: an input has dtype {tensor.dtype}, which Triops lacks")
        # Each symbolic size or argument by its expression, and where it first stands in a shape.
        self.symbols = {x.node.expr: x for x in arguments.values() if isinstance(x, _SYMBOLIC)}
        self.axes: dict[Any, int] = {}
        for tensor in tensors:
            for axis, size in enumerate(tensor.shape):
                if isinstance(size, torch.SymInt):
                    self.symbols.setdefault(size.node.expr, size)
                    self.axes.setdefault(size.node.expr, axis - tensor.ndim)
        self.hints = {key: x.node.hint for key, x in self.symbols.items() if x.node.has_hint()}

    def value(self, number: Any) -> Any:
        if not isinstance(number, _SYMBOLIC):
            return number
        if number.node.has_hint():
            return number.node.hint
        expr = number.node.expr
        values = {symbol: self.hints.get(symbol, _UNKNOWN_SIZE) for symbol in expr.free_symbols}
        return number.node.pytype(expr.xreplace(values))

    def infer(self, changes: dict[Any, int]) -> list[_Layout]:
        """`changes` has other values for some of `symbols`."""

        def changed(number: Any) -> Any:
            if isinstance(number, _SYMBOLIC) and number.node.expr in changes:
                return changes[number.node.expr]
            return self.value(number)

        def layout_of(tensor: torch.Tensor) -> Any:
            device = self.devices.index(tensor.device) if tensor.device in self.devices else -1
            strides = [self.value(stride) for stride in tensor.stride()]
            return [changed(size) for size in tensor.shape], strides, tensor.dtype, device

        given = {name: changed(x) for name, x in map_tensors(layout_of, self.arguments).items()}
        host = torch.device(self.arguments.get("device") or "cpu")
        layouts = []
        given = self.form.without_twins(given)
        inferred = _core.infer(self.form.number, given, torch.get_default_dtype())
        for result, (shape, strides, name, device) in zip(self.form.results, inferred):
            dtype = getattr(torch, name)
            if result.is_complex:
                shape, strides, dtype = (
                    shape[:-1],
                    tuple(s // 2 for s in strides[:-1]),
                    dtype.to_complex(),
                )
            layouts.append(
                _Layout(shape, strides, dtype, self.devices[device] if device >= 0 else host)
            )
        return layouts


def infer_results(form: Form, arguments: Arguments) -> Results:
    example = _Example(form, arguments)
    depends_on_data = any(result.depends_on_data for result in form.results)
    has_rule = aten.function_of(form.name) is not None
    try:
        layouts = example.infer({})
    except Error:
        if not has_rule or len(example.hints) == len(example.symbols):
            raise
        return aten.call_pytorch(form, arguments)  # The example was only a guess.
    if not example.symbols and not depends_on_data:
        return tuple(
            torch.empty_strided(x.shape, x.strides, dtype=x.dtype, device=x.device) for x in layouts
        )

    if depends_on_data:
        if not has_rule:
            raise Error(
                f"{form.name}: the size of a result depends on the data; expected real tensors"
            )
        shapes = [result.shape for result in aten.call_pytorch(form, arguments)]
    else:
        shapes = _shapes_by_aten(example, layouts) if has_rule else []
        shapes = shapes or _shapes_by_probing(example, layouts)
    shapes = [
        shape if is_wanted else (0,) for shape, is_wanted in zip(shapes, form.wanted(arguments))
    ]
    return tuple(x._replace(shape=shape).empty() for x, shape in zip(layouts, shapes, strict=True))


def _shapes_by_aten(example: _Example, layouts: list[_Layout]) -> list[Any]:
    """Empty if ATen's rule refuses a call that Triops takes, or gives other sizes."""
    try:
        shapes = [result.shape for result in aten.call_pytorch(example.form, example.arguments)]
    except (RuntimeError, TypeError):
        return []
    agrees = [tuple(map(example.value, shape)) for shape in shapes] == [x.shape for x in layouts]
    return shapes if agrees else []


def _shapes_by_probing(example: _Example, layouts: list[_Layout]) -> list[Any]:
    """Finds the sizes that are multiples of an input's. If another one varies, all are fixed."""
    shapes = [list(layout.shape) for layout in layouts]
    for key, symbol in example.symbols.items():
        if not _follow(example, key, symbol, layouts, shapes):
            for other in example.symbols.values():
                torch._check(other == example.value(other))
            return [layout.shape for layout in layouts]
    return shapes


def _follow(
    example: _Example, key: Any, symbol: Any, layouts: list[_Layout], shapes: list[Any]
) -> bool:
    """Puts `symbol` into `shapes` wherever they follow it, and tells if that explains all changes."""
    old = example.value(symbol)
    # It may have to stay equal to others: those on the same axis, or all that are equal to it now.
    equal = [k for k, other in example.symbols.items() if example.value(other) == old]
    aligned = [k for k in equal if example.axes.get(k) == example.axes.get(key)]
    for group in ([key], aligned, equal):
        probes = {}
        for new in (2, 2 * old + _UNKNOWN_SIZE, 2 * old + _UNKNOWN_SIZE**2):
            try:
                probes[new] = example.infer(dict.fromkeys(group, new))
            except Error:
                continue
        if max(probes, default=old) > old:
            break
    else:
        return False
    for other in group:
        torch._check(example.symbols[other] == symbol)
    for i, layout in enumerate(layouts):
        if any(len(probe[i].shape) != len(layout.shape) for probe in probes.values()):
            return False
        for d, size in enumerate(layout.shape):
            factor = max(size // old, 1) if old > 0 and isinstance(shapes[i][d], int) else 1
            sizes = {old: size} | {new: probe[i].shape[d] for new, probe in probes.items()}
            if all(found == factor * new for new, found in sizes.items()):
                shapes[i][d] = factor * symbol if factor > 1 else symbol
            elif any(probe[i].shape[d] != size for probe in probes.values()):
                return False
    return True
