"""Checks examples/llama against transformers, on tiny models with random weights.

`scripts/test.sh llama` runs this. LLAMA names the program, and LLAMA_DEVICES the devices to test.
"""

import json
import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import tokenizers
import torch
import transformers

ROOT = Path(__file__).parents[2]
PROGRAM = os.environ.get("LLAMA", str(ROOT / "build/cpu/examples/llama/llama"))
for_devices = pytest.mark.parametrize("device", os.environ.get("LLAMA_DEVICES", "cpu").split())

SIZES = {
    "vocab_size": 97,
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 64,
}
# Of the four pairs in a head, one is kept, one is blended and two are slowed down.
LLAMA3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 100.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 32,
}
MODELS = {
    "llama": {"rope_parameters": LLAMA3_ROPE, "tie_word_embeddings": True},
    "qwen2": {"num_key_value_heads": 4},
    "qwen3": {"head_dim": 16},
    "qwen3_moe": {
        "head_dim": 16,
        "num_experts": 6,
        "num_experts_per_tok": 2,
        "moe_intermediate_size": 24,
        "norm_topk_prob": True,
        "num_hidden_layers": 3,
        "mlp_only_layers": [1],
    },
}
# The last one crosses to a second page while it is decoded.
PROMPTS = [[5], list(range(3, 90, 5)), list(range(60, 46, -1))]


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    """Each model and its folder. The experts are saved in shards."""
    found = {}
    for kind, settings in MODELS.items():
        torch.manual_seed(0)
        config = transformers.AutoConfig.for_model(kind, **SIZES | settings)
        model = transformers.AutoModelForCausalLM.from_config(config).eval().requires_grad_(False)
        for name, weight in model.named_parameters():
            weight.normal_(mean=1 if "norm" in name else 0, std=0.2)
        found[kind] = model, tmp_path_factory.mktemp(kind)
        model.save_pretrained(found[kind][1], max_shard_size="50KB" if "moe" in kind else "1GB")
    return found


def launch(folder, settings, request):
    command = [PROGRAM, folder, json.dumps(settings)]
    return subprocess.run(
        command, input=json.dumps(request), text=True, capture_output=True, check=False
    )


def run(folder, settings, **request):
    result = launch(folder, settings, request)
    assert result.returncode == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


def answers(steps):
    columns = zip(*(step["tokens"] for step in steps))
    return [[token for token in column if token is not None] for column in columns]


def assert_logits_match(model, prompts, steps, tolerance):
    for i, (prompt, answer) in enumerate(zip(prompts, answers(steps), strict=True)):
        rows = [
            torch.tensor(s["logits"]).view(len(prompts), -1)[i]
            for s in steps
            if s["tokens"][i] is not None
        ]
        want = model(torch.tensor([prompt + answer[:-1]])).logits[0, len(prompt) - 1 :]
        torch.testing.assert_close(torch.stack(rows), want, rtol=0, atol=tolerance)
        assert answer == torch.stack(rows).argmax(1).tolist()


@for_devices
@pytest.mark.parametrize("kind", MODELS)
def test_the_logits_are_those_of_transformers(saved, kind, device):
    model, folder = saved[kind]
    steps = run(folder, {"device": device}, prompts=PROMPTS, max_tokens=4, logits=True)
    assert list(map(len, answers(steps))) == [4, 4, 4] and len(steps) == 4
    assert_logits_match(model, PROMPTS, steps, 1e-4)


@for_devices
@pytest.mark.parametrize("kind", ["llama", "qwen3_moe"])
def test_prompts_in_pieces_mix_with_decoding_and_with_finished_sequences(saved, kind, device):
    model, folder = saved[kind]
    stop = model(torch.tensor(PROMPTS[1:2])).logits[0, -1].argmax().item()
    request = {"prompts": PROMPTS, "max_tokens": 3, "step_tokens": 12, "stop_tokens": [stop]}
    steps = run(folder, {"device": device}, logits=True, **request)
    assert answers(steps)[1] == [stop] and steps[0]["tokens"][1:] == [None, None]
    assert_logits_match(model, PROMPTS, steps, 1e-4)


@for_devices
def test_half_weights_give_nearly_the_same(saved, device):
    model, folder = saved["llama"]
    settings = {"device": device, "dtype": "bfloat16"}
    steps = run(folder, settings, prompts=PROMPTS, max_tokens=2, logits=True)
    assert_logits_match(model, PROMPTS, steps, 0.15)


def test_a_sampled_answer_follows_its_seed_and_not_its_batch(saved):
    def sample(prompts, seed):
        request = {"max_tokens": 12, "temperature": 1.5, "top_k": 40, "top_p": 0.95}
        return answers(
            run(saved["llama"][1], {"device": "cpu"}, prompts=prompts, seed=seed, **request)
        )

    together = sample([[5], [5]], 7)
    assert together[0] != together[1] and together[1:] == sample([[5]], 8)


