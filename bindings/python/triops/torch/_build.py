"""Compiles the take-over's kernel against the PyTorch that is installed.

PyTorch's C++ interface changes from one release to the next, and its stable one cannot call the
kernel that it replaces. So the kernel's source travels with the package, in `kernel/`. Installing
compiles it there if PyTorch is present, and otherwise its first use does, into a cache.
"""

from __future__ import annotations

import fcntl
import hashlib
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import torch

import triops

SOURCES = Path(__file__).with_name("kernel")
TORCH = Path(torch.__file__).parent
# conda keeps PyTorch's headers with those of the environment.
HEADERS = [TORCH / "include", Path(sys.base_prefix, "include")]

FLAGS = ["-std=c++20", "-O2", "-DNDEBUG", "-fPIC", "-shared", "-fvisibility=hidden", "-s"]
FLAGS += [f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}"]
FLAGS += [f"-DTRIOPS_TORCH_ON_ROCM={int(bool(torch.version.hip))}"]

ADVICE = (
    "triops.torch needs a C++20 compiler once, for its kernel. Install g++ 12 or later "
    "(apt install g++, or conda install cxx-compiler), or name one in the variable CXX."
)


def file_name() -> str:
    """It differs for each build of PyTorch and each version of the sources."""
    digest = hashlib.sha256(repr((torch.__config__.show(), torch.version.git_version)).encode())
    for source in sorted([*SOURCES.glob("*.h"), *SOURCES.glob("*.cc"), Path(__file__)]):
        digest.update(source.read_bytes())
    return f"triops{triops.__version__}-torch{torch.__version__}-{digest.hexdigest()[:16]}.so"


def compile_to(target: Path) -> None:
    """The file appears whole or not at all."""
    compiler = shlex.split(os.environ.get("CXX") or "c++")
    if not shutil.which(compiler[0]):
        raise triops.Error(f"There is no {compiler[0]}. {ADVICE}")
    headers = next((folder for folder in HEADERS if (folder / "ATen").is_dir()), None)
    if headers is None:
        raise triops.Error(
            f"triops.torch needs PyTorch's C++ headers, which are not in {HEADERS[0]}. Install a "
            "PyTorch that has them, as those of pip and conda do."
        )
    partial = target.with_suffix(f".{os.getpid()}.partial")
    # The process has loaded these libraries already, so the kernel needs no path to them.
    libraries = [*SOURCES.parents[1].glob("lib/libtriops.so*"), f"-L{TORCH / 'lib'}"]
    libraries += ["-Wl,--no-as-needed", "-ltorch", "-ltorch_cpu", "-lc10"]
    command = [*compiler, *FLAGS, f"-I{SOURCES}", f"-isystem{headers}", SOURCES / "take_over.cc"]
    done = subprocess.run(
        [*map(str, command), *map(str, libraries), "-o", str(partial)],
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    if done.returncode != 0:
        partial.unlink(missing_ok=True)
        raise triops.Error(f"{done.stderr[-4000:]}\n{compiler[0]} failed, as above. {ADVICE}")
    partial.replace(target)


def cache_folder() -> Path:
    if folder := os.environ.get("TRIOPS_CACHE_DIR"):
        return Path(folder)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "triops")


def find_kernel() -> Path:
    """Of several processes that start at once, one compiles and the others wait for it."""
    name = file_name()
    for folder in (SOURCES, cache_folder()):
        if (target := folder / name).exists():
            return target
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with open(target.with_suffix(".lock"), "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not target.exists():
                print(
                    f"triops.torch: compiling its kernel for PyTorch {torch.__version__} into "
                    f"{target.parent}. This happens once, and takes under a minute.",
                    file=sys.stderr,
                    flush=True,
                )
                compile_to(target)
    except OSError as error:
        raise triops.Error(
            f"triops.torch cannot keep its kernel in {target.parent}: {error}. Name a folder that "
            "can be written in the variable TRIOPS_CACHE_DIR."
        ) from error
    return target
