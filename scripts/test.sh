#!/usr/bin/env bash
# Builds into build/<name> and runs the tests, for each name that is given:
#   cpu       the CPU backend, on each instruction set (the default)
#   nvidia    the NVIDIA backend; without a GPU it is compiled, and its tests are reported as skipped
#   sanitize  the CPU backend under ASan and UBSan
#   package   a project elsewhere, by find_package and by FetchContent
#   full      all of these, with the tests beyond 2^32 elements (10 GB)
# TRIOPS_CMAKE_ARGS is added to the configure step.
set -euo pipefail
cd "$(dirname "$0")/.."
read -ra cmake_args <<<"${TRIOPS_CMAKE_ARGS:-}"

build() {
  cmake --preset "$1" --log-level=WARNING "${cmake_args[@]}" >/dev/null
  cmake --build --preset "$1" --parallel "$(nproc)"
}

scripts/setup.sh test
for name in "${@:-cpu}"; do
  echo "== $name"
  case $name in
    cpu | sanitize | nvidia)
      if [[ $name == nvidia ]]; then scripts/setup.sh nvidia; fi
      build "$name"
      ctest --preset "$name"
      ;;
    package)
      build cpu
      tests/package/check.sh build/cpu
      ;;
    full)
      TRIOPS_TEST_HUGE=1 scripts/test.sh cpu nvidia
      scripts/test.sh sanitize package
      ;;
    *)
      echo "test.sh: unknown name '$name'; expected cpu, nvidia, sanitize, package or full" >&2
      exit 2
      ;;
  esac
done
