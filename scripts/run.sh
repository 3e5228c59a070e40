#!/usr/bin/env bash
# Builds and runs the example on the best device there is. An argument picks one: cpu, nvidia or amd.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/build_example.sh sample_tokens "$@"
build/run/examples/sample_tokens "$@"
