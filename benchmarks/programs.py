"""Ordinary PyTorch programs, which know nothing of Triops. pipelines.py times them.

Each function makes its inputs, and returns the step that is timed. A step returns its outputs.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

Step = Callable[[], list[Tensor]]


@dataclass
class Setting:
    device: str
    is_small: bool = False  # For tests.
    is_pretrained: bool = False

    def pick(self, *, gpu: int, cpu: int, small: int) -> int:
        return small if self.is_small else cpu if self.device == "cpu" else gpu

    @property
    def model_dtype(self) -> torch.dtype:
        return torch.float32 if self.device == "cpu" else torch.bfloat16


def generation(setting: Setting, batch: int) -> Step:
    """Samples from distilgpt2, or from its architecture with random weights."""
    from transformers import GPT2Config, GPT2LMHeadModel

    if setting.is_pretrained:
        model = GPT2LMHeadModel.from_pretrained("distilbert/distilgpt2")
    else:
        config = GPT2Config(
            vocab_size=setting.pick(gpu=128256, cpu=50257, small=50257),
            n_layer=setting.pick(gpu=6, cpu=6, small=1),
            n_embd=setting.pick(gpu=768, cpu=768, small=48),
        )
        with torch.device(setting.device):
            model = GPT2LMHeadModel(config)
    model.to(setting.device, setting.model_dtype).eval()
    prompts = torch.randint(50000, (batch, 8), device=setting.device)

    def step() -> list[Tensor]:
        torch.manual_seed(0)
        tokens = model.generate(
            prompts,
            attention_mask=torch.ones_like(prompts),
            max_new_tokens=setting.pick(gpu=32, cpu=16, small=4),
            do_sample=True,
            top_k=50,
            top_p=0.9,
            repetition_penalty=1.2,
            pad_token_id=model.config.eos_token_id,
        )
        return [tokens]

    return step


def experts(setting: Setting) -> Step:
    """Forward and backward through 8 of 64 experts, which drop tokens beyond their capacity."""
    count, chosen = 64, 8
    tokens = setting.pick(gpu=16384, cpu=2048, small=1024)
    width = setting.pick(gpu=1024, cpu=512, small=64)
    capacity = tokens * chosen // count * 5 // 4

    def weights(*shape: int, dtype: torch.dtype = setting.model_dtype) -> Tensor:
        return nn.Parameter(torch.randn(shape, device=setting.device, dtype=dtype) / width**0.5)

    x, router = weights(tokens, width), weights(width, count, dtype=torch.float32)
    up, down = weights(count, width, width // 2), weights(count, width // 2, width)
    upstream = torch.randn_like(x)
    token = torch.arange(tokens, device=setting.device).repeat_interleave(chosen)

    def step() -> list[Tensor]:
        gate, expert = (x.float() @ router).softmax(1).topk(chosen)
        gate, expert = gate.view(-1, 1), expert.view(-1, 1)
        place = nn.functional.one_hot(expert[:, 0], count).cumsum(0).gather(1, expert) - 1
        fits = place < capacity
        slot = (expert * capacity + place.clamp(max=capacity - 1))[:, 0]
        inputs = x.new_zeros(count * capacity, width)
        inputs = inputs.index_add(0, slot, x.index_select(0, token) * fits)
        outputs = nn.functional.gelu(inputs.view(count, capacity, width) @ up) @ down
        weighted = outputs.view(-1, width).index_select(0, slot) * (gate * fits).to(x.dtype)
        y = torch.zeros_like(x).index_add(0, token, weighted)
        return [y.detach(), *torch.autograd.grad(y, [x, router, up, down], upstream)]

    return step


def _aggregate(messages: Tensor, targets: Tensor, nodes: int, reduce: str = "sum") -> Tensor:
    """Works like `scatter` in PyTorch Geometric."""
    index = targets.view(-1, *[1] * (messages.ndim - 1)).expand_as(messages)
    totals = messages.new_zeros(nodes, *messages.shape[1:])
    if reduce == "sum":
        return totals.scatter_add_(0, index, messages)
    return totals.scatter_reduce_(0, index, messages, reduce, include_self=False)


def _mean_layer(x: Tensor, sources: Tensor, targets: Tensor) -> Tensor:
    """A GraphSAGE layer."""
    degrees = _aggregate(x.new_ones(len(targets)), targets, len(x)).clamp(min=1)
    return _aggregate(x.index_select(0, sources), targets, len(x)) / degrees[:, None]


def _attention_layer(x: Tensor, sources: Tensor, targets: Tensor) -> Tensor:
    """A graph attention layer with 8 heads."""
    nodes, heads = len(x), x.view(len(x), 8, -1)
    scores = heads[..., 0].index_select(0, sources) + heads[..., 1].index_select(0, targets)
    scores = nn.functional.leaky_relu(scores, 0.2)
    peaks = _aggregate(scores.detach(), targets, nodes, "amax")
    shares = (scores - peaks.index_select(0, targets)).exp()
    shares = shares / _aggregate(shares, targets, nodes).index_select(0, targets)
    return _aggregate(heads.index_select(0, sources) * shares[..., None], targets, nodes).view_as(x)


def message_passing(setting: Setting, has_attention: bool) -> Step:
    """Forward and backward through two layers of 64 features, with ten random edges for each node."""
    edges = setting.pick(gpu=1_000_000, cpu=1_000_000, small=20_000)
    layer = _attention_layer if has_attention else _mean_layer
    sources, targets = torch.randint(edges // 10, (2, edges), device=setting.device)
    features = torch.randn(edges // 10, 64, device=setting.device)
    weights = [nn.Parameter(torch.randn(64, 64, device=setting.device) / 8) for _ in range(2)]

    def step() -> list[Tensor]:
        x = features
        for weight in weights:
            x = layer(x @ weight, sources, targets).tanh()
        return [x.detach(), *torch.autograd.grad(x.square().sum(), weights)]

    return step


def neighbours(setting: Setting) -> Step:
    """The 20 nearest points to each point of each cloud, as in DGCNN, and how far they are."""
    clouds, size = setting.pick(gpu=32, cpu=4, small=1), setting.pick(gpu=4096, cpu=4096, small=512)
    points = torch.rand(clouds, size, 3, device=setting.device)

    def step() -> list[Tensor]:
        # The square of the distance, less a term that is the same along each row.
        squares = points.square().sum(2)[:, None]
        ranks = torch.baddbmm(squares, points, points.mT, alpha=-2)
        nearest = ranks.topk(20, largest=False).indices.view(clouds, -1, 1)
        found = points.gather(1, nearest.expand(-1, -1, 3)).view(clouds, size, 20, 3)
        return [(found - points[:, :, None]).norm(dim=3)]

    return step


def pruning(setting: Setting) -> Step:
    """Zeroes the smallest 80% of the weights of 24 layers, by one threshold."""
    width = setting.pick(gpu=1024, cpu=1024, small=128)
    layers = [torch.randn(width, width, device=setting.device) for _ in range(24)]

    def step() -> list[Tensor]:
        magnitudes = torch.cat([layer.abs().flatten() for layer in layers])
        threshold = magnitudes.kthvalue(len(magnitudes) * 4 // 5).values
        return [layer.masked_fill(layer.abs() <= threshold, 0) for layer in layers]

    return step


PROGRAMS: dict[str, Callable[[Setting], Step]] = {
    "generation.one": lambda setting: generation(setting, 1),
    "generation.batch": lambda setting: generation(setting, setting.pick(gpu=128, cpu=16, small=2)),
    "experts": experts,
    "graph.mean": lambda setting: message_passing(setting, has_attention=False),
    "graph.attention": lambda setting: message_passing(setting, has_attention=True),
    "neighbours": neighbours,
    "pruning": pruning,
}
