"""How each array library shares, allocates and orders its arrays.

The extension calls these adapters. A library is looked for in `sys.modules` when one of its arrays
comes, and is never imported. A `device` is the index of a GPU.
"""

from __future__ import annotations

import collections
import functools
import importlib
import math
import sys
import threading
from collections.abc import Callable
from typing import Any

from triops import _core
from triops._errors import Error

# In the order of `DataType`.
DTYPES = (
    *("bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
    *("float16", "bfloat16", "float32", "float64"),
)
DLPACK = (1, 0)

Sizes = tuple[int, ...]


class Library:
    """An `Error` from `read` or `write` gets the names of the operator and the argument in front."""

    name: str
    counts_bytes = False  # In the strides of a new array.
    is_guest = False  # Its arrays may join those of another library in a call.
    is_immutable = False  # The extension allocates the results, and `adopt` takes them over.
    dtypes: tuple[Any, ...] = ()  # The library's own, for each of DTYPES.
    note_write: Any = None  # Is called with a tuple of arrays that are about to change.
    data_ptr: Any = None  # A quicker way than `read` to the address of a new array.
    storage_offset: Any = None
    # With these, the adapter sees only the tensors that it may have to divert, refuse or negate.
    is_neg: Any = None
    requires_grad: Any = None
    is_grad_enabled: Any = None
    intercepts: Any = None  # Whether a call on an array must go through PyTorch's dispatcher.
    # Pairs of a function and its usual result. If one gives another object, a call asks `enter`.
    usual_state: list[tuple[Callable[[], object], object]]

    def __init__(self, module: Any) -> None:
        self.module = module
        self.usual_state = []
        self.makers: dict[tuple[str, ...], Callable[[list[Any]], Any]] = {}
        self.held: collections.deque[tuple[Callable[[], bool], object]] = collections.deque()
        self.lock = threading.Lock()

    def refusal(self, cls: type) -> str:
        """Why no array of this subclass can be shared, or nothing."""
        return ""

    def enter(self) -> tuple[int, bool]:
        """The default float among DTYPES, and whether all calls must go through the dispatcher."""
        raise NotImplementedError

    def read(self, array: Any) -> Any:
        """A DLPack capsule, a 1-tuple of one that has bfloat16 as uint16, or an array whose type
        has DLPack's exchange functions."""
        raise NotImplementedError

    def write(self, array: Any) -> Any:
        """As `read`, for an `out`."""
        return self.read(array)

    def empty_on_host(self, shape: Sizes, strides: Sizes, dtype: Any) -> Any:
        raise Error(f"{self.name} cannot hold a result on the host")

    def empty_on_gpu(self, shape: Sizes, strides: Sizes, dtype: Any, device: int) -> Any:
        raise Error(f"{self.name} cannot hold a result on a GPU")

    def resize(self, array: Any, shape: Sizes) -> None:
        """Gives a shape to an `out` that has no elements, if the library can."""

    def stream(self, device: int) -> int:
        return 0

    def mark(self, device: int) -> Callable[[], bool]:
        """A test of whether the current stream has done the work that it has now."""
        raise NotImplementedError

    def hold(self, arrays: object, device: int) -> None:
        """Keeps host arrays alive while a copy uses them, or their memory would be handed out."""
        self.release()
        self.held.append((self.mark(device), arrays))

    def release(self) -> None:
        with self.lock:
            while self.held and self.held[0][0]():
                self.held.popleft()

    def narrows(self) -> bool:
        """Whether `adopt` would turn 64-bit integers into 32-bit ones."""
        return False

    def adopt(self, owned: Any) -> Any:
        return owned

    def columns(self, array: Any, count: int) -> tuple[Any, ...]:
        return tuple(array[:, i] for i in range(count))

    def as_complex(self, pairs: Any) -> Any:
        """Of a new array whose last dimension holds real and imaginary parts."""
        return pairs.view(f"complex{16 * pairs.itemsize}")[..., 0]

    def as_pairs(self, array: Any) -> Any:
        return array[..., None].view(array.real.dtype)

    def pairs(self, op: str, out: Any, shape: Sizes) -> Any:
        """A real view of a complex `out`, for a result of such pairs."""
        if "complex" not in str(out.dtype):
            raise Error(f"{op}: out has dtype {out.dtype}; expected a complex one")
        if math.prod(out.shape) == 0:
            self.resize(out, shape[:-1])
        return self.as_pairs(out)

    def name_results(self, key: tuple[str, ...], results: list[Any]) -> Any:
        """`key` holds the names of the operator and of its results."""
        if key not in self.makers:
            self.makers[key] = self.maker(key[0].replace(".", "_"), key[1:])
        return self.makers[key](results)

    def maker(self, name: str, fields: tuple[str, ...]) -> Callable[[list[Any]], Any]:
        return functools.partial(_named, name, fields)


@functools.cache
def _result_type(name: str, fields: tuple[str, ...]) -> Any:
    # Pickle cannot find the class by its name.
    def reduce(self: tuple[Any, ...]) -> Any:
        return _named, (name, fields, list(self))

    base = collections.namedtuple(name, fields)  # type: ignore[misc]
    return type(name, (base,), {"__slots__": (), "__module__": "triops", "__reduce__": reduce})


def _named(name: str, fields: tuple[str, ...], results: list[Any]) -> Any:
    return _result_type(name, fields)._make(results)


class PyTorch(Library):
    name = "PyTorch"

    def __init__(self, module: Any) -> None:
        super().__init__(module)
        self.dtypes = tuple(getattr(module, name) for name in DTYPES)
        self.note_write = module._C._increment_version
        self.is_neg = module.Tensor.is_neg
        self.data_ptr = module.Tensor.data_ptr
        self.storage_offset = module.Tensor.storage_offset
        self.requires_grad = module.Tensor.requires_grad
        self.is_grad_enabled = module.is_grad_enabled
        self.intercepts = self.needs_dispatcher
        self.forward_ad = module.autograd.forward_ad
        self.usual_state += [
            (module._C._is_tracing, False),
            (module._C._len_torch_dispatch_stack, 0),
            (module._C._len_torch_function_stack, 0),
            (functools.partial(vars(self.forward_ad).get, "_current_level"), -1),
            (module.get_default_dtype, module.float32),
        ]
        self.no_transform = (module._C._are_functorch_transforms_active, False)
        # Before 2.10 the attribute is missing, or is no capsule.
        exchange = getattr(module.Tensor, "__dlpack_c_exchange_api__", None)
        self.has_exchange = type(exchange).__name__ == "PyCapsule"
        # What torch.compile's kernels call does the same as the public functions, in half the time.
        guards = module._C._dynamo.guards
        if hasattr(guards, "_empty_strided_cpu"):
            vars(self)["empty_on_host"] = guards._empty_strided_cpu
        self.empty_on_current_gpu = getattr(guards, "_empty_strided_cuda", None)
        self.current_device = getattr(module._C, "_cuda_getDevice", module.cuda.current_device)
        if hasattr(module._C, "_cuda_getCurrentRawStream"):
            vars(self)["stream"] = module._C._cuda_getCurrentRawStream

    def refusal(self, cls: Any) -> str:
        if cls.__torch_dispatch__ is self.module.Tensor.__torch_dispatch__:
            return ""
        return f"is a {cls.__name__}, which defines its own operators; expected a plain tensor"

    def enter(self) -> tuple[int, bool]:
        torch = self.module
        fx = sys.modules.get("torch.fx.experimental.proxy_tensor")
        is_intercepted = (
            torch._C._is_tracing()
            or torch._C._len_torch_dispatch_stack() > 0
            or torch._C._are_functorch_transforms_active()
            or self.forward_ad._current_level >= 0
            or (fx is not None and fx.get_proxy_mode() is not None)
        )
        return self.dtypes.index(torch.get_default_dtype()), is_intercepted

    def has_tangent(self, array: Any) -> bool:
        """False below autograd and for a batch of `vmap`, where asking may be an error."""
        core = self.module._C
        return (
            self.forward_ad._current_level >= 0
            and not core._dispatch_tls_is_dispatch_key_excluded(
                core.DispatchKey.AutogradFunctionality
            )
            and not core._functorch.is_batchedtensor(array)
            and self.forward_ad.unpack_dual(array).tangent is not None
        )

    def needs_dispatcher(self, array: Any) -> bool:
        torch = self.module
        is_wrapped = torch._C._functorch.is_functorch_wrapped_tensor(array)
        # DLPack takes half a millisecond to refuse such a tensor. So once a program has used
        # `torch.func`, each call first asks whether a transform is running.
        if is_wrapped and self.no_transform not in self.usual_state:
            self.usual_state.append(self.no_transform)
        return bool(
            (array.requires_grad and torch.is_grad_enabled())
            or self.refusal(type(array))
            or array.is_meta
            or is_wrapped
            or array._is_zerotensor()
        )

    def read(self, array: Any) -> Any:
        if array.numel() and array.data_ptr() == array.storage_offset() * array.element_size():
            raise Error("has no memory; expected a plain tensor")
        if array.is_neg():  # DLPack cannot say that a view is yet to be negated.
            array = array.resolve_neg()
        return array if self.has_exchange else self.module.to_dlpack(array)

    def write(self, array: Any) -> Any:
        if array.is_neg():
            raise Error("is a negated view; expected a plain tensor")
        return self.read(array)

    def empty_on_host(self, shape: Sizes, strides: Sizes, dtype: Any) -> Any:
        return self.module.empty_strided(shape, strides, dtype=dtype, device="cpu")

    def empty_on_gpu(self, shape: Sizes, strides: Sizes, dtype: Any, device: int) -> Any:
        if self.empty_on_current_gpu and device == self.current_device():
            return self.empty_on_current_gpu(shape, strides, dtype)
        return self.module.empty_strided(shape, strides, dtype=dtype, device=f"cuda:{device}")

    def resize(self, array: Any, shape: Sizes) -> None:
        # `resize_` could move a storage that an input shares.
        array.set_(array.new_empty(shape))

    def stream(self, device: int) -> int:
        return int(self.module.cuda.current_stream(device).cuda_stream)

    def mark(self, device: int) -> Callable[[], bool]:
        event = self.module.cuda.current_stream(device).record_event()
        return lambda: bool(event.query())

    def as_complex(self, pairs: Any) -> Any:
        return self.module.view_as_complex(pairs)

    def as_pairs(self, array: Any) -> Any:
        return self.module.view_as_real(array)

    def maker(self, name: str, fields: tuple[str, ...]) -> Callable[[list[Any]], Any]:
        return getattr(self.module.return_types, name, None) or super().maker(name, fields)


def _bfloat16() -> Any:
    try:
        return importlib.import_module("ml_dtypes").bfloat16(0).dtype
    except ImportError:
        raise Error("bfloat16 in NumPy and CuPy needs the package ml_dtypes") from None


class NumPy(Library):
    name = "NumPy"
    counts_bytes = True
    is_guest = True

    def __init__(self, module: Any) -> None:
        super().__init__(module)
        self.dtypes = tuple(None if name == "bfloat16" else module.dtype(name) for name in DTYPES)

    def refusal(self, cls: type) -> str:
        if not issubclass(cls, getattr(sys.modules.get("numpy.ma"), "MaskedArray", ())):
            return ""
        return "is a masked array; expected its filled() or compressed() values"

    def export(self, array: Any) -> Any:
        return array.__dlpack__(max_version=DLPACK)

    def read(self, array: Any) -> Any:
        try:
            return self.export(array)
        except TypeError:  # Older than DLPack 1.
            return array.__dlpack__()
        except BufferError:
            if array.dtype.name != "bfloat16" or not array.dtype.isnative:
                raise
            return (self.read(array.view("uint16")),)

    def empty_on_host(self, shape: Sizes, strides: Sizes, dtype: Any) -> Any:
        dtype = _bfloat16() if dtype is None else dtype
        return sys.modules["numpy"].ndarray(shape, dtype, None, 0, strides)


class CuPy(NumPy):
    name = "CuPy"
    is_guest = False

    def export(self, array: Any) -> Any:
        # The call runs on CuPy's own stream, so there is nothing to wait for.
        return array.__dlpack__(stream=-1, max_version=DLPACK)

    def empty_on_gpu(self, shape: Sizes, strides: Sizes, dtype: Any, device: int) -> Any:
        cuda = self.module.cuda
        if device != cuda.runtime.getDevice():
            with cuda.Device(device):
                return self.empty_on_gpu(shape, strides, dtype, device)
        dtype = _bfloat16() if dtype is None else dtype
        return self.module.ndarray(
            shape, dtype, cuda.alloc(math.prod(shape) * dtype.itemsize), strides
        )

    def stream(self, device: int) -> int:
        return int(self.module.cuda.get_current_stream(device).ptr)

    def mark(self, device: int) -> Callable[[], bool]:
        with self.module.cuda.Device(device):
            event = self.module.cuda.Event(disable_timing=True)
            event.record()
        return lambda: bool(event.done)


class Jax(Library):
    name = "JAX"
    is_immutable = True

    def read(self, array: Any) -> Any:
        return array.block_until_ready().__dlpack__(max_version=DLPACK)

    def write(self, array: Any) -> Any:
        raise Error("is a JAX array, which cannot be written; expected no out")

    def narrows(self) -> bool:
        return not self.module.config.jax_enable_x64

    def adopt(self, owned: Any) -> Any:
        return self.module.numpy.from_dlpack(owned)


class AnyLibrary(Library):
    """Arrays of which only `__dlpack__` is known. The results have no more than that either."""

    name = "DLPack"
    is_immutable = True

    def read(self, array: Any) -> Any:
        try:
            return array.__dlpack__(max_version=DLPACK)
        except TypeError:  # Older than DLPack 1.
            return array.__dlpack__()

    def columns(self, array: Any, count: int) -> tuple[Any, ...]:
        return tuple(_core.column_of_owned(array, i) for i in range(count))

    def as_complex(self, pairs: Any) -> Any:
        return _core.owned_as_complex(pairs)

    def pairs(self, op: str, out: Any, shape: Sizes) -> Any:
        raise Error(f"{op}: a complex out must be a PyTorch, NumPy or CuPy array")


ANY_LIBRARY = AnyLibrary(None)

ARRAYS = (
    ("torch", "Tensor", PyTorch),
    ("numpy", "ndarray", NumPy),
    ("cupy", "ndarray", CuPy),
    ("jax", "Array", Jax),
)


_adapters: dict[str, Library] = {}


def release_held() -> None:
    for adapter in list(_adapters.values()):
        adapter.release()


def library_of(cls: type) -> Library | None:
    for name, array, adapter in ARRAYS:
        module = sys.modules.get(name)
        if issubclass(cls, getattr(module, array, ())):
            return _adapters.get(name) or _adapters.setdefault(name, adapter(module))
    return ANY_LIBRARY if hasattr(cls, "__dlpack__") else None


def pytorch() -> Any:
    return library_of(sys.modules["torch"].Tensor)


def model_for(op: str, dtype: Any, device: Any, out: Any, may_divert: bool) -> Any:
    """A small array of the library and on the device that a call without an input asks for, or
    None if the call must go through PyTorch's dispatcher."""
    loaded = [name for name, array, _ in ARRAYS if hasattr(sys.modules.get(name), array)]
    # JAX's dtypes are classes of its own, and its devices are from jaxlib.
    packages = [type(value).__module__.split(".")[0] for value in (out, device, dtype)]
    if getattr(dtype, "__module__", "") in ("numpy", "ml_dtypes"):
        packages.append("numpy")
    name = next((n for p in packages for n in loaded if p.startswith(n)), None)
    name = name or next(iter(loaded), None)
    if name is None:
        raise Error(f"{op}: no array library is imported; expected PyTorch, NumPy, CuPy or JAX")
    kind, _, index = str(device).partition(":")
    if name == "numpy" and kind == "cuda" and "cupy" in loaded:
        name = "cupy"
    module = sys.modules[name]
    if name == "torch" and may_divert and pytorch().enter()[1]:
        return None
    try:
        if name == "torch":
            return module.empty(1, device=device)
        if name == "jax":
            place = module.devices(kind)[int(index or 0)] if isinstance(device, str) else device
            return module.device_put(False, place)
        if name == "cupy" and kind != "cpu":
            with module.cuda.Device(int(index) if index else None if kind == "cuda" else device):
                return module.empty(1)
        if kind not in ("None", "cpu"):
            raise ValueError("NumPy has only the host")
        return sys.modules["numpy"].empty(1)
    except (AssertionError, IndexError, RuntimeError, TypeError, ValueError) as error:
        raise Error(f"{op}: device is {device!r}: {error}") from None


def _is_symbolic(value: Any) -> bool:
    return type(value).__name__ in ("SymInt", "SymFloat", "SymBool")


def number_like(value: Any) -> bool | int | float | None:
    """A number of the kind of a NumPy scalar, a 0-dim array or a symbolic number of PyTorch's."""
    if _is_symbolic(value):
        return value.node.pytype(0)  # type: ignore[no-any-return]
    if getattr(value, "shape", None) != ():
        return None
    library = library_of(type(value))
    if not isinstance(library, PyTorch):
        return None if library and library.refusal(type(value)) else number_of(value)
    # As a number it would lose its derivative.
    if value.requires_grad or library.has_tangent(value) or value.is_complex():
        return None
    return 0.0 if value.is_floating_point() else False if value.dtype == library.dtypes[0] else 0


def number_of(value: Any) -> bool | int | float | None:
    """The number in what `number_like` takes, unless only PyTorch's dispatcher can read it."""
    library = library_of(type(value))
    if library and library.intercepts and library.intercepts(value):
        return None
    number = value.item() if hasattr(value, "item") else None
    return number if isinstance(number, (int, float)) else None


def dtype_of(value: Any) -> int | None:
    """Takes `torch.int8`, `numpy.int8`, `numpy.dtype("int8")`, "int8" and `float` alike."""
    name = getattr(value, "__name__", None) or str(value).removeprefix("torch.")
    name = {"int": "int64", "float": "float64", "bool_": "bool"}.get(name, name)
    return DTYPES.index(name) if name in DTYPES else None
