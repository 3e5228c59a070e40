#!/usr/bin/env bash
# Builds and runs the example on the best device there is. An argument picks one: cpu, nvidia or amd.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/setup.sh build
nvidia=OFF
if [[ ${1:-nvidia} == nvidia ]] && nvidia-smi -L 2>/dev/null | grep -q '^GPU 0'; then
  scripts/setup.sh nvidia
  nvidia=ON
fi
amd=OFF
if [[ ${1:-amd} == amd && -e /dev/kfd ]] && { [[ -d /opt/rocm ]] || command -v hipconfig >/dev/null; }; then amd=ON; fi
cmake -S . -B build/run -G Ninja -DTRIOPS_WITH_NVIDIA=$nvidia -DTRIOPS_WITH_AMD=$amd >/dev/null
cmake --build build/run --target sample_tokens --parallel "$(nproc)"
build/run/examples/sample_tokens "$@"
