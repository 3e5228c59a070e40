#!/usr/bin/env bash
# Builds into build/<name> and runs the tests, for each name that is given:
#   cpu       the CPU backend, on each instruction set (the default)
#   nvidia    the NVIDIA backend; without a GPU it is compiled, and its tests are reported as skipped
#   amd       the same for the AMD backend
#   arm       the CPU backend on aarch64: natively, or else cross-compiled and under qemu
#   rocm6, rocm7   compiles and links that backend with ROCm 6.4 or 7.2 for three GPUs, and checks for spills
#   sanitize  the CPU backend under ASan and UBSan
#   emulator  the AMD backend's sources on the emulator, in the build of sanitize
#   llama     examples/llama against transformers, on the CPU and the emulator of that build
#   threads   16 threads on shared plans, under ThreadSanitizer
#   fuzz      libFuzzer over the property tests, for TRIOPS_FUZZ_SECONDS or else 30 minutes
#   huge      the tests beyond 2^32 elements (up to 44 GB), and a million calls
#   memcheck, racecheck, initcheck, synccheck   the NVIDIA backend's suite under compute-sanitizer
#   bugs      plants bugs one at a time, and fails if the suite misses one
#   all       the three backends linked into one program
#   package   a user's project and a vendor's plugin, away from the checkout
#   sdk       the emulator's backend and the example's, built with an installed SDK and run on its suite
#   python    a wheel, installed away from the checkout: its own tests, and PyTorch's OpInfo samples
#   full      each backend, the sanitizers of the host, `huge` and `sdk`, with OpInfo's reference inputs
# TRIOPS_CMAKE_ARGS is added to the configure step. TRIOPS_PYTHON names an interpreter of your own,
# which has the packages that scripts/setup.sh lists.
set -euo pipefail
cd "$(dirname "$0")/.."

configure() {
  local arguments
  read -ra arguments <<<"${TRIOPS_CMAKE_ARGS:-}"
  if [[ $1 == nvidia || $1 == all ]]; then scripts/setup.sh nvidia; fi
  if [[ $1 == amd || $1 == all ]]; then
    scripts/setup.sh amd
    if [[ -f build/hip/sdk.cmake ]]; then arguments+=(-C build/hip/sdk.cmake); fi
  fi
  if [[ $HOSTTYPE == aarch64 ]]; then arguments+=(-DTRIOPS_BUILD_EMULATOR=OFF); fi
  cmake --preset "$1" --no-warn-unused-cli "${arguments[@]}" >/dev/null
}

build() {
  configure "$1"
  cmake --build --preset "$1" --parallel "$(nproc)"
}

