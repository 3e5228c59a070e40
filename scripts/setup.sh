#!/usr/bin/env bash
# Installs the Debian or Ubuntu packages that are missing, for any of these purposes:
#   build     the library and the example (the default)
#   generate  what scripts/generate.sh needs: a tokenizer and a downloader under build/generate-env
#   test      the tests and the benchmarks too
#   pip       what `pip install` of Triops needs
#   arm       a cross compiler, qemu, and arm64's libraries under build/arm-sysroot, unless this is an Arm host
#   fuzz      clang and libFuzzer
#   lint      the linters
#   python    a Python with PyTorch, JAX, transformers and the test tools under build/python-env
#   nvidia    a CUDA compiler under build/cuda, if there is none of 12.5 or later
#   amd       a HIP SDK under build/hip, if there is no ROCm
#   rocm6, rocm7   a HIP SDK of that version under build/hip6 or build/hip7
set -euo pipefail
cd "$(dirname "$0")/.."

install_packages() {
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian or Ubuntu. Make sure that you have: $*" >&2
    return
  fi
  local package missing=() sudo=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  ((EUID == 0)) || sudo=(sudo)
  echo "Installing ${missing[*]}"
  "${sudo[@]}" apt-get update -qq
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# clang-tidy 22 skips the system's headers, and so takes half the time of 19.
install_linters() {
  local version=22
  install_packages clang-format-19 shellcheck python3-venv python3-dev
  if ! command -v clang-tidy-22 >/dev/null && command -v apt-cache >/dev/null; then
    if ((EUID == 0)); then apt-get update -qq; fi
    apt-cache show clang-tidy-22 >/dev/null 2>&1 || version=19
  fi
  install_packages clang-tidy-$version libomp-$version-dev
}

# The distributions' own CUDA is older than 12.5, so this takes NVIDIA's Python packages.
install_cuda() {
  local nvcc version
  for nvcc in build/cuda/bin/nvcc /usr/local/cuda/bin/nvcc nvcc; do
    version=$("$nvcc" --version 2>/dev/null | sed -nE 's/.*release ([0-9]+)\.([0-9]+).*/\1 * 100 + \2/p') || continue
    if ((version >= 1205)); then return; fi
    break
  done
  install_packages python3-venv
  echo "Installing CUDA 13.0 under build/cuda"
  python3 -m venv build/cuda-packages
  build/cuda-packages/bin/pip install --quiet 'cuda-toolkit[nvcc,cudart,crt,nvvm,cccl,nvtx,cublas,cusolver]==13.0.*'
  local toolkit
  toolkit=$(echo "$PWD"/build/cuda-packages/lib/python*/site-packages/nvidia/cu13)
  ln -sfn lib "$toolkit/lib64"
  ln -sfn libcudart.so.13 "$toolkit/lib/libcudart.so"
  ln -sfn "$toolkit" build/cuda
}

# install_hip_sdk FOLDER VERSION [PACKAGE...]
install_hip_sdk() {
  install_packages clang-19 lld-19 llvm-19 clang-tools-19 "${@:3}"
  if [[ -f $1/sdk.cmake ]]; then return; fi
  # The SDK takes its mirror from the package lists, which an image may have dropped.
  if ((EUID == 0)); then apt-get update -qq; fi
  scripts/hip_sdk.sh "$PWD/$1" "$2"
}

install_hip() {
  if command -v hipconfig >/dev/null || [[ -d /opt/rocm || -f build/hip/sdk.cmake ]]; then return; fi
  install_hip_sdk build/hip 5 libamdhip64-5
}

install_arm() {
  if [[ $HOSTTYPE == aarch64 ]]; then return; fi
  install_packages g++-aarch64-linux-gnu qemu-user
  if [[ ! -f build/arm-sysroot/ready ]]; then scripts/arm_sysroot.sh "$PWD/build/arm-sysroot"; fi
}

# conda-forge has a PyTorch without CUDA, a tenth the size. A machine with a GPU takes pip's.
install_python() (
  local env=$PWD/build/python-env
  local packages=(torch numpy jax ml_dtypes transformers pytest expecttest mypy 'nanobind>=3.1,<4' scikit-build-core)
  # Two steps of CI may ask at once.
  mkdir -p build && exec 9>"$env.lock" && flock 9
  if [[ -f $env/ready && $(<"$env/ready") == "${packages[*]}" ]]; then return; fi
  echo "Installing PyTorch and JAX under build/python-env"
  rm -rf "$env"
  if command -v micromamba >/dev/null && ! command -v nvidia-smi >/dev/null; then
    micromamba create --quiet --yes --no-pyc --prefix "$env" --channel conda-forge python=3.12 pytorch-cpu numpy pip
  else
    install_packages python3-venv python3-dev
    python3 -m venv "$env"
  fi
  "$env/bin/python" -m pip install --quiet --no-compile "${packages[@]}"
  echo "${packages[*]}" >"$env/ready"
)

install_tokenizer() {
  local env=$PWD/build/generate-env
  if [[ -f $env/ready ]]; then return; fi
  install_packages python3-venv
  echo "Installing a tokenizer and a downloader under build/generate-env"
  python3 -m venv "$env"
  "$env/bin/pip" install --quiet --disable-pip-version-check transformers jinja2
  touch "$env/ready"
}

build=(g++ cmake ninja-build ccache libfmt-dev libhwy-dev libsleef-dev libopenblas-dev liblapacke-dev nlohmann-json3-dev)
for purpose in "${@:-build}"; do
  case $purpose in
    build) install_packages "${build[@]}" ;;
    generate) install_tokenizer ;;
    test) install_packages "${build[@]}" git python3 libgtest-dev libgmock-dev libbenchmark-dev ;;
    pip) install_packages "${build[@]}" git python3-venv python3-dev ;;
    arm) install_arm ;;
    fuzz) install_packages clang-19 libclang-rt-19-dev libomp-19-dev ;;
    lint) install_linters ;;
    python) install_python ;;
    nvidia) install_cuda ;;
    amd) install_hip ;;
    rocm6) install_hip_sdk build/hip6 6 ;;
    rocm7) install_hip_sdk build/hip7 7 clang-22 lld-22 clang-tools-22 ;;
    *)
      echo "setup.sh: unknown purpose '$purpose'; expected build, generate, test, pip, arm, fuzz, lint, python, nvidia, amd, rocm6 or rocm7" >&2
      exit 2
      ;;
  esac
done
