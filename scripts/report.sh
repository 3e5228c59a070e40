#!/usr/bin/env bash
# Builds, tests and times the backend for this machine's GPU, and writes a page about it to
# build/report/report.txt, also when a step fails. It sends nothing. The full logs are beside it.
#
#   scripts/report.sh [nvidia|amd]
#
# If python3, or TRIOPS_PYTHON, has a PyTorch that sees the GPU, the workloads are raced against it.
# TRIOPS_CMAKE_ARGS is added to the configure step.
# shellcheck disable=SC2317  # `step` calls the functions by name.
set -uo pipefail
cd "$(dirname "$0")/.." || exit

backend=${1:-$([[ -e /dev/kfd ]] && ! nvidia-smi -L &>/dev/null && echo amd || echo nvidia)}
if [[ $backend != nvidia && $backend != amd ]]; then
  echo "report.sh: unknown backend '$backend'; expected nvidia or amd" >&2
  exit 2
fi
out=$PWD/build/report
tree=$out/$backend
logs=$out/logs
python=${TRIOPS_PYTHON:-python3}
PATH+=:${ROCM_PATH:-/opt/rocm}/bin
status=0

rm -rf "$logs"
mkdir -p "$logs/suites"
: >"$out/report.txt"

say() { cut -c 1-200 | tee -a "$out/report.txt"; }

# Runs the function NAME with its output in NAME.log. What it writes to descriptor 3 goes into the
# report, and if it fails without writing any, its first errors or its last lines do.
step() {
  local name=$1 log=$logs/$1.log start=$SECONDS outcome=passed
  echo "Running $name; see $log" >&2
  "$name" >"$log" 2>&1 3>"$logs/summary" || outcome=FAILED status=1
  {
    printf '\n== %s %s in %d s\n' "$name" $outcome $((SECONDS - start))
    cat "$logs/summary"
    if [[ $outcome == FAILED && ! -s $logs/summary ]]; then
      grep -E -m 4 -A 4 '\b(error|Error)\b' "$log" || tail -n 12 "$log"
    fi
  } | say
  rm "$logs/summary"
  [[ $outcome == passed ]]
}

describe_machine() {
  echo "Triops $(git describe --always --dirty 2>/dev/null || echo 'without git'), backend $backend, $(date -u +%F)"
  echo "$(sed -n 's/^PRETTY_NAME="\(.*\)"/\1/p' /etc/os-release), Linux $(uname -rm), $(nproc) cores"
  if [[ $backend == nvidia ]]; then
    nvidia-smi --query-gpu=name,compute_cap,memory.total,driver_version --format=csv,noheader
  else
    rocminfo | sed -nE 's/^ *(Marketing Name: *|Name: *amdgcn-amd-amdhsa--)//p'
    echo "HIP $(hipconfig --version)"
  fi | uniq
  env | grep -E '^(HSA|HIP|ROCR|ROCBLAS)_|^CUDA_VISIBLE_DEVICES=|^TRIOPS_CMAKE_ARGS='
}

# It installs no ROCm: what `setup.sh amd` assembles can only compile.
setup() { scripts/setup.sh test && if [[ $backend == nvidia ]]; then scripts/setup.sh nvidia; fi; }

