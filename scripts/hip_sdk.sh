#!/usr/bin/env bash
# Assembles a HIP SDK in PREFIX that can compile, but not ship, the AMD backend on Debian 12. VERSION is
# that of ROCm: 5 (the default), 6 or 7.
#
# Debian 12's own ROCm (5.2) lacks gfx942, gfx1100, hipBLAS and hipSOLVER, so the headers and libraries
# are unpacked from later suites of Debian. The system's package sources stay as they are. setup.sh
# installs the compiler first, and for version 5 the runtime library, with which programs can start.
set -euo pipefail
prefix=${1:?usage: hip_sdk.sh PREFIX [VERSION]}
version=${2:-5}

runtime=$prefix/usr/lib/x86_64-linux-gnu/libamdhip64.so.$version
flags="--rocm-path=$prefix/usr -isystem $prefix/usr/include"
packages=(libamdhip64-dev libhipblas-dev libhipsolver-dev)
case $version in
  5)
    suite=trixie clang=19 runtime=/usr/lib/x86_64-linux-gnu/libamdhip64.so.5
    packages+=(libhipblas0 libhipsolver0 rocm-device-libs-17)
    ;;
  6)
    # ROCm 6.4 comes with clang 19, which cannot read the device libraries of this suite.
    suite=sid clang=19
    packages+=(libamdhip64-6 libhipblas2 libhipblas-common-dev libhipsolver0 rocm-device-libs-17/trixie)
    ;;
  7)
    suite=experimental clang=22
    packages+=(libamdhip64-7 libhipblas3 libhipblas-common-dev libhipsolver1 rocm-device-libs-22)
    ;;
  *)
    echo "hip_sdk.sh: unknown version '$version'; expected 5, 6 or 7" >&2
    exit 2
    ;;
esac
# The later runtimes need libraries that Debian 12 lacks, and CMake links a program to identify the compiler.
if ((version > 5)); then flags+=" -Wl,--allow-shlib-undefined -Qunused-arguments"; fi

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir -p "$scratch/lists/partial" "$prefix/usr/lib/cmake/hip-lang"
cd "$scratch"
# shellcheck disable=SC2016
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Codename: bookworm' | sed -n 1p)
if [[ -z $mirror ]]; then
  echo "hip_sdk.sh: found no package list of Debian 12. Run apt-get update there; elsewhere, install ROCm." >&2
  exit 1
fi
printf "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] %s main\n" "$mirror trixie" "$mirror $suite" |
  sort -u >suites.list
private=(-qq -o "Dir::Etc::sourcelist=$scratch/suites.list" -o Dir::Etc::sourceparts=-
  -o "Dir::State::lists=$scratch/lists" -o "Dir::Cache=$scratch" -o Dir::State::status=/dev/null
  -o "APT::Sandbox::User=$(id -un)")
apt-get "${private[@]}" update
apt-get "${private[@]}" --target-release $suite download "${packages[@]}"
for package in ./*.deb; do dpkg -x "$package" "$prefix"; done
if ! grep -qx "#define HIP_VERSION_MAJOR $version" "$prefix/usr/include/hip/hip_version.h"; then
  echo "hip_sdk.sh: Debian's suite $suite no longer has ROCm $version; name the one that does in this script" >&2
  exit 1
fi
ln -sfn "$(find "$prefix/usr/lib" -type d -name amdgcn | sed -n 1p)" "$prefix/usr/amdgcn"
# Clang links -lamdhip64 from here; without it CMake cannot identify the compiler.
ln -sfn "$runtime" "$prefix/usr/lib/libamdhip64.so"

# Debian's own CMake files for HIP do not work from a private prefix.
cat >"$prefix/usr/lib/cmake/hip-lang/hip-lang-config.cmake" <<CMAKE
if(NOT TARGET hip-lang::device)
  add_library(hip-lang::device INTERFACE IMPORTED)
  target_link_libraries(hip-lang::device INTERFACE $runtime)
endif()
set(_CMAKE_HIP_DEVICE_RUNTIME_TARGET hip-lang::device)
CMAKE

# For cmake -C. It comes last, as the sign that the SDK is complete.
cat >"$prefix/sdk.cmake" <<CMAKE
set(CMAKE_HIP_COMPILER clang++-$clang CACHE STRING "")
set(CMAKE_HIP_COMPILER_ROCM_ROOT "$prefix/usr" CACHE PATH "")
set(CMAKE_HIP_FLAGS "$flags" CACHE STRING "")
CMAKE
