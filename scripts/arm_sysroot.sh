#!/usr/bin/env bash
# Unpacks the arm64 builds of Triops's dependencies into PREFIX, for the cross compiler to link and for qemu to load.
#
# They come from the system's own package sources, which must have arm64, as Debian's do. Nothing is installed, and the
# system's package lists stay as they are.
set -euo pipefail
prefix=${1:?usage: arm_sysroot.sh PREFIX}

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir -p "$scratch/lists/partial" "$scratch/archives/partial" "$prefix"
arm64=(-qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o "Dir::State::lists=$scratch/lists"
  -o "Dir::Cache=$scratch" -o Dir::State::status=/dev/null -o Debug::NoLocking=true -o "APT::Sandbox::User=$(id -un)")
if ! apt-get "${arm64[@]}" update || ! apt-get "${arm64[@]}" install --download-only --no-install-recommends \
  libfmt-dev libhwy-dev libsleef-dev libopenblas-pthread-dev liblapacke-dev libgtest-dev libgmock-dev; then
  echo "arm_sysroot.sh: got no arm64 packages from this system's sources. Use Debian, or an Arm host." >&2
  exit 1
fi
# The cross compiler has its own C and C++ libraries.
rm "$scratch"/archives/{libc6,libgcc-s1,libstdc++6}_*.deb
for package in "$scratch"/archives/*.deb; do dpkg -x "$package" "$prefix"; done

# Installing OpenBLAS would make these links.
ln -sfr "$prefix"/usr/lib/aarch64-linux-gnu/openblas-pthread/libopenblas.so* "$prefix/usr/lib/aarch64-linux-gnu"
ln -sfr "$prefix"/usr/include/aarch64-linux-gnu/openblas-pthread/*.h "$prefix/usr/include"
touch "$prefix/ready"
