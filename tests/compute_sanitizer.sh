#!/usr/bin/env bash
# Runs the NVIDIA backend's suite in TESTS under one TOOL of compute-sanitizer, with any further flags for
# the tests. cuSOLVER's own kernels do not pass synccheck and initcheck, and are not judged there.
set -euo pipefail
tool=$1 tests=$2
shift 2
log=$(mktemp)
trap 'rm -f "$log"' EXIT

run() {
  compute-sanitizer --tool "$tool" "${options[@]}" --report-api-errors no --log-file "$log" "$tests" "$@" ||
    { cat "$log" && exit 1; }
  awk -v RS='========= \n' '/Host Frame/ && !/libcusolver/ { print; found = 1 } END { exit found }' "$log"
  tail -n 1 "$log"
}

# Some tests provoke errors of the API. Those that fork or exit hang under the tool.
filter='*/nvidia:-Lifetime*:*AtExit*'
options=(--error-exitcode 1)
if [[ $tool == racecheck ]]; then
  # With the options below, the tool itself fails on some of cuBLAS's products.
  CUDA_LAUNCH_BLOCKING=1 run --gtest_filter='Matmul*/nvidia:Linear*/nvidia'
  filter+=':Matmul*:Linear*'
fi
case $tool in
  initcheck) options=(--print-limit 0) ;; # It must see what all kernels write.
  racecheck | synccheck) options+=(--kernel-name kns=infini) ;;
esac
run --gtest_filter="$filter" "$@"
