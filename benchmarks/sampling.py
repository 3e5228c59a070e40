"""Times the sampler on every kind of row, and in the generation loop of docs/sampling.md.

    python sampling.py grid --device cuda --out times.tsv    # or cpu
    python sampling.py loop --device cuda                    # needs transformers

`grid` crosses vocabularies, batches, kinds of row and filters, and ends with the slowest points.
Times are taken as in race.py. `loop` runs one model with three samplers, and gives wall times.
"""

from __future__ import annotations

import argparse
import functools
import importlib
import itertools
import statistics
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from race import time_once
from torch import Tensor

triops = importlib.import_module("triops")

VOCABULARIES = [1000, 32000, 128256, 1 << 20]
BATCHES = {"cuda": [1, 16, 64, 256], "cpu": [1, 32]}
MAX_LOGITS = 1 << 26

# Each makes its rows from normal numbers.
KINDS: dict[str, Callable[[Tensor], Tensor]] = {
    "flat": lambda x: x,
    "peaked": lambda x: 0.3 * x - 1.5 * torch.rand_like(x).clamp(min=1e-9).log(),
    "tied": torch.zeros_like,
    "banned": lambda x: x.masked_fill(torch.rand_like(x) > 0.01, -torch.inf),
}

# A top_k beyond the vocabulary stands for half of it.
FILTERS: dict[str, dict[str, Any]] = {
    "none": {},
    "k50": {"top_k": 50, "top_p": 0.9},
    "k1000": {"top_k": 1000, "top_p": 0.9},
    "k20000": {"top_k": 20000, "top_p": 0.9},
    "p0.95": {"top_p": 0.95},
    "p0.05": {"top_p": 0.05},
    "min_p": {"min_p": 0.01},
    "probs.k20000": {"top_k": 20000},
    "probs.p0.9": {"top_p": 0.9},
}


class Point(NamedTuple):
    microseconds: float
    rows: int
    vocabulary: int
    kind: str
    filters: str


def sampler(logits: Tensor, name: str) -> Callable[[int], Tensor]:
    """Returns the call for a position."""
    rows, vocabulary = logits.shape
    filters = dict(FILTERS[name])
    if filters.get("top_k", 0) >= vocabulary:
        filters["top_k"] = vocabulary // 2
    if name.startswith("probs"):
        return lambda _: triops.sampling_probs(logits, **filters)
    seeds = torch.arange(rows, device=logits.device)
    return lambda position: triops.sample(logits, seed=seeds, position=position, **filters)


def grid(device: str, dtype: torch.dtype, runs: int) -> Iterator[list[Point]]:
    """Yields the points of each batch of logits.

    The rounds of top-p vary with the random numbers, so each run has another position.
    """
    for vocabulary, rows, kind in itertools.product(VOCABULARIES, BATCHES[device], KINDS):
        if rows * vocabulary > MAX_LOGITS:
            continue
        logits = KINDS[kind](torch.randn(rows, vocabulary, device=device)).to(dtype)
        points = []
        for name in FILTERS:
            call = sampler(logits, name)
            call(0)
            times = [time_once(functools.partial(call, run), device) for run in range(runs)]
            points.append(Point(statistics.median(times), rows, vocabulary, kind, name))
        yield points


def report_grid(device: str, dtype: torch.dtype, runs: int, out: str | None) -> None:
    print(f"{'microseconds':22}", *(f"{name:>12}" for name in FILTERS))
    points: list[Point] = []
    for line in grid(device, dtype, runs):
        label = f"{line[0].rows} x {line[0].vocabulary} {line[0].kind}"
        print(f"{label:22}", *(f"{point.microseconds:12.1f}" for point in line), flush=True)
        points += line
    print("\nThe slowest of each size, and its ratio to flat rows without a filter:")
    for (rows, vocabulary), group in itertools.groupby(points, lambda p: (p.rows, p.vocabulary)):
        plain, *others = group
        worst = max(others)
        print(
            f"{rows:4} x {vocabulary:<8} {worst.microseconds:9.1f} us "
            f"{worst.microseconds / plain.microseconds:5.1f}x  {worst.kind}, {worst.filters}"
        )
    print("The slowest of all:", max(points))
    if out:
        with open(out, "w") as file:
            for row in [Point._fields, *points]:
                print(*row, sep="\t", file=file)


