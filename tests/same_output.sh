#!/usr/bin/env bash
# Runs one PROGRAM on the CPU and on DEVICE, and compares what it prints besides the device, the time
# and the hash of bits that each device rounds in its own way. It passes any more arguments on.
set -euo pipefail
program=${1:?usage: same_output.sh PROGRAM DEVICE}
device=${2:?usage: same_output.sh PROGRAM DEVICE}

on_cpu=$("$program" cpu "${@:3}")
if ! on_device=$("$program" "$device" "${@:3}" 2>&1); then
  echo "$on_device"
  [[ $on_device == *"is not present"* ]] && exit 77
  exit 1
fi
grep "^device: $device" <<<"$on_device"
diff <(grep -vE '^(device|bits|time):' <<<"$on_cpu") <(grep -vE '^(device|bits|time):' <<<"$on_device")