configure() {
  local arguments
  read -ra arguments <<<"${TRIOPS_CMAKE_ARGS:-}"
  # A configure step that failed may have cached what was missing then.
  if [[ ! -f $tree/build.ninja ]]; then rm -rf "$tree"; fi
  cmake --preset "$backend" -B "$tree" -DTRIOPS_BUILD_PYTHON=OFF "${arguments[@]}" || return
  sed -nE 's/^set\(CMAKE_(CXX|CUDA|HIP)_COMPILER_VERSION "(.*)"\)/\1 compiler \2/p' "$tree"/CMakeFiles/*/CMake*Compiler.cmake >&3
  grep -E '^(CMAKE_(CUDA|HIP)_ARCHITECTURES|TRIOPS_\w+_LIBRARY):' "$tree/CMakeCache.txt" | sed -E 's/:\w+=/: /' >&3
}

build() { cmake --build "$tree" --parallel "$(nproc)"; }

# Each suite has a process of its own, so that a crash or a hang hides no other. Few run at once, as
# they share the GPU's memory.
run_tests() {
  local program=$tree/tests/triops_tests
  # shellcheck disable=SC2016
  "$program" --gtest_list_tests --gtest_filter="*/$backend" | grep -E '^\w+\.$' |
    OMP_NUM_THREADS=2 OMP_WAIT_POLICY=passive xargs -P 6 -I SUITE bash -c \
      'timeout 600 "$0" --gtest_filter="$1*/$2" >"$3/$1log" 2>&1; echo "exit status $?" >>"$3/$1log"' \
      "$program" SUITE "$backend" "$logs/suites"
  cat "$logs"/suites/*.log
  awk '
    function fail(what) { if (++failed <= 12) print what substr(lines, 1, 600) }
    /^\[ RUN / { test = $NF; lines = ""; kept = 0; next }
    test && /^\[ +OK \]/ { passed++; test = "" }
    test && /^\[ +SKIPPED \]/ { skipped++; test = "" }
    test && /^\[ +FAILED +\]/ { fail(test " failed"); test = ""; explained = 1 }
    /^exit status/ {
      if (test) fail(test ($3 == 124 ? " hung" : " crashed with " $0))
      else if ($3 != 0 && $3 != 77 && !explained) { lines = ""; fail(FILENAME " ended with " $0) }
      test = ""; explained = 0
    }
    test && kept++ < 4 { lines = lines "\n    " $0 }
    END {
      print passed + 0 " passed, " failed + 0 " failed, " skipped + 0 " skipped"
      if (!passed && !failed) print "No test ran: the backend found no GPU."
      exit failed > 0 || !passed
    }' "$logs"/suites/*.log >&3
}

# They must print the same as on the CPU.
run_examples() {
  ctest --test-dir "$tree" --tests-regex "^$backend\." --exclude-regex 'spills|links' --timeout 300 \
    --output-on-failure --no-tests=error && ! grep -q 'is not present' "$tree/Testing/Temporary/LastTest.log"
}

time_calls() {
  timeout 300 "$tree/benchmarks/triops_bench" --benchmark_filter="^$backend/(bandwidth|overhead)" || return
  sed -nE "s|^$backend/([^/]+)\S* +(\S+ us) +\S+ us +1|\1 \2|p" "$logs/time_calls.log" >&3
}

# The race calls Triops directly, so `CXX=false` skips the compiling of the kernel for `triops.torch`.
build_python() {
  export PYTHONPATH=$out/site${PYTHONPATH:+:$PYTHONPATH}
  rm -rf "$out/site"
  "$python" -m pip install --target "$out/site" 'nanobind>=3.1,<4' &&
    cmake "$tree" -DTRIOPS_BUILD_PYTHON=ON -DPython_EXECUTABLE="$(command -v "$python")" &&
    cmake --build "$tree" --parallel "$(nproc)" --target triops_python &&
    CXX=false cmake --install "$tree" --component python --prefix "$out/site"
}

# The report gets the means, and the workloads that are wrong or more than 3% slower.
race_pytorch() {
  timeout 1800 "$python" benchmarks/race.py --device cuda --module triops --out "$logs/race.tsv"
  local outcome=$?
  awk -F '\t' '/^#/ { print; next } NR > 2 && $7 + 0 < 0.97 && ++shown <= 15 { print $2 ": " $7 }' "$logs/race.tsv" >&3
  return "$outcome"
}

describe_machine 2>&1 | say
# The packages may be there already under other names, so the rest is tried in any case.
step setup
if step configure && step build; then
  step run_tests
  step run_examples
  step time_calls
  if "$python" -c 'import torch; assert torch.cuda.is_available()' 2>/dev/null; then
    step build_python && step race_pytorch
  else
    printf '\n== race_pytorch skipped: %s has no PyTorch that sees the GPU\n' "$python" | say
  fi
fi
printf '\nPlease send us %s\n' "$out/report.txt"
exit $status
