#!/usr/bin/env bash
# Builds one example into build/run, for the devices of this machine. A second argument leaves out all GPUs but one: cpu, nvidia or amd.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/setup.sh build
nvidia=OFF
if [[ ${2:-nvidia} == nvidia ]] && nvidia-smi -L 2>/dev/null | grep -q '^GPU 0'; then
  scripts/setup.sh nvidia
  nvidia=ON
fi
amd=OFF
if [[ ${2:-amd} == amd && -e /dev/kfd ]] && { [[ -d /opt/rocm ]] || command -v hipconfig >/dev/null; }; then amd=ON; fi
cmake -S . -B build/run -G Ninja -DTRIOPS_WITH_NVIDIA=$nvidia -DTRIOPS_WITH_AMD=$amd >/dev/null
cmake --build build/run --target "$1" --parallel "$(nproc)"