TOP_K, TOP_P, PENALTY = 50, 0.9, 1.2
# It takes the logits, the tokens padded with -1, and the position to draw.
Draw = Callable[[Tensor, Tensor, int], Tensor]


def draw_by_sorting(logits: Tensor, tokens: Tensor, position: int) -> Tensor:
    """The steps of the logits processors of transformers."""
    logits, past = logits.float(), tokens[:, :position]
    seen = logits.gather(1, past)
    logits = logits.scatter(1, past, torch.where(seen < 0, seen * PENALTY, seen / PENALTY))
    logits = logits.masked_fill(logits < logits.topk(TOP_K).values[:, -1:], -torch.inf)
    ordered, order = logits.sort()
    is_cut = ordered.softmax(-1).cumsum(-1) <= 1 - TOP_P
    logits = logits.masked_fill(is_cut.scatter(1, order, is_cut), -torch.inf)
    return torch.multinomial(logits.softmax(-1), 1)[:, 0]


def draw_from_top_k(logits: Tensor, tokens: Tensor, position: int) -> Tensor:
    """The same distribution, written for speed."""
    logits, past = logits.float(), tokens[:, :position]
    seen = logits.gather(1, past)
    logits.scatter_(1, past, torch.where(seen < 0, seen * PENALTY, seen / PENALTY))
    best, order = logits.topk(TOP_K)
    probs = best.softmax(-1)
    probs.masked_fill_(probs.cumsum(-1) - probs >= TOP_P, 0)
    return order.gather(1, (probs / torch.empty_like(probs).exponential_()).argmax(1, True))[:, 0]


def draw_with_triops(seeds: Tensor, logits: Tensor, tokens: Tensor, position: int) -> Tensor:
    return triops.sample(
        logits, seed=seeds, position=position, history=tokens,
        repetition_penalty=PENALTY, top_k=TOP_K, top_p=TOP_P,
    )  # fmt: skip


def generate(model: Any, prompt: Tensor, count: int, draw: Draw) -> float:
    """Returns the milliseconds for each step."""
    wait = torch.get_device_module(prompt.device).synchronize
    rows, length = prompt.shape
    tokens = torch.full((rows, length + count), -1, device=prompt.device)
    tokens[:, :length] = prompt
    latest, cache = prompt, None
    wait()
    begin = time.perf_counter()
    for position in range(length, length + count):
        output = model(latest, past_key_values=cache)
        tokens[:, position] = draw(output.logits[:, -1], tokens, position)
        latest, cache = tokens[:, position, None], output.past_key_values
    wait()
    return (time.perf_counter() - begin) * 1e3 / count


def report_loop(device: str, dtype: torch.dtype, runs: int) -> None:
    """The model has the layers of distilgpt2, the vocabulary of Llama 3, and random weights."""
    from transformers import GPT2Config, GPT2LMHeadModel

    with torch.device(device):
        model = GPT2LMHeadModel(GPT2Config(vocab_size=128256, n_layer=6)).to(dtype).eval()
    print("rows  ms a token: sorting  from top-k    Triops   gains")
    for rows in BATCHES[device]:
        prompt = torch.randint(128256, (rows, 8), device=device)
        ours = functools.partial(draw_with_triops, torch.arange(rows, device=device))
        draws: list[Draw] = [draw_by_sorting, draw_from_top_k, ours]
        _, *rounds = (
            [generate(model, prompt, 16, draw) for draw in draws] for _ in range(runs + 1)
        )
        sorting, top_k, fused = map(statistics.median, zip(*rounds))
        print(
            f"{rows:4} {sorting:20.3f} {top_k:11.3f} {fused:9.3f}"
            f"   {sorting / fused:.2f}x {top_k / fused:.2f}x"
        )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("part", choices=["grid", "loop"])
    parser.add_argument("--device", choices=BATCHES, default="cuda")
    parser.add_argument("--dtype", choices=["bfloat16", "float16", "float32"], default="bfloat16")
    parser.add_argument("--runs", type=int, default=9)
    parser.add_argument("--out", help="a file for the points of the grid")
    args = parser.parse_args()
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    if args.part == "grid":
        report_grid(args.device, getattr(torch, args.dtype), args.runs, args.out)
    else:
        report_loop(args.device, getattr(torch, args.dtype), args.runs)


if __name__ == "__main__":
    main()
