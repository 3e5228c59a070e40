#!/usr/bin/env bash
# Builds examples/llama, downloads a small language model, and streams its answer to a prompt:
#   scripts/generate.sh "Why is the sky blue?"
# --help lists the options, such as --model for a folder or another model.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)

{
  "$root/scripts/setup.sh" generate
  "$root/scripts/build_example.sh" llama
} >&2
exec "$root/build/generate-env/bin/python" "$root/examples/llama/generate.py" --program "$root/build/run/examples/llama/llama" "$@"
