"""Writes the operators' type stubs from their docstrings, into the package in a given directory."""

import importlib
import inspect
import sys
import textwrap
from pathlib import Path
from types import ModuleType

HEAD = """\
from collections.abc import Sequence
from typing import Any, Generic, NamedTuple, SupportsFloat, SupportsIndex, TypeVar, overload

Array = TypeVar("Array")
Number = SupportsFloat
DType = object
"""


def declare(name: str, docstring: str) -> str:
    signatures, doc = docstring.split("\n\n", 1)
    text = ""
    for signature in signatures.splitlines():
        call, result = signature.split(" -> ")
        if result.startswith("("):
            text = (
                f"\nclass _{name}(NamedTuple, Generic[Array]):\n"
                + "".join(f"    {field}: Array\n" for field in result.strip("()").split(", "))
                + text
            )
            result = f"_{name}[Array]"
        text += "\n@overload" if "\n" in signatures else ""
        text += f"\ndef {call} -> {result}:\n" + textwrap.indent(f'"""{doc}"""\n', "    ")
    return text


def write(module: ModuleType, package: Path) -> None:
    members = {name: value for name, value in vars(module).items() if not name.startswith("_")}
    text = f"{HEAD}\n__all__ = {list(members)}\n"
    for name, value in members.items():
        if inspect.ismodule(value):
            text += f"\nfrom triops import {name} as {name}\n"
            write(value, package)
        else:
            text += declare(name, value.__doc__)
    (package / f"{module.__name__.removeprefix('triops.')}.pyi").write_text(text)


if __name__ == "__main__":
    sys.path.insert(0, sys.argv[1])
    importlib.import_module("triops")
    write(sys.modules["triops._operators"], Path(sys.argv[1], "triops"))
