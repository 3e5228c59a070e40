"""The catalogue's forms, each as an overload of an operator `triops::<name>`."""

from __future__ import annotations

import ast
import dataclasses
import functools
from typing import Any, NamedTuple

import torch

from triops import _core, _libraries
from triops._errors import Error

# By the names of the parameters. Those that have their default may be absent.
Arguments = dict[str, Any]
Results = tuple[torch.Tensor, ...]

DTYPES = {getattr(torch, name) for name in _libraries.DTYPES}


class Parameter(NamedTuple):
    name: str
    type: str  # As in a schema.
    is_optional: bool
    default: str  # A Python literal, or empty if it is required.
    is_keyword_only: bool
    may_be_out: bool
    is_written: bool

    def declaration(self) -> str:
        alias = f"({self.name.replace('_', '')}!)" if self.is_written else ""
        text = f"{self.type}{alias}{'?' if self.is_optional else ''} {self.name}"
        is_whole_float = self.type == "float" and self.default.isdigit()
        return f"{text}={self.default}{'.0' if is_whole_float else ''}" if self.default else text


class Result(NamedTuple):
    condition: str  # The flag without which it is empty, if there is one.
    is_complex: bool
    depends_on_data: bool  # Its size does.


@dataclasses.dataclass(eq=False)
class Form:
    number: int
    name: str  # As in "linalg.solve".
    fields: tuple[str, ...]  # The names of its results, if it returns a named tuple.
    family: str
    parameters: list[Parameter]
    results: list[Result]
    returns_columns: bool
    # No type of a schema holds a tensor or a number. Such a parameter is an optional tensor, and
    # has a twin for the number. These are the originals, by the names of their twins.
    twins: dict[str, Parameter]
    overload: str = ""

    @property
    def packet(self) -> str:
        return self.name.replace(".", "_")

    @property
    def qualified_name(self) -> str:
        return f"{self.packet}.{self.overload}" if self.overload else self.packet

    @functools.cached_property
    def op(self) -> Any:
        return getattr(getattr(torch.ops.triops, self.packet), self.overload or "default")

    @functools.cached_property
    def defaults(self) -> Arguments:
        return {p.name: ast.literal_eval(p.default) for p in self.parameters if p.default}

    @functools.cached_property
    def names(self) -> list[str]:
        return [parameter.name for parameter in self.parameters]

    def schema(self) -> str:
        items = [parameter.declaration() for parameter in self.parameters]
        positional = sum(not parameter.is_keyword_only for parameter in self.parameters)
        if positional < len(items):
            items.insert(positional, "*")
        results = ", ".join(["Tensor"] * len(self.results))
        return f"{self.qualified_name}({', '.join(items)}) -> ({results})"

    def bind(self, args: tuple[Any, ...], kwargs: Arguments) -> Arguments:
        return dict(zip(self.names, args), **kwargs)

    def with_twins(self, given: Arguments) -> Arguments:
        """From the function's arguments to the operator's."""
        arguments = dict(given)
        for twin, original in self.twins.items():
            value = given.get(original.name)
            if not isinstance(value, torch.Tensor) and getattr(value, "ndim", 0) == 0:
                arguments[twin] = arguments.pop(original.name, None)
        return arguments

    def without_twins(self, arguments: Arguments) -> Arguments:
        """The reverse of `with_twins`."""
        given = dict(arguments)
        for twin, original in self.twins.items():
            tensor, number = given.pop(original.name, None), given.pop(twin, None)
            if tensor is not None or number is not None:
                given[original.name] = number if tensor is None else tensor
            elif not original.default:
                raise Error(f"{self.name}: {original.name} is missing")
        return given

    def call(self, arguments: Arguments) -> Results:
        """Through the dispatcher."""
        return as_results(self.op(**arguments))

    def wanted(self, arguments: Arguments) -> list[bool]:
        """Which results the Python function returns. The operator returns all."""
        given = self.defaults | arguments
        return [not result.condition or given[result.condition] for result in self.results]


def as_results(returned: Any) -> Results:
    if isinstance(returned, torch.Tensor):
        return (returned,)
    return () if returned is None else tuple(returned)


def as_returned(results: Results) -> Any:
    return results[0] if len(results) == 1 else results or None


def tensors_of(arguments: Arguments) -> list[torch.Tensor]:
    tensors = []
    for value in arguments.values():
        items = value if isinstance(value, (list, tuple)) else (value,)
        tensors += [item for item in items if isinstance(item, torch.Tensor)]
    return tensors


def map_tensors(function: Any, arguments: Arguments) -> Arguments:
    def mapped(value: Any) -> Any:
        if isinstance(value, (list, tuple)):
            return [mapped(item) for item in value]
        return function(value) if isinstance(value, torch.Tensor) else value

    return {name: mapped(value) for name, value in arguments.items()}


def _overload_name(form: Form, earlier: list[Form]) -> str:
    """Saved programs hold it, so it is made of the parameters that set it apart, not of a number."""
    usual = {(p.name, p.type, bool(p.default)) for p in earlier[0].parameters}
    own = "_".join(
        p.name for p in form.parameters if (p.name, p.type, bool(p.default)) not in usual
    )
    if all(own != other.overload for other in earlier):
        return own
    return "only_" + "_".join(p.name for p in form.parameters if not p.default)


def _read_forms() -> list[Form]:
    forms: list[Form] = []
    for number, (key, family, parameters, results, returns_columns) in enumerate(_core.forms()):
        # `call` acts on these two itself.
        kept = [Parameter(*row) for row in parameters if row[0] not in ("like", "as_tuple")]
        twins = {f"{p.name}_number": p for p in kept if p.type == "Tensor | Scalar"}
        kept = [
            p._replace(type="Tensor", is_optional=True, default="None")
            if p in twins.values()
            else p
            for p in kept
        ]
        kept += [Parameter(twin, "Scalar", True, "None", True, False, False) for twin in twins]
        outputs = [Result(*result) for result in results]
        form = Form(number, key[0], key[1:], family, kept, outputs, returns_columns, twins)
        if earlier := [other for other in forms if other.name == form.name]:
            form.overload = _overload_name(form, earlier)
        forms.append(form)
    return forms


FORMS = _read_forms()
