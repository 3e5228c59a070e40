#!/usr/bin/env bash
# Builds and runs a user's project: against an install of the given build that was moved afterwards,
# and against a git URL of the working tree, with static libraries that are then installed too.
set -euo pipefail
cd "$(dirname "$0")/../.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp -r tests/package "$scratch/project"

use() {
  local build=$scratch/$1
  shift
  cmake -S "$scratch/project" -B "$build" -G Ninja "$@" >/dev/null
  cmake --build "$build" --parallel "$(nproc)" | tail -n 20 | grep -v '^\[' || true
  "$build/user"
  echo "passed: ${build##*/}"
}

cmake --install "$1" --prefix "$scratch/first" >/dev/null
mv "$scratch/first" "$scratch/moved"
use find_package -DCMAKE_PREFIX_PATH="$scratch/moved"

exported=$(nm -D --defined-only --just-symbols "$scratch"/moved/lib*/libtriops_cpu.so)
[[ $exported == triops_register_cpu ]] || {
  echo "the backend exports more than its entry point: $exported" >&2
  exit 1
}

mkdir "$scratch/repository"
cp -r CMakeLists.txt LICENSE cmake include src "$scratch/repository"
git -C "$scratch/repository" init --quiet --initial-branch=main
git -C "$scratch/repository" add .
git -C "$scratch/repository" -c user.name=test -c user.email=test@localhost commit --quiet -m Snapshot
use fetch_content -DTRIOPS_URL="file://$scratch/repository" -DBUILD_SHARED_LIBS=OFF -DTRIOPS_WITH_NVIDIA=OFF

cmake --install "$scratch/fetch_content" --prefix "$scratch/static" >/dev/null
use find_package_static -DCMAKE_PREFIX_PATH="$scratch/static"
