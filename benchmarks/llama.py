"""Times examples/llama on one prompt, with random bfloat16 weights in the shape of a known model.

python benchmarks/llama.py --model llama3-8b --device nvidia --context 1024
python benchmarks/llama.py --model smollm2-135m --device cpu --transformers --llama-bench PATH

The rivals run on the CPU, with as many threads. llama.cpp's program needs the package `gguf`.
"""

from __future__ import annotations

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

KEYS = ["vocab_size", "hidden_size", "intermediate_size", "num_hidden_layers"]
KEYS += ["num_attention_heads", "num_key_value_heads", "head_dim"]
EXPERTS = {"num_experts": 128, "num_experts_per_tok": 8, "moe_intermediate_size": 768}
MODELS: dict[str, tuple[tuple[int, ...], dict[str, Any]]] = {
    "smollm2-135m": ((49152, 576, 1536, 30, 9, 3, 64), {"tie_word_embeddings": True}),
    "llama3-8b": ((128256, 4096, 14336, 32, 32, 8, 128), {}),
    "qwen3-30b-a3b": ((151936, 2048, 6144, 48, 32, 4, 128), {"model_type": "qwen3_moe", **EXPERTS}),
}


class Times(NamedTuple):
    """In seconds: the whole prompt, and then one token."""

    prefill: float
    decode: float


def config_of(name: str) -> dict[str, Any]:
    sizes, rest = MODELS[name]
    usual = {"model_type": "llama", "dtype": "bfloat16", "max_position_embeddings": 8192}
    return usual | dict(zip(KEYS, sizes)) | rest


def bytes_per_token(config: dict[str, Any], context: int) -> int:
    """The matrices and the cache that decoding must read."""
    vocabulary, width, mlp, layers, heads, key_heads, head_size = (int(config[k]) for k in KEYS)
    attention = 2 * head_size * (width * (heads + key_heads) + context * key_heads)
    if "num_experts" in config:
        mlp = config["num_experts_per_tok"] * config["moe_intermediate_size"]
    router: int = config.get("num_experts", 0) * width
    return 2 * (layers * (attention + router + 3 * width * mlp) + vocabulary * width)


def time_triops(config: dict[str, Any], folder: Path, options: argparse.Namespace) -> list[Times]:
    """A step is timed from the host: its scheduling, its copies, its graph and the wait."""
    (folder / "config.json").write_text(json.dumps(config))
    settings = {"device": options.device, "random_weights": True}
    request = {"prompts": [list(range(options.context))], "max_tokens": options.tokens + 1}
    output = subprocess.check_output(
        [options.program, folder, json.dumps(settings)],
        input=f"{json.dumps(request | {'step_tokens': options.context})}\n" * options.runs,
        env=os.environ | {"OMP_NUM_THREADS": str(options.threads)},
        text=True,
    )
    seconds = [json.loads(line)["seconds"] for line in output.splitlines()]
    return summarize(seconds, options)


def summarize(seconds: list[float], options: argparse.Namespace) -> list[Times]:
    """From the steps of all runs, one after the other."""
    steps = options.tokens + 1
    runs = [seconds[first : first + steps] for first in range(0, len(seconds), steps)]
    return [Times(run[0], statistics.median(run[1:])) for run in runs]


def make_model(config: dict[str, Any]) -> Any:
    import transformers

    return transformers.AutoModelForCausalLM.from_config(
        transformers.AutoConfig.for_model(**config)
    ).eval()


def time_transformers(model: Any, options: argparse.Namespace) -> list[Times]:
    """A bare loop, which is quicker than `generate`."""
    import torch

    torch.set_num_threads(options.threads)
    seconds = []
    with torch.inference_mode():
        for _ in range(options.runs):
            tokens, cache = torch.arange(options.context)[None], None
            for _ in range(options.tokens + 1):
                start = time.perf_counter()
                output = model(tokens, past_key_values=cache, logits_to_keep=1)
                tokens, cache = output.logits.argmax(-1), output.past_key_values
                seconds.append(time.perf_counter() - start)
    return summarize(seconds, options)


def write_gguf(model: Any, file: Path) -> None:
    """Enough for timing a Llama: it has no tokenizer, and the heads keep transformers' order."""
    import gguf
    import torch

    config = model.config
    writer = gguf.GGUFWriter(file, "llama")
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(config.vocab_size)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, weight in model.requires_grad_(False).named_parameters():
        name = names.get_name(name, try_suffixes=(".weight",))
        if weight.ndim == 1:  # llama.cpp keeps the weights of norms in float32.
            writer.add_tensor(name, weight.float().numpy())
        else:
            raw = weight.view(torch.uint8).numpy()
            writer.add_tensor(name, raw, raw_dtype=gguf.GGMLQuantizationType.BF16)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def time_llama_cpp(model: Any, folder: Path, options: argparse.Namespace) -> list[Times]:
    write_gguf(model, folder / "model.gguf")

    def seconds(prompt: int, generated: int, depth: int) -> list[float]:
        flags = {
            "-p": prompt,
            "-n": generated,
            "-d": depth,
            "-t": options.threads,
            "-r": options.runs,
        }
        command = [options.llama_bench, "-m", folder / "model.gguf", "-o", "json"]
        command += [str(word) for flag in flags.items() for word in flag]
        return [ns * 1e-9 for ns in json.loads(subprocess.check_output(command))[0]["samples_ns"]]

    decodes = [total / options.tokens for total in seconds(0, options.tokens, options.context)]
    return list(map(Times, seconds(options.context, 0, 0), decodes))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--program", default="build/run/examples/llama/llama")
    parser.add_argument("--model", choices=MODELS, default="smollm2-135m")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--context", type=int, default=256, help="the tokens of the prompt")
    parser.add_argument("--tokens", type=int, default=32, help="how many to decode")
    parser.add_argument("--runs", type=int, default=3, help="the best one counts")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--transformers", action="store_true")
    parser.add_argument("--llama-bench", help="the path of that program of llama.cpp")
    options = parser.parse_args()
    config = config_of(options.model)

    def report(engine: str, runs: list[Times]) -> None:
        prefill, decode = map(min, zip(*runs))
        rate = bytes_per_token(config, options.context) / decode
        print(f"{engine}\t{prefill * 1e3:.1f}\t{decode * 1e3:.3f}\t{rate * 1e-9:.1f}", flush=True)

    print("engine\tprefill_ms\tdecode_ms\tdecode_GB/s")
    with tempfile.TemporaryDirectory() as folder:
        report("triops", time_triops(config, Path(folder), options))
        model = make_model(config) if options.transformers or options.llama_bench else None
        if options.transformers:
            report("transformers", time_transformers(model, options))
        if options.llama_bench:
            report("llama.cpp", time_llama_cpp(model, Path(folder), options))


if __name__ == "__main__":
    main()
