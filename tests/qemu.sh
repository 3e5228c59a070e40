#!/usr/bin/env bash
# Runs an aarch64 PROGRAM with its ARGUMENTS under qemu, on the libraries of `scripts/setup.sh arm`. QEMU_CPU names another
# processor than Graviton 2's, which has no SVE.
#
# A death test starts its program again by argv[0], which the host's kernel could not run. So argv[0] is this script, and
# the program's path travels in the environment.
set -euo pipefail
if [[ -z ${TRIOPS_QEMU_PROGRAM:-} ]]; then
  export TRIOPS_QEMU_PROGRAM=${1:?usage: qemu.sh PROGRAM [ARGUMENT...]}
  shift
fi
libraries=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$(dirname "$0")/../build/arm-sysroot/usr/lib/aarch64-linux-gnu
exec qemu-aarch64 -cpu "${QEMU_CPU:-neoverse-n1}" -L /usr/aarch64-linux-gnu -E "LD_LIBRARY_PATH=$libraries" -0 "$0" \
  "$TRIOPS_QEMU_PROGRAM" "$@"
