#!/usr/bin/env bash
# Runs clang-format, shellcheck, ruff, mypy and clang-tidy on everything. Arguments, which are
# paths from the root, limit clang-tidy to those files and folders.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/setup.sh test lint python

files() { git ls-files --cached --others --exclude-standard "$@"; }

files '*.h' '*.c' '*.cc' '*.cu' '*.cuh' | xargs clang-format-19 --dry-run --Werror
files '*.sh' .ci/run | xargs shellcheck

python3 -m venv build/linters
build/linters/bin/pip install --quiet 'ruff==0.17.*' 'mypy==2.5.*' 'nanobind>=3.1,<4'
files '*.py' '*.pyi' | xargs build/linters/bin/ruff check
files '*.py' '*.pyi' | xargs build/linters/bin/ruff format --check --force-exclude
files '*.py' '*.pyi' ':!tests' | xargs build/linters/bin/mypy

# With the emulator, the GPU's sources are plain C++ to clang-tidy. Only CUDA's own files are not.
cmake --preset cpu -B build/lint -DTRIOPS_BUILD_EMULATOR=ON \
  -DTRIOPS_BUILD_PYTHON=ON -DPython_EXECUTABLE="$PWD/build/linters/bin/python" >/dev/null

export CLANG_TIDY=clang-tidy-19
if command -v clang-tidy-22 >/dev/null; then
  CLANG_TIDY="clang-tidy-22 --experimental-custom-checks --config-file=scripts/clang-tidy-22.yaml"
fi

# Skips a file that has passed with the same preprocessed text and settings.
tidy() {
  local command stamp flags=()
  command=$(sed -nE "s|^ *\"command\": \"(.* -c $PWD/$1)\",\$|\1|p" build/lint/compile_commands.json | head -n 1)
  if [[ $1 == bindings/torch/* ]]; then
    flags=(-- -std=c++20 -Iinclude -DTRIOPS_TORCH_ON_ROCM=0 -isystem "$(dirname "$(find build/python-env -type d -path '*/include/ATen' | head -n 1)")")
    command="c++ ${flags[*]:1} -o - -c $1"
  fi
  command=${command:-c++ -std=c++20 -Iinclude -o - -c $1}
  read -ra command <<<"$(sed -E 's/ -o [^ ]+ -c / -E -P -C /; s/\\//g' <<<"$command")"
  stamp=${XDG_CACHE_HOME:-$HOME/.cache}/triops-tidy/$({ echo "$CLANG_TIDY" && cat .clang-tidy scripts/*.yaml && "${command[@]}"; } | sed "s|$PWD||g" | sha256sum | cut -c 1-40)
  [[ -f $stamp ]] && return
  $CLANG_TIDY -p build/lint --quiet --extra-arg=-w "$1" "${flags[@]}" 2> >(grep -v 'warnings generated' >&2) || return 1
  mkdir -p "$(dirname "$stamp")" && touch "$stamp"
}
export -f tidy
# shellcheck disable=SC2016
files "${@:-.}" | sed -nE '\#^(src/nvidia/|benchmarks/.*\.cu$)#d; /\.(c|cc|cu)$/p' | xargs -r -n 1 -P "$(nproc)" bash -c 'tidy "$0"'
