#!/usr/bin/env bash
# Does what two vendors would, with an install of the given build and away from the checkout: builds the
# emulator's backend under the name "emu" and the example backend, and runs the conformance suite on both.
set -euo pipefail
cd "$(dirname "$0")/../.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

cmake --install "$1" --prefix "$scratch/first" >/dev/null
mv "$scratch/first" "$scratch/package"
cp -r tests/package/vendor "$scratch/project"
cp -r tests/emulator "$scratch/project/runtime"
cp -r examples/backend "$scratch/project/acme"
cd "$scratch"
cp -r package/share/triops/src/amd project/emu
sed -i -E 's/\bamd\b/emu/g' project/emu/*

# With paths relative to this folder, ccache shares the objects between runs.
export CCACHE_BASEDIR=$scratch
cmake -S project -B build -G Ninja -DCMAKE_PREFIX_PATH="$scratch/package" -DCMAKE_CXX_FLAGS=-Og \
  -DCMAKE_CXX_COMPILER_LAUNCHER="$(command -v ccache)" >/dev/null
cmake --build build --parallel "$(nproc)" -- --quiet
ctest --test-dir build --output-on-failure --no-tests=error
grep -E '^[0-9]+ passed' build/Testing/Temporary/LastTest.log

# Without the two libraries, only the calls that need them are refused.
cmake build -DWITH_LIBRARIES=OFF >/dev/null
cmake --build build --parallel "$(nproc)" -- --quiet
suite=(build/triops_conformance --backend=build/libtriops_emu.so --gtest_brief=1 --gtest_filter='Matmul*/emu:Solve*/emu')
"${suite[@]}" >report
grep -q 'passes: MatmulTest' report
grep -q 'skipped: MatmulTest.*the emu backend was built without a BLAS library' report
grep -q 'skipped: SolveTest.*the emu backend was built without a solver library' report
tail -n 1 report
echo "passed: sdk"
