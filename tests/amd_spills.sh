#!/usr/bin/env bash
# amd_spills.sh [--slack N] OBJECT...
#
# Fails if a kernel in the OBJECTS spills registers, or uses scratch memory, on any of their GPUs. The
# exceptions keep scalars in the lanes of vector registers, not in memory: those with a second path
# for hard data up to 16, five others up to 32, those that serve many functors or tasks up to 96, and
# the unrolled solvers of orders 16 and 32 up to 192. The pipelined GEMMs may have up to 128, and
# attention, with its many strides, 256. Those limits are for clang 19 and gfx942. For other compilers
# and GPUs, --slack lets every kernel have N more.
#
# Only Jacobi's method for float64 of order 32 may use memory, and only on RDNA: its three columns
# alone take 198 of the 256 registers there.
set -euo pipefail
slack=0
if [[ $1 == --slack ]]; then
  slack=$2
  shift 2
fi
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
if ! command -v llvm-objcopy-19 >/dev/null || ! command -v clang-offload-bundler-19 >/dev/null; then
  echo "Skipped: needs llvm-19 and clang-tools-19"
  exit 77
fi
# Version 19 does not know gfx950.
bundler=$(command -v clang-offload-bundler-22 || command -v clang-offload-bundler-19)

for object; do
  [[ $object == *.cu.o ]] || continue
  llvm-objcopy-19 --dump-section ".hip_fatbin=$scratch/bundle" "$object" /dev/null
  for target in $("$bundler" --list --type=o --input="$scratch/bundle" | grep amdgcn); do
    "$bundler" --unbundle --type=o --targets="$target" --input="$scratch/bundle" --output="$scratch/code"
    echo "architecture ${target##*--}"
    llvm-readelf-19 --notes "$scratch/code"
  done
done | awk -v slack="$slack" '
  $1 == "architecture" { architecture = $2 }
  $1 == ".name:" && $2 ~ /^_Z/ { name = $2; kernels++ }
  architecture ~ /^gfx1/ && name ~ /BatchedSmallLinalg.*AlgorithmE[34]EdLi32E/ && $1 ~ /private_segment_fixed_size|vgpr_spill_count/ && $2 <= 256 { next }
  $1 == ".sgpr_spill_count:" && $2 > 0 && $2 <= slack { allowed++; next }
  $1 == ".sgpr_spill_count:" && $2 > 0 { $2 -= slack }
  $1 == ".sgpr_spill_count:" && name ~ /JacobiRound|ModeGlobalHash|TrsmFallback|ReduceTiles.*(ScaledSums|Powers)/ && $2 <= 16 { allowed += $2 > 0; next }
  $1 == ".sgpr_spill_count:" && name ~ /TopkSelect|Gemm(Smem|Register)Tile|BatchedHouseholderQr|ReduceSegments/ && $2 <= 32 { allowed += $2 > 0; next }
  $1 == ".sgpr_spill_count:" && name ~ /BatchedSmallLinalg.*Li(16|32)E/ && $2 <= 192 { allowed += $2 > 0; next }
  $1 == ".sgpr_spill_count:" && name ~ /Elementwise(Contiguous|Rows|Transposed).*13FunctorSwitch|LinalgAuxOp|ReduceFewBags|SolveRankDeficient|SampleTopK|(SampleRejection|ProbsFindCut)ILb1/ && $2 <= 96 { allowed += $2 > 0; next }
  $1 == ".sgpr_spill_count:" && name ~ /GemmSkinny|GemmGrouped/ && $2 <= 128 { allowed += $2 > 0; next }
  $1 == ".sgpr_spill_count:" && name ~ /FlashAttention/ && $2 <= 256 { allowed += $2 > 0; next }
  $1 ~ /private_segment_fixed_size|gpr_spill_count/ && $2 > 0 { print architecture, name, $1, $2; spills++ }
  END { print kernels + 0 " kernels, " spills + 0 " spills, " allowed + 0 " with scalars in lanes"; exit spills > 0 || kernels == 0 }' | c++filt
