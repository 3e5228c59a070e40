#!/usr/bin/env bash
# Builds and runs a user's project: against an install of the given build that was moved afterwards,
# and against a git URL of the working tree, with static libraries that are then installed too. Also
# builds the example backend against the install's SDK, and tests it as a plugin.
set -euo pipefail
cd "$(dirname "$0")/../.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp -r tests/package "$scratch/project"

use() {
  local build=$scratch/$1
  shift
  cmake -S "$scratch/project" -B "$build" -G Ninja "$@" >/dev/null
  cmake --build "$build" --parallel "$(nproc)" -- --quiet
  "$build/user"
  OMP_NUM_THREADS=4 OMP_WAIT_POLICY=active "$build/unload" "$build/libmodule.so"
  echo "passed: ${build##*/}"
}

# Fails unless the command fails with these words. CMake breaks the lines of its messages.
refuses() {
  local words=$1 output
  shift
  if output=$("$@" 2>&1) || [[ $(tr -s '\n ' ' ' <<<"$output") != *"$words"* ]]; then
    echo "expected a failure with '$words' of: $*"$'\n'"$output" >&2
    exit 1
  fi
}

cmake --install "$1" --prefix "$scratch/first" >/dev/null
mv "$scratch/first" "$scratch/moved"
use find_package -DCMAKE_PREFIX_PATH="$scratch/moved"

exported=$(nm -D --defined-only --just-symbols "$scratch"/moved/lib*/libtriops_cpu.so)
[[ $exported == triops_backend ]] || {
  echo "the backend exports more than its entry point: $exported" >&2
  exit 1
}

cp -r examples/backend "$scratch/vendor"
cmake -S "$scratch/vendor" -B "$scratch/acme" -G Ninja -DCMAKE_PREFIX_PATH="$scratch/moved" >/dev/null
cmake --build "$scratch/acme" --parallel "$(nproc)" -- --quiet
suite=("$1/tests/triops_tests" --gtest_brief=1 --backend="$scratch/acme/libtriops_acme.so")
"${suite[@]}" | sed -n '/^Conformance/,$p' | tee "$scratch/report" | grep -vE '^  (passes|skipped|missing):'
# A class, each of the two engines, and what is missing for a plan and for a call.
grep -q 'passes: IndexReadTest.TakeMatchesANaiveLoop/acme' "$scratch/report"
grep -q 'passes: CompareTest.TensorsMatchANaiveLoop/acme' "$scratch/report"
grep -q 'passes: SortingTest.SortAndArgsortMatchAStableSort/acme' "$scratch/report"
grep -q 'missing: gather on acme' "$scratch/report"
grep -q 'skipped: .*(gather: the acme backend lacks the engine Indexed)' "$scratch/report"
grep -q 'skipped: .*(arange: the acme backend lacks the engine Iota)' "$scratch/report"
refuses 'nothing may be missing' "${suite[@]}" --complete --gtest_filter='IndexReadTest.*/acme'
TRIOPS_BACKEND_PATH=$scratch/acme:$scratch/acme  "$1/tests/triops_tests" --gtest_brief=1 --implementation=1 --gtest_filter='*.ZeroMatches*/cpu'
echo "passed: plugin"

# A plugin of another SDK is refused, and a package that has none says so.
sed -i -E 's/"[0-9.]+\+[0-9a-f]+"/"another"/' "$scratch/moved/share/triops/sdk_id.cc"
cmake --build "$scratch/acme" -- --quiet
refuses 'was built with the SDK another; expected' "${suite[@]}"
cmake --install "$1" --prefix "$scratch/plain" --component Unspecified >/dev/null
refuses 'This package has no SDK in' cmake -S "$scratch/vendor" -B "$scratch/no_sdk" -DCMAKE_PREFIX_PATH="$scratch/plain"

# A program starts without a backend that cannot be loaded, and says why when it is asked for.
mkdir "$scratch/broken"
cp -a "$scratch"/moved/lib*/libtriops* "$scratch/broken"
rm "$scratch"/broken/libtriops_cpu.*
message=$(LD_LIBRARY_PATH=$scratch/broken "$1/examples/sample_tokens" cpu 2>&1 || true)
[[ $message == *"there is no cpu backend (backend: could not load"* ]]

# A missing dependency is named.
message=$(cmake -S . -B "$scratch/lacking" -DCMAKE_DISABLE_FIND_PACKAGE_hwy=ON -DTRIOPS_WITH_NVIDIA=OFF 2>&1 || true)
[[ $message == *libhwy-dev* ]]

mkdir "$scratch/repository"
cp -r CMakeLists.txt LICENSE cmake include src bindings "$scratch/repository"
git -C "$scratch/repository" init --quiet --initial-branch=main
git -C "$scratch/repository" add .
git -C "$scratch/repository" -c user.name=test -c user.email=test@localhost commit --quiet -m Snapshot
options=(-DTRIOPS_URL="file://$scratch/repository" -DBUILD_SHARED_LIBS=OFF -DTRIOPS_WITH_NVIDIA=OFF)
cmake -S "$scratch/project" -B "$scratch/fetching" "${options[@]}" -DFETCHCONTENT_BASE_DIR="$scratch" >/dev/null
# From inside the clone, the commands are those of the given build, and ccache has their objects.
export CCACHE_BASEDIR=$scratch/triops-src
mapfile -t alike < <(sed -nE 's/^(CMAKE_BUILD_TYPE|TRIOPS_WARNINGS_AS_ERRORS):/-D&/p' "$1/CMakeCache.txt")
use triops-src/build/fetch_content "${options[@]}" "${alike[@]}" -DFETCHCONTENT_SOURCE_DIR_TRIOPS="$CCACHE_BASEDIR" \
  -DCMAKE_CXX_COMPILER_LAUNCHER="$(command -v ccache)"

cmake --install "$CCACHE_BASEDIR/build/fetch_content" --prefix "$scratch/first" >/dev/null
mv "$scratch/first" "$scratch/static"
use find_package_static -DCMAKE_PREFIX_PATH="$scratch/static"
refuses 'plugins need shared ones' cmake -S "$scratch/vendor" -B "$scratch/static_sdk" -DCMAKE_PREFIX_PATH="$scratch/static"
