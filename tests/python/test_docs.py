"""The docs' snippets compile and run."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def snippets(language):
    pattern = re.compile(rf"^```{language}\n(.*?)^```", re.MULTILINE | re.DOTALL)
    return [(page.name, text) for page in PAGES for text in pattern.findall(page.read_text())]


# What the snippets take for granted.
CONTEXT = """
#include <infini/ops.h>
#include <cmath>
#include <iostream>
#include "ops/missing_engines.h"
using namespace infini::ops;
extern void *data, *tokens;
extern Device device;
extern Handle handle;
extern Tensor a, b, bias, mask, weight, x, y;
using AcmeMap = lowering::MissingEngines::Map;
using AcmeSorter = lowering::MissingEngines::Sorter;
struct AcmeRuntime : Runtime { std::string DeviceName(int) override; };
struct AcmeTake : Take { using Take::Take; void operator()(const Tensor&, const Tensor&, const Tensor&) const override; };
"""


def test_the_cpp_snippets_compile():
    if not shutil.which("c++"):
        pytest.skip("there is no compiler")
    source = CONTEXT
    for number, (page, text) in enumerate(snippets("cpp")):
        if page == "infiniops.md":  # It is a program of InfiniOps.
            continue
        is_body = not text.startswith(("void ", '#include "'))
        source += f"void Snippet{number}(Tensor index) {{\n{text}}}\n" if is_body else text
    folders = [f"-I{ROOT}/include", f"-I{ROOT}/src"]
    command = ["c++", "-std=c++20", "-fsyntax-only", *folders, "-xc++", "-"]
    subprocess.run(command, input=source, text=True, check=True)


@pytest.mark.parametrize(("page", "text"), snippets("python"), ids=lambda x: x.split()[0])
def test_the_python_snippets_run(page, text, device):
    import torch

    import triops.torch

    names = {
        "logits": torch.randn(2, 9, device=device),
        "banned": torch.tensor([3], device=device),
        "prompt": torch.tensor([[1, 2]], device=device),
    }
    if "model" in text:
        transformers = pytest.importorskip("transformers")
        config = transformers.GPT2Config(n_layer=1, n_embd=12)
        names["model"] = transformers.GPT2LMHeadModel(config).to(device).eval()
    try:
        exec(text.replace('"cuda"', repr(device)), names)  # noqa: S102
    finally:
        triops.torch.disable()


def test_the_cmake_snippets_are_in_tested_projects():
    def read(folder):
        return (ROOT / folder / "CMakeLists.txt").read_text()

    tested = read("tests/package").replace("user", "app") + read("examples/backend")
    tested += read("tests/package/vendor").replace("emu", "acme")
    for page, text in snippets("cmake"):
        # A project may pass more arguments than the docs do.
        for line in text.splitlines():
            assert line.removesuffix(")") in tested, page
