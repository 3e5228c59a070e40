"""Random calls for cliffs.py and growth.py. Only the number of elements is given."""

from __future__ import annotations

import random
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch
from workloads import Inputs

T = TypeVar("T")
Call = tuple[Any, ...]

# Powers of two, their neighbours, primes, and lengths that models have.
LENGTHS = [1, 2, 3, 4, 5, 7, 8, 13, 16, 17, 31, 32, 33, 64, 100, 127, 128, 129, 256, 257, 384, 509]
LENGTHS += [768, 1024, 1025, 2049, 4096, 4099, 8193, 16384, 32771, 50257, 128256, 1048583]
FLOATS = ("float32", "float32", "bfloat16", "float16", "float64")
NUMBERS = (*FLOATS, "int64", "int32", "uint8")
VIEWS = ("dense", "dense", "dense", "dense", "transposed", "sliced", "stepped", "offset")


class Point:
    """Draws the arguments of one call, and describes its choices in `words`."""

    def __init__(self, inputs: Inputs, count: int, seed: str) -> None:
        self.inputs = inputs
        self.count = count
        self.random = random.Random(seed)
        self.words: list[str] = []
        self.options: dict[str, Any] = {}
        self.dim = 0

    def pick(self, name: str, choices: Sequence[T]) -> T:
        choice = self.random.choice(choices)
        self.words.append(f"{name}={choice}" if name else str(choice))
        return choice

    def shape(self) -> list[int]:
        """Draws a shape, and sets `dim` to its last, its first or its middle dimension."""
        length = self.random.choice([n for n in LENGTHS if n < self.count] + [self.count] * 2)
        rest = self.count // length
        inner = self.random.choice([n for n in LENGTHS if n <= rest])
        shape, self.dim = self.random.choice(
            [([rest, length], 1)] * 3 + [([length, rest], 0), ([rest // inner, length, inner], 1)]
        )
        self.words.append(f"{shape} dim={self.dim}")
        return shape

    def dense(self, shape: Sequence[int], dtype: torch.dtype) -> torch.Tensor:
        if dtype.is_floating_point:
            return self.inputs.randn(*shape, dtype=dtype)
        return self.inputs.ints(min(torch.iinfo(dtype).max, 1 << 20), *shape).to(dtype)

    def view(self, shape: Sequence[int], dtype: torch.dtype) -> torch.Tensor:
        *outer, last = shape
        match self.pick("", VIEWS):
            case "transposed":
                return self.dense([*outer[:-1], last, outer[-1]], dtype).mT
            case "sliced":
                return self.dense([*outer, last + 3], dtype)[..., 1:-2]
            case "stepped":
                return self.dense([*outer, 2 * last], dtype)[..., ::2]
            case "offset":
                return self.dense([torch.Size(shape).numel() + 1], dtype)[1:].view(*shape)
        return self.dense(shape, dtype)

    def tensor(self, dtypes: Sequence[str] = NUMBERS) -> torch.Tensor:
        return self.view(self.shape(), getattr(torch, self.pick("", dtypes)))

    def partner(self, x: torch.Tensor) -> list[int]:
        """A shape that broadcasts to that of `x`."""
        kind = self.pick("other", ("full", "full", "along", "across"))
        return [
            size if kind == "full" or (d == self.dim) == (kind == "along") else 1
            for d, size in enumerate(x.shape)
        ]

    def mask(self, shape: Sequence[int]) -> torch.Tensor:
        return self.inputs.mask(self.pick("density", (0.001, 0.1, 0.5, 0.99)), *shape)

    def indices(self, bound: int, shape: Sequence[int]) -> torch.Tensor:
        match self.pick("skew", ("uniform", "uniform", "zipf", "sorted", "one")):
            case "zipf":
                return self.inputs.zipf(bound, torch.Size(shape).numel()).view(*shape)
            case "sorted":
                return self.inputs.ints(bound, *shape).flatten().sort().values.view(*shape)
            case "one":
                return self.inputs.ints(1, *shape)
        return self.inputs.ints(bound, *shape)

    def targets(self, source: torch.Tensor) -> torch.Tensor:
        """A tensor to add `source` into, which is no longer than `source` along `dim`."""
        shape = list(source.shape)
        shape[self.dim] = max(1, shape[self.dim] // self.pick("crowding", (1, 1, 8, 1000)))
        return self.dense(shape, source.dtype)

    def matrices(self, is_square: bool) -> torch.Tensor:
        """A batch with a sixteenth of `count` elements, since each costs far more work."""
        rows = self.random.choice((2, 3, 4, 5, 6, 8, 9, 12, 16, 17, 24, 32))
        columns = rows if is_square else self.random.choice((rows, max(1, rows // 2), 3))
        shape = [max(1, self.count // 16 // (rows * columns)), rows, columns]
        self.words.append(str(shape))
        x = self.view(shape, getattr(torch, self.pick("", ("float32", "float32", "float64"))))
        return x.copy_(self.inputs.spd(*shape)) if is_square else x


def unary(p: Point) -> Call:
    return (p.tensor(FLOATS),)


def whole(p: Point) -> Call:
    return (p.tensor(),)


def binary(p: Point) -> Call:
    x = p.tensor()
    return x, p.view(p.partner(x), x.dtype)


def masked(p: Point) -> Call:
    x = p.tensor()
    return x, p.mask(p.partner(x))


def masked_scatter(p: Point) -> Call:
    x, mask = masked(p)
    return x, mask, p.dense([int(mask.expand(x.shape).sum())], x.dtype)


def where(p: Point) -> Call:
    x, mask = masked(p)
    return mask, x, p.view(x.shape, x.dtype)


def along(p: Point) -> Call:
    return p.tensor(), p.dim


def along_floats(p: Point) -> Call:
    return p.tensor(FLOATS), p.dim


def gather(p: Point) -> Call:
    x = p.tensor()
    return x, p.dim, p.indices(x.size(p.dim), x.shape)


def index_select(p: Point) -> Call:
    x = p.tensor()
    return x, p.dim, p.indices(x.size(p.dim), [x.size(p.dim)])


def index_fill(p: Point) -> Call:
    x = p.tensor()
    return x, p.dim, p.indices(x.size(p.dim), [1 + x.size(p.dim) // p.pick("one_in", (2, 100))]), 1


def take(p: Point) -> Call:
    x = p.tensor()
    return x, p.indices(x.numel(), x.shape)


def scatter(p: Point) -> Call:
    x = p.tensor()
    return x, p.dim, p.inputs.rand(*x.shape).argsort(p.dim), p.view(x.shape, x.dtype)


def scatter_add(p: Point) -> Call:
    source = p.tensor()
    x = p.targets(source)
    return x, p.dim, p.indices(x.size(p.dim), source.shape), source


def index_add(p: Point) -> Call:
    source = p.tensor()
    x = p.targets(source)
    return x, p.dim, p.indices(x.size(p.dim), [source.size(p.dim)]), source


def index_copy(p: Point) -> Call:
    x = p.tensor()
    return x, p.dim, p.inputs.unique(x.size(p.dim), x.size(p.dim)), p.view(x.shape, x.dtype)


def subscript(p: Point, x: torch.Tensor) -> list[torch.Tensor | None]:
    """Selects about as many elements as `x` has, by one index, by one for each dimension, or by a
    mask."""
    gaps: list[torch.Tensor | None] = [None] * p.dim
    match p.pick("subscript", ("one", "one", "all", "mask")):
        case "all":
            return [p.indices(size, [x.numel()]) for size in x.shape]
        case "mask":
            return [*gaps, p.mask(x.shape[p.dim : p.dim + 1])]
    return [*gaps, p.indices(x.size(p.dim), [x.size(p.dim)])]


def index(p: Point) -> Call:
    x = p.tensor()
    return x, subscript(p, x)


def index_put(p: Point) -> Call:
    x, indices = index(p)
    values = p.dense(torch.ops.aten.index(x, indices).shape, x.dtype)
    return x, indices, values, p.pick("accumulate", (False, True))


def index_reduce(p: Point) -> Call:
    x, dim, indices, source = index_add(p)
    if x.numel() == x.size(dim):  # PyTorch fails an assertion on some slices of one element.
        x, dim, source = x.flatten(), 0, source.flatten()
    return x, dim, indices, source, p.pick("", ("prod", "mean", "amax"))


def embedding(p: Point) -> Call:
    weight = p.tensor(FLOATS).flatten(0, -2)
    return p.indices(len(weight), [len(weight)]), weight


def embedding_dense_backward(p: Point) -> Call:
    gradient = p.tensor(FLOATS)
    rows = max(1, gradient[..., 0].numel() // p.pick("crowding", (1, 1, 8, 1000)))
    return gradient, p.indices(rows, gradient.shape[:-1]), rows, -1, False


def nonzero_static(p: Point) -> Call:
    mask = p.mask(p.shape())
    p.options = {"size": 1 + mask.numel() // p.pick("one_in", (2, 100))}
    return (mask,)


def sort(p: Point) -> Call:
    x = p.tensor()
    p.options = {"dim": p.dim, "stable": True}
    return (x,)


def ranked(p: Point) -> Call:
    x = p.tensor()
    length = x.size(p.dim)
    ks = [k for k in (1, 2, 8, 50, 1000, length // 10, length // 2) if 0 < k <= length]
    return x, p.pick("k", ks), p.dim


def quantile(p: Point) -> Call:
    x = p.tensor(("float32", "float64"))
    return x, p.pick("q", (0.01, 0.5, 0.999)), p.dim


def aminmax(p: Point) -> Call:
    x = p.tensor()
    p.options = {"dim": p.dim}
    return (x,)


def layer_norm(p: Point) -> Call:
    x = p.tensor(FLOATS)
    return x, x.shape[-1:], p.dense(x.shape[-1:], x.dtype), p.dense(x.shape[-1:], x.dtype)


def searchsorted(p: Point) -> Call:
    x = p.tensor()
    rows = x.shape[:-1] if p.pick("rows", ("one", "each")) == "each" else ()
    most = p.count // torch.Size(rows).numel()
    length = p.pick("length", [n for n in LENGTHS if n < most] + [most])
    return p.dense([*rows, length], x.dtype).sort().values, x


def isin(p: Point) -> Call:
    tests = p.pick("tests", [n for n in LENGTHS if n < p.count] + [p.count])
    if p.pick("values", ("ids", "ids", "any")) == "any":
        x = p.tensor()
        return x, p.dense([tests], x.dtype)
    bound = p.pick("bound", (1000, 1 << 20, 1 << 24))
    spread = p.pick("spread", (1, 1 << 32))
    return p.indices(bound, p.shape()) * spread, p.indices(bound, [tests]) * spread


def bucketize(p: Point) -> Call:
    x = p.tensor()
    return x, p.dense(
        [p.pick("length", [n for n in LENGTHS if n < p.count])], x.dtype
    ).sort().values


def ids(p: Point) -> torch.Tensor:
    x = p.indices(p.pick("range", (2, 100, 5000, 50257, p.count, 4 * p.count)), [p.count])
    return x.to(getattr(torch, p.pick("", ("int64", "int32"))))


def unique(p: Point) -> Call:
    p.options = {name: p.pick(name, (False, True)) for name in ("return_inverse", "return_counts")}
    match p.pick("of", ("elements", "ids", "rows")):
        case "elements":
            return (p.tensor(),)
        case "ids":
            return (ids(p),)
    width = min(p.pick("width", (2, 3, 8, 100)), p.count)
    p.options["dim"] = 0
    return (ids(p)[: p.count // width * width].view(-1, width),)


def bincount(p: Point) -> Call:
    return ids(p), p.inputs.rand(p.count) if p.pick("weighted", (False, True)) else None


def histc(p: Point) -> Call:
    edge = p.pick("edge", (0, 3))
    return p.tensor(("float32", "float64")), p.pick("bins", (10, 256, 2048, 50257)), -edge, edge


def cat(p: Point) -> Call:
    x = p.tensor()
    parts = x.tensor_split(min(x.size(p.dim), p.pick("parts", (2, 3, 50))), p.dim)
    return [part.clone() for part in parts], p.dim


def bmm(p: Point) -> Call:
    a = p.matrices(is_square=False)
    return a, p.view(a.mT.shape, a.dtype)


def mv(p: Point) -> Call:
    x = p.tensor(FLOATS).flatten(0, -2)
    return x, p.dense([x.size(1)], x.dtype)


def linear(p: Point) -> Call:
    weight = p.tensor(FLOATS).flatten(0, -2)
    most = max(1, p.count // max(weight.shape))
    rows = min(p.pick("rows", (1, 1, 2, 8, 16, 40, 200)), most)
    return p.dense([rows, weight.size(1)], weight.dtype), weight


def solve(p: Point) -> Call:
    a = p.matrices(is_square=True)
    return a, p.dense([*a.shape[:-1], p.pick("sides", (1, 1, 3, 40))], a.dtype)


def square(p: Point) -> Call:
    return (p.matrices(is_square=True),)


def oblong(p: Point) -> Call:
    return (p.matrices(is_square=False),)


def flip(p: Point) -> Call:
    return p.tensor(), (p.dim,)


def roll(p: Point) -> Call:
    return p.tensor(), p.pick("shift", (1, -3, 64)), p.dim


def run_lengths(p: Point, total: int) -> torch.Tensor:
    """Lengths that add up to `total`: even ones, or a few huge ones among tiny ones."""
    count = max(1, total // p.pick("run", (1, 4, 30, 1000)))
    is_skewed = p.pick("", ("even", "skewed")) == "skewed"
    owners = p.inputs.zipf(count, total) if is_skewed else p.inputs.ints(count, total)
    return owners.bincount(minlength=count)


def repeat_interleave(p: Point) -> Call:
    shape = p.shape()
    repeats = run_lengths(p, shape[p.dim])
    shape[p.dim] = len(repeats)
    return p.view(shape, getattr(torch, p.pick("", NUMBERS))), repeats, p.dim


def segment_reduce(p: Point) -> Call:
    width = p.pick("width", (1, 3, 16, 128, 1025))
    data = p.view([max(1, p.count // width), width], getattr(torch, p.pick("", FLOATS)))
    p.options = {"lengths": run_lengths(p, len(data))}
    return data, p.pick("", ("sum", "mean", "max"))


def embedding_bag(p: Point) -> Call:
    width = p.pick("width", (3, 16, 64, 128, 1025))
    rows, total = (max(1, p.count // width // n) for n in (p.pick("reuse", (1, 30)), 1))
    weight = p.view([rows, width], getattr(torch, p.pick("", FLOATS)))
    lengths = run_lengths(p, total)
    p.options = {"mode": p.pick("", ("sum", "mean", "max"))}
    return p.inputs.zipf(rows, total), weight, lengths.cumsum(0) - lengths


ENGINES: dict[str, dict[str, Callable[[Point], Call]]] = {
    "map": {
        "add": binary,
        "lt": binary,
        "exp": unary,
        "masked_fill": lambda p: (*masked(p), 1),
        "where": where,
    },
    "construct": {"cat": cat, "tril": whole},
    "indexed": {
        "gather": gather,
        "index_select": index_select,
        "index_fill": index_fill,
        "take": take,
    },
    "compact": {
        "masked_select": masked,
        "masked_scatter": masked_scatter,
        "nonzero": lambda p: (p.mask(p.shape()),),
    },
    "scatter": {
        "scatter": scatter,
        "scatter_add": scatter_add,
        "index_add": index_add,
        "index_copy": index_copy,
    },
    "subscript": {
        "index": index,
        "index_put": index_put,
        "index_reduce": index_reduce,
        "embedding": embedding,
        "embedding_dense_backward": embedding_dense_backward,
        "nonzero_static": nonzero_static,
    },
    "reduce": {"sum": along, "max": along, "argmax": along, "var": along_floats},
    "roll": {"flip": flip, "roll": roll},
    "ragged": {
        "repeat_interleave": repeat_interleave,
        "segment_reduce": segment_reduce,
        "embedding_bag": embedding_bag,
    },
    "scan": {"cumsum": along},
    "order": {
        "quantile": quantile,
        "nanquantile": quantile,
        "nanmedian": along_floats,
        "aminmax": aminmax,
        "cummax": along,
        "cummin": along,
        "logcumsumexp": along_floats,
    },
    "normalize": {
        "softmax": along_floats,
        "log_softmax": along_floats,
        "logsumexp": along_floats,
        "layer_norm": layer_norm,
    },
    "sort": {"sort": sort},
    "select": {"topk": ranked, "kthvalue": ranked, "median": along, "mode": along},
    "search": {"searchsorted": searchsorted, "bucketize": bucketize, "isin": isin},
    "sets": {"unique": unique, "unique_consecutive": unique, "bincount": bincount, "histc": histc},
    "blas": {"bmm": bmm, "mv": mv, "matmul": bmm, "linear": linear},
    "linalg": {
        "linalg.solve": solve,
        "linalg.inv": square,
        "linalg.cholesky": square,
        "linalg.qr": oblong,
        "linalg.eigh": square,
        "linalg.svd": oblong,
    },
}