def edit_config(folder, **changes):
    config = json.loads((folder / "config.json").read_text()) | changes
    (folder / "config.json").write_text(json.dumps(config))


@pytest.fixture
def folder(saved, tmp_path):
    """A copy of the Llama model, to change."""
    return shutil.copytree(saved["llama"][1], tmp_path / "model")


def test_a_layer_takes_ten_calls(folder):
    calls = []
    for layers in (1, 5):
        edit_config(folder, num_hidden_layers=layers)
        settings = {"device": "cpu", "random_weights": True}
        calls.append(run(folder, settings, prompts=[[1]], max_tokens=2)[-1]["calls"])
    assert calls[1] - calls[0] == 4 * 10


def test_the_configuration_of_an_older_transformers_means_the_same(saved, folder):
    scaling = {key: value for key, value in LLAMA3_ROPE.items() if key != "rope_theta"}
    edit_config(folder, rope_parameters=None, rope_scaling=scaling, rope_theta=100, head_dim=None)
    steps = run(folder, {"device": "cpu"}, prompts=PROMPTS, max_tokens=1, logits=True)
    assert_logits_match(saved["llama"][0], PROMPTS, steps, 1e-4)


def refusal(folder, **request):
    result = launch(folder, {"device": "cpu"}, {"prompts": [[1]], "max_tokens": 1} | request)
    assert (result.returncode, result.stdout) == (1, "")
    return result.stderr


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model_type": "gpt2"}, 'model_type is "gpt2"; this example supports only ["llama",'),
        ({"rope_scaling": {"rope_type": "yarn"}}, 'rope_type is "yarn"'),
        ({"rope_scaling": {"type": "linear"}}, 'type is "linear"'),
        ({"attention_bias": True}, "attention_bias is true"),
        ({"quantization_config": {"bits": 4}}, "the model is quantized"),
        ({"num_attention_heads": 0}, "num_attention_heads is 0; expected a size above 0"),
        ({"intermediate_size": 40}, "gate_proj.weight has shape [48,32]; expected [40,32]"),
        ({"tie_word_embeddings": False}, "the checkpoint has no tensor lm_head.weight"),
    ],
)
def test_a_model_that_would_go_wrong_is_refused(folder, changes, message):
    edit_config(folder, **changes)
    assert message in refusal(folder)


@pytest.mark.parametrize(("kept", "part"), [(3, "its header"), (100, "its header"), (-1, "model.")])
def test_a_truncated_file_is_refused(folder, kept, part):
    file = folder / "model.safetensors"
    file.write_bytes(data := file.read_bytes()[:kept])
    message = f"{file}: the file is truncated or damaged: its {len(data)} bytes do not hold {part}"
    assert message in refusal(folder)


def test_a_missing_shard_is_named(saved, tmp_path):
    folder = shutil.copytree(saved["qwen3_moe"][1], tmp_path / "model")
    (shard := max(folder.glob("model-*.safetensors"))).unlink()
    assert f"{shard}: cannot open the file" in refusal(folder)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"prompts": [[1], []]}, "a prompt is empty"),
        ({"prompts": [[97]]}, "token 97 is outside the vocabulary of 97"),
        ({"max_tokens": 64}, "a prompt of 1 tokens and 64 more exceed the model's context of 64"),
        ({"temperature": -1}, "temperature is -1"),
        ({"prompts": [[2**32 + 1]]}, "prompts is [[4294967297]]; expected whole numbers in range"),
        ({"max_tokens": -1}, "max_tokens is -1; expected whole numbers"),
        ({"top_k": 1.5}, "top_k is 1.5; expected whole numbers"),
        ({"temperature": "hot"}, "temperature: "),
        ({"topk": 5}, "there is no setting topk"),
    ],
)
def test_a_bad_request_is_refused(saved, changes, message):
    assert message in refusal(saved["llama"][1], **changes)


def test_generate_turns_text_into_text(folder, monkeypatch, capfd):
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({f"w{i}": i for i in range(97)}, "w0"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    template = "w9 {{ messages[0].content }}"
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=words, chat_template=template
    ).save_pretrained(folder)
    (folder / "generation_config.json").unlink()
    options = ["--program", PROGRAM, "--model", str(folder), "--device", "cpu", "--max-tokens", "5"]
    monkeypatch.setattr(sys, "argv", ["generate.py", "w1 w2", "w3", *options])
    with pytest.raises(SystemExit, match="0"):
        runpy.run_path(str(ROOT / "examples/llama/generate.py"), run_name="__main__")
    want = answers(run(folder, {"device": "cpu"}, prompts=[[9, 1, 2], [9, 3]], max_tokens=5))
    assert capfd.readouterr().out == "\n---\n".join(map(words.decode, want)) + "\n"