# The preset names the architectures, so this takes no TRIOPS_CMAKE_ARGS.
test_rocm() {
  local tree=build/$1 library
  scripts/setup.sh "$1"
  cmake --preset "$1" -C "build/hip${1#rocm}/sdk.cmake" -DTRIOPS_WARNINGS_AS_ERRORS=ON >/dev/null
  cmake --build "$tree" --parallel "$(nproc)" --target triops_amd
  for library in hipblas hipsolver; do
    tests/amd_links.sh "$tree/lib/libtriops_amd.so" $library "build/hip${1#rocm}"/usr/lib/*/lib$library.so
  done
  # shellcheck disable=SC2046
  tests/amd_spills.sh --slack 32 $(ninja -C "$tree" -t inputs triops_amd | sed -n "s|.*\.cu\.o$|$tree/&|p")
}

# It compiles what the preset cpu does, by the same commands, so ccache shares the objects.
test_python() (
  if [[ -z ${TRIOPS_PYTHON:-} ]]; then scripts/setup.sh python; fi
  python=${TRIOPS_PYTHON:-$PWD/build/python-env/bin/python}
  site=$(mktemp -d)
  trap 'rm -rf "$site"' EXIT
  CXX=${CXX:-c++} CMAKE_ARGS=${TRIOPS_CMAKE_ARGS:-} CMAKE_BUILD_PARALLEL_LEVEL=$(nproc) \
    "$python" -m pip install --quiet --no-build-isolation --target "$site" --config-settings build-dir=build/python .
  PYTHONPATH=$site "$python" -m pytest --quiet
  PYTHONPATH=$site "$python" benchmarks/race.py --module triops --only 'masked_select.rows|index_fill.rows'
)

test_arm() {
  # Under qemu the property tests take a tenth of their cases.
  local preset=arm cases=10 objects
  if [[ $HOSTTYPE == aarch64 ]]; then preset=cpu cases=100; fi
  scripts/setup.sh arm
  configure $preset
  cmake --build build/$preset --parallel "$(nproc)"
  TRIOPS_TEST_CASES=${TRIOPS_TEST_CASES:-$cases} ctest --test-dir build/$preset --label-regex cpu --output-on-failure --no-tests=error

  # The files that use Highway must also compile where the flags allow SVE, as -mcpu=native does on Graviton 3 and Grace.
  TRIOPS_CMAKE_ARGS="${TRIOPS_CMAKE_ARGS:-} -B build/sve -DCMAKE_CXX_FLAGS=-mcpu=neoverse-v1" configure $preset
  mapfile -t objects < <(grep -rlE --include='*.cc' 'hwy/|find_loop\.h' src/cpu |
    sed 's|^src/cpu/\(.*\)|src/cpu/CMakeFiles/triops_cpu.dir/\1.o|')
  cmake --build build/sve --parallel "$(nproc)" --target "${objects[@]}"
}

# A run with the huge tests needs all the memory.
if [[ -z ${TRIOPS_TEST_HUGE:-} ]]; then export CTEST_PARALLEL_LEVEL=${CTEST_PARALLEL_LEVEL:-$(nproc)}; fi

scripts/setup.sh test
for name in "${@:-cpu}"; do
  echo "== $name"
  case $name in
    cpu | nvidia | amd | all | sanitize)
      build "$name"
      ctest --preset "$name"
      ;;
    arm) test_arm ;;
    rocm6 | rocm7) test_rocm "$name" ;;
    emulator)
      build sanitize
      ctest --preset emulator
      ;;
    llama)
      if [[ -z ${TRIOPS_PYTHON:-} ]]; then scripts/setup.sh python; fi
      build sanitize
      LLAMA=$PWD/build/sanitize/examples/llama/llama LLAMA_DEVICES="cpu amd" TRIOPS_BACKEND_PATH=$PWD/build/sanitize/tests/emulator \
        "${TRIOPS_PYTHON:-build/python-env/bin/python}" -m pytest --quiet tests/llama
      ;;
    threads)
      configure threads
      cmake --build build/threads --parallel "$(nproc)" --target threads_test
      # The sanitizer does not see how OpenMP's own threads synchronise.
      OMP_NUM_THREADS=1 setarch --addr-no-randomize build/threads/tests/threads_test
      ;;
    fuzz)
      scripts/setup.sh fuzz
      configure fuzz
      cmake --build build/fuzz --parallel "$(nproc)" --target triops_fuzz
      mkdir -p build/fuzz/corpus
      build/fuzz/tests/triops_fuzz build/fuzz/corpus -artifact_prefix=build/fuzz/ -max_len=256 -len_control=0 -entropic_scale_per_exec_time=1 \
        -max_total_time="${TRIOPS_FUZZ_SECONDS:-1800}" -timeout=60 -malloc_limit_mb=512 -print_funcs=0
      ;;
    huge)
      preset=cpu
      if command -v nvidia-smi >/dev/null; then preset=nvidia; fi
      build $preset
      TRIOPS_TEST_HUGE=1 build/$preset/tests/triops_tests --gtest_filter='Huge*:Large*:Lifetime*'
      ;;
    memcheck | racecheck | initcheck | synccheck)
      build nvidia
      tests/compute_sanitizer.sh "$name" build/nvidia/tests/triops_tests
      ;;
    bugs)
      build cpu
      build sanitize
      tests/plant_bugs.py
      ;;
    package)
      build cpu
      tests/package/check.sh "$PWD/build/cpu"
      ;;
    sdk)
      build cpu
      tests/package/sdk.sh "$PWD/build/cpu"
      ;;
    python) test_python ;;
    full)
      scripts/test.sh arm nvidia huge sanitize threads package
      # The emulator and the HIP SDK are for x86-64 only.
      if [[ $HOSTTYPE == x86_64 ]]; then scripts/test.sh cpu amd emulator llama all sdk rocm6 rocm7; fi
      PYTEST_ADDOPTS=--reference scripts/test.sh python
      ;;
    *)
      echo "test.sh: unknown name '$name'; expected one of those at the top of scripts/test.sh" >&2
      exit 2
      ;;
  esac
done
