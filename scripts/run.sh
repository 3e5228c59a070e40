#!/usr/bin/env bash
# Builds and runs the example on the best device there is. An argument picks one: cpu or nvidia.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/setup.sh build
nvidia=OFF
if [[ ${1:-nvidia} == nvidia ]] && nvidia-smi -L 2>/dev/null | grep -q '^GPU 0'; then
  scripts/setup.sh nvidia
  nvidia=ON
fi
cmake -S . -B build/run -G Ninja --log-level=WARNING -DTRIOPS_WITH_NVIDIA=$nvidia >/dev/null
cmake --build build/run --target filter_logits --parallel "$(nproc)"
build/run/examples/filter_logits "$@"
