"""Reads the constructors and the calls of an abstract operator from its header in InfiniOps."""

import dataclasses
import re

_COMMENT_OR_STRING = re.compile(r'//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"', re.DOTALL)
_ATTRIBUTE = re.compile(r'\[\[(?:"(?:\\.|[^"\\])*"|[^]"])*\]\]')
_CLASS = re.compile(r"\bclass\s+(\w+)\s*:\s*public\s+Operator<\s*\1\s*>\s*\{")
_PARAMETER = re.compile(r"(.+?[\s&*>])(\w+)(?:\s*=\s*(.+))?")


class HeaderError(Exception):
    """The header declares something that no adapter can be written for."""


@dataclasses.dataclass(frozen=True)
class Parameter:
    """As it is declared, such as `const int64_t`, `dim` and `-1`."""

    type: str
    name: str
    default: str | None = None

    @property
    def is_const(self) -> bool:
        return self.type.startswith("const ")

    @property
    def bare_type(self) -> str:
        """The type without `const`, `&`, `std::` and spaces."""
        return re.sub(r"\bconst\b|\bstd::|[&\s]", "", self.type)


Overload = tuple[Parameter, ...]


@dataclasses.dataclass(frozen=True)
class Operator:
    """An abstract class."""

    qualified_name: str
    constructors: tuple[Overload, ...]
    # What an implementation overrides: the name, which is mostly `operator()`, and its overloads.
    method: str
    calls: tuple[Overload, ...]
    # The overloads of `operator()` that the class defines itself, by calling one of the above.
    shorthands: tuple[Overload, ...]


def _end_of(text: str, start: int) -> int:
    """The position of the bracket that closes the one at `start`."""
    opening = text[start]
    closing = {"(": ")", "{": "}"}[opening]
    depth = 0
    for position in range(start, len(text)):
        depth += (text[position] == opening) - (text[position] == closing)
        if depth == 0:
            return position
    raise HeaderError(f"its header has a `{opening}` that is never closed")


def _without_blocks(text: str) -> str:
    """Empties the braces outside parentheses: bodies, initialisers and nested types."""
    kept = ""
    while found := re.search(r"[({]", text):
        end = _end_of(text, found.start()) + 1
        kept += text[:end] if found[0] == "(" else text[: found.start()] + "{}"
        text = text[end:]
    return kept + text


def _overload(text: str, start: int) -> Overload:
    """The parameters in the parentheses that open at `start`."""
    pieces = [""]
    depth = 0
    for letter in text[start + 1 : _end_of(text, start)]:
        depth += (letter in "<({") - (letter in ">)}")
        if letter == "," and depth == 0:
            pieces.append("")
        else:
            pieces[-1] += letter
    parameters = []
    for piece in filter(None, (" ".join(piece.split()) for piece in pieces)):
        found = _PARAMETER.fullmatch(piece)
        if found is None or found[1].strip() == "const":
            raise HeaderError(f"its parameter `{piece}` has no name")
        parameters.append(Parameter(found[1].strip(), found[2], found[3]))
    return tuple(parameters)


def parse(header: str) -> Operator:
    """Raises `HeaderError` unless the header has one class `X : public Operator<X>`."""
    text = _COMMENT_OR_STRING.sub(lambda found: found[0] if found[0][0] == '"' else " ", header)
    text = _ATTRIBUTE.sub(" ", text)
    classes = list(_CLASS.finditer(text))
    if len(classes) != 1:
        raise HeaderError(f"its header has {len(classes)} classes `X : public Operator<X>`")
    name, start = classes[0][1], classes[0].end() - 1
    namespaces = [
        found[1]
        for found in re.finditer(r"\bnamespace\s+([\w:]+)\s*\{", text[:start])
        if _end_of(text, found.end() - 1) > start
    ]
    members = _without_blocks(text[start + 1 : _end_of(text, start)])

    constructors = [
        _overload(members, found.end() - 1)
        for found in re.finditer(rf"(?:[;}}]|public:)\s*(?:explicit\s+)?{name}\s*\(", members)
    ]
    methods, calls, shorthands = set(), [], []
    for found in re.finditer(r"\bvoid\s+(operator\(\)|\w+)\s*\(", members):
        if re.match(r"\)\s*const\s*=\s*0\s*;", members[_end_of(members, found.end() - 1) :]):
            methods.add(found[1])
            calls.append(_overload(members, found.end() - 1))
        elif found[1] == "operator()":
            shorthands.append(_overload(members, found.end() - 1))
    if len(methods) != 1 or len(calls) != len(re.findall(r"\bvirtual\b[^;{]*=\s*0\s*;", members)):
        raise HeaderError("its pure virtual functions are not overloads of one `void F(...) const`")
    if not constructors:
        raise HeaderError("it has no constructor")
    qualified = "::".join(["", *namespaces, name])
    return Operator(qualified, tuple(constructors), methods.pop(), tuple(calls), tuple(shorthands))
