"""Tells `torch.compile` what Triops's functions do. It is imported as soon as Dynamo is."""

from __future__ import annotations

import operator
import sys
from typing import Any

import torch

from triops import _dispatcher
from triops._dispatcher.forms import FORMS

_operators = sys.modules["triops._operators"]
_NUMPY_ARRAY = getattr(sys.modules.get("numpy"), "ndarray", ())


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def call(name: str, /, *args: Any, **kwargs: Any) -> Any:
    """Dynamo records this call, and the next stage traces through it to the operator."""
    return _dispatcher.call(name, *args, **kwargs)


def _number(value: Any) -> Any:
    """Dynamo must see it when a tensor is read as a number."""
    is_number = isinstance(value, torch.Tensor) and value.ndim == 0 and not value.requires_grad
    return value.item() if is_number else value


def _substitute(name: str) -> None:
    function = operator.attrgetter(name)(_operators)
    outside_the_graph = torch.compiler.disable(function)

    parameters = [x for form in FORMS if form.name == name for x in enumerate(form.parameters)]
    arrays = {key for i, p in parameters if "Tensor" in p.type for key in (i, p.name)}
    takes_arrays = frozenset(arrays | {"like", "out"})

    def traced(*args: Any, **kwargs: Any) -> Any:
        for value in (*args, *kwargs.values()):
            for item in value if isinstance(value, (list, tuple)) else (value,):
                # Dynamo would pass it as a tensor, and the result would be one too.
                if isinstance(item, _NUMPY_ARRAY):
                    return outside_the_graph(*args, **kwargs)
        positional = [x if i in takes_arrays else _number(x) for i, x in enumerate(args)]
        keywords = {key: x if key in takes_arrays else _number(x) for key, x in kwargs.items()}
        return call(name, *positional, **keywords)

    torch.compiler.substitute_in_graph(function, skip_signature_check=True)(traced)


for _name in {form.name for form in FORMS}:
    _substitute(_name)
