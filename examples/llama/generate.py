"""Answers prompts with a language model that runs on Triops. It streams the first answer."""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

# Without this, transformers says that it has no PyTorch. Only its tokenizer is used here.
os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")

import huggingface_hub
import numpy as np
import transformers


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("scripts/generate.sh", description=__doc__)
    add = parser.add_argument
    add("prompts", nargs="+", help="several run as one batch")
    add(
        "--model",
        default="HuggingFaceTB/SmolLM2-135M-Instruct",
        help="a folder, or a name on the Hub",
    )
    add("--device", help="cpu, nvidia or amd; by default the best one")
    add("--dtype", choices=("float32", "float16", "bfloat16"), help="by default the model's")
    add("--max-tokens", type=int, default=256)
    add("--temperature", type=float, default=0.0, help="0, the default, takes the likeliest token")
    add("--top-k", type=int, default=0)
    add("--top-p", type=float, default=1.0)
    add("--seed", type=int, default=0)
    add("--raw", action="store_true", help="continue the text, without the chat template")
    add("--program", required=True, help=argparse.SUPPRESS)
    return parser.parse_args()


def find_model(name: str) -> Path:
    if Path(name).is_dir():
        return Path(name)
    files = ["*.json", "*.jinja", "model*.safetensors", "tokenizer.model"]
    try:
        folder = huggingface_hub.snapshot_download(
            name, allow_patterns=files, ignore_patterns="*/*"
        )
    except (OSError, ValueError) as error:
        sys.exit(f"{name} is no folder, and cannot be downloaded: {error}")
    return Path(folder)


def encode(tokenizer: Any, prompt: str, is_raw: bool) -> Any:
    if is_raw or not tokenizer.chat_template:
        return tokenizer.encode(prompt)
    chat = [{"role": "user", "content": prompt}]
    return tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_dict=False)


def stop_tokens(tokenizer: Any, folder: Path) -> list[int]:
    file = folder / "generation_config.json"
    listed = json.loads(file.read_text()).get("eos_token_id") if file.exists() else None
    tokens = [tokenizer.eos_token_id, *(listed if isinstance(listed, list) else [listed])]
    return [token for token in tokens if token is not None]


def main() -> int:
    options = parse_options()
    folder = find_model(options.model)
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    except (OSError, ValueError) as error:
        sys.exit(f"cannot load the tokenizer of {options.model}: {error}")

    given = {key: value for key, value in vars(options).items() if value is not None}
    settings = {key: given[key] for key in ("device", "dtype") if key in given}
    request = {key: given[key] for key in ("max_tokens", "temperature", "top_k", "top_p", "seed")}
    request["prompts"] = [encode(tokenizer, prompt, options.raw) for prompt in options.prompts]
    request["stop_tokens"] = stop_tokens(tokenizer, folder)

    streamer = transformers.TextStreamer(tokenizer, skip_special_tokens=True)
    steps = []
    command = [options.program, str(folder), json.dumps(settings)]
    with tempfile.TemporaryFile("w+") as requests:
        print(json.dumps(request), file=requests)
        requests.seek(0)
        with subprocess.Popen(command, stdin=requests, stdout=subprocess.PIPE) as program:
            for line in program.stdout or ():
                steps.append(json.loads(line)["tokens"])
                if steps[-1][0] is not None:
                    streamer.put(np.array(steps[-1][:1]))
    if program.returncode == 0:
        streamer.end()
        for tokens in list(zip(*steps))[1:]:
            answer = [token for token in tokens if token is not None]
            print("---", tokenizer.decode(answer, skip_special_tokens=True), sep="\n")
    return program.returncode


if __name__ == "__main__":
    sys.exit(main())
