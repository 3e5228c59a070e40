"""Reads the catalogue of a built library through the C interface, triops.h."""

import ctypes
import dataclasses
import enum
from pathlib import Path

# The version of triops.h whose structs are mirrored here.
_VERSION = (1, 0)


class Kind(enum.IntEnum):
    """What a parameter takes: the constants of triops.h without their prefix."""

    DEFAULT = 0
    TENSOR = 2
    TENSORS = 3
    FLAG = 4
    INTEGER = 5
    REAL = 7
    NUMBER = 8
    DIMS = 9
    DTYPE = 10
    TEXT = 11
    ALLOCATOR = 12


@dataclasses.dataclass(frozen=True)
class Parameter:
    """As `triops_parameter`."""

    name: str
    kind: Kind
    has_default: bool = False
    is_optional: bool = False
    has_gaps: bool = False
    is_written: bool = False
    is_complex: bool = False
    is_ignored: bool = False
    condition: str | None = None


@dataclasses.dataclass(frozen=True)
class Form:
    """One parameter list of an operator."""

    op: str
    inputs: tuple[Parameter, ...]
    results: tuple[Parameter, ...]


class _Value(ctypes.Structure):
    _fields_ = (("kind", ctypes.c_int32), ("union", ctypes.c_int64 * 2))


class _Parameter(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("kind", ctypes.c_int32),
        ("default_value", _Value),
        ("is_optional", ctypes.c_bool),
        ("has_gaps", ctypes.c_bool),
        ("is_written", ctypes.c_bool),
        ("is_complex", ctypes.c_bool),
        ("is_ignored", ctypes.c_bool),
        ("condition", ctypes.c_char_p),
    )


class _Form(ctypes.Structure):
    _fields_ = (
        ("op", ctypes.c_char_p),
        ("parameters", ctypes.POINTER(ctypes.POINTER(_Parameter))),
        ("parameter_count", ctypes.c_size_t),
        ("input_count", ctypes.c_size_t),
    )


class _Operator(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("family", ctypes.c_char_p),
        ("doc", ctypes.c_char_p),
        ("forms", ctypes.POINTER(ctypes.POINTER(_Form))),
        ("form_count", ctypes.c_size_t),
    )


def _parameter(given: _Parameter) -> Parameter:
    return Parameter(
        name=given.name.decode(),
        kind=Kind(given.kind),
        has_default=given.default_value.kind != Kind.DEFAULT,
        is_optional=given.is_optional,
        has_gaps=given.has_gaps,
        is_written=given.is_written,
        is_complex=given.is_complex,
        is_ignored=given.is_ignored,
        condition=given.condition and given.condition.decode(),
    )


def _form(given: _Form) -> Form:
    parameters = tuple(_parameter(given.parameters[i][0]) for i in range(given.parameter_count))
    return Form(given.op.decode(), parameters[: given.input_count], parameters[given.input_count :])


def read(path: Path) -> dict[str, list[Form]]:
    """The forms of each operator, by its name. Raises `OSError` if the library cannot be used."""
    library = ctypes.CDLL(str(path))
    if not hasattr(library, "triops_list_operators"):
        raise OSError(f"{path} lacks the C interface; expected libtriops.so")
    library.triops_last_error.restype = ctypes.c_char_p
    operators = ctypes.POINTER(ctypes.POINTER(_Operator))()
    count = ctypes.c_size_t()
    if library.triops_check_version(*_VERSION) or library.triops_list_operators(
        ctypes.byref(operators), ctypes.byref(count)
    ):
        raise OSError(library.triops_last_error().decode())
    listed = (operators[i][0] for i in range(count.value))
    return {
        op.name.decode(): [_form(op.forms[i][0]) for i in range(op.form_count)] for op in listed
    }
