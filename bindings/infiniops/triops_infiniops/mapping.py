"""Finds the form of Triops that an overload of InfiniOps stands for.

Both follow PyTorch, so inputs are matched by name and type, in any order. Every parameter of the
overload must find a place, and what is left of the form must have a default.
"""

import dataclasses
import re

from triops_infiniops import catalogue, headers
from triops_infiniops.catalogue import Form, Kind

_REAL = (Kind.REAL, Kind.NUMBER)
_INTEGER = (Kind.INTEGER, Kind.DIMS, *_REAL)
_LIST_WITH_GAPS = "vector<optional<Tensor>>"

# The kinds of parameter that take each type of InfiniOps. `Argument` in triops_provider.h converts.
_KINDS: dict[str, tuple[Kind, ...]] = {
    "Tensor": (Kind.TENSOR,),
    "vector<Tensor>": (Kind.TENSORS,),
    _LIST_WITH_GAPS: (Kind.TENSORS,),
    "bool": (Kind.FLAG,),
    "int": _INTEGER,
    "int64_t": _INTEGER,
    "uint64_t": _INTEGER,
    "size_t": _INTEGER,
    "float": _REAL,
    "double": _REAL,
    "vector<int64_t>": (Kind.DIMS,),
    "DataType": (Kind.DTYPE,),
    "string": (Kind.TEXT,),
}

# What some overloads call a parameter of Triops.
_OTHER_NAMES = {"eps": "epsilon", "expert_map": "maybe_expert_map"}


@dataclasses.dataclass(frozen=True)
class Mapping:
    """How an overload calls `form`. It is usable if there are no `problems`."""

    form: Form
    # For each parameter of the form, an expression of the overload's, or None for the default.
    arguments: tuple[str | None, ...]
    problems: tuple[str, ...]
    # What a user of the overload should know.
    notes: tuple[str, ...]
    # Statements that come before the call.
    checks: tuple[str, ...] = ()


def _mismatch(theirs: headers.Parameter, ours: catalogue.Parameter) -> str | None:
    optional = re.fullmatch(r"optional<(.+)>", theirs.bare_type)
    held = optional[1] if optional else theirs.bare_type
    if ours.kind not in _KINDS.get(held, ()) or (held == _LIST_WITH_GAPS and not ours.has_gaps):
        kind = f"TRIOPS_{ours.kind.name}"
        return f"`{theirs.name}` has the type `{theirs.bare_type}`, and Triops takes {kind}"
    if optional and not (ours.is_optional or ours.has_default):
        return f"`{theirs.name}` is optional, and Triops needs it"
    if ours.is_written and theirs.is_const:
        return f"`{theirs.name}` is const, and Triops writes it"
    return None


def _notes(theirs: headers.Parameter, ours: catalogue.Parameter) -> list[str]:
    notes = []
    if ours.is_ignored and ours.kind == Kind.FLAG:
        notes.append(f"`{theirs.name}` has no effect: the results suit either value")
    if ours.is_complex:
        notes.append(f"`{theirs.name}` is complex: it needs a last dimension of size 2")
    if ours.condition:
        notes.append(f"`{theirs.name}` has the shape [0] unless `{ours.condition}` is set")
    return notes


def _map_to(overload: headers.Overload, form: Form) -> Mapping:
    unplaced = {parameter.name: parameter for parameter in overload}
    problems, notes = [], []

    sources = [
        unplaced.pop(ours.name, None) or unplaced.pop(_OTHER_NAMES.get(ours.name, ""), None)
        for ours in form.inputs
    ]
    outputs = [p for p in unplaced.values() if "Tensor" in p.type and not p.is_const]
    first = sources[0] if sources else None
    if not outputs and len(form.results) == 1 and first and not first.is_const:
        outputs = [first]  # The overload works in place.
    elif len(outputs) != len(form.results):
        problems.append(f"it has {len(outputs)} output(s), and Triops {len(form.results)}")
    elif {p.name for p in outputs} == {ours.name for ours in form.results}:
        outputs = [unplaced[ours.name] for ours in form.results]
    else:
        # ATen's names for outputs are not always PyTorch's, so these go by position.
        for theirs, ours in zip(outputs, form.results, strict=True):
            if theirs.name == ours.name:
                continue
            notes.append(f"`{theirs.name}` is taken for the result `{ours.name}`")
            if ours.name in unplaced:
                problems.append(f"`{ours.name}` is in another place among the outputs")
    problems += [f"Triops has no `{p.name}`" for p in unplaced.values() if p not in outputs]

    sources += outputs
    for source, ours in zip(sources, form.inputs + form.results, strict=False):
        if source is None:
            if not ours.has_default:
                problems.append(f"Triops needs `{ours.name}`")
        elif mismatch := _mismatch(source, ours):
            problems.append(mismatch)
        else:
            notes += _notes(source, ours)
    names = tuple(source.name if source else None for source in sources)
    return Mapping(form, names, tuple(problems), tuple(notes))


def map_overload(overload: headers.Overload, forms: list[Form]) -> Mapping:
    """The first usable mapping, or else the one with the fewest problems."""
    return min((_map_to(overload, form) for form in forms), key=lambda found: len(found.problems))


def check_operator(operator: headers.Operator) -> None:
    """An adapter passes on the arguments of a call, so it would lose one that no call has."""
    passed = {parameter.name for call in operator.calls + operator.shorthands for parameter in call}
    for constructor in operator.constructors:
        for parameter in constructor:
            if parameter.name not in passed:
                raise headers.HeaderError(f"only a constructor takes `{parameter.name}`")
