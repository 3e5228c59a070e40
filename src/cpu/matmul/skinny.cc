// Skinny GEMM: a few rows of `a` times a large `b` that is contiguous along K, such as the weight
// of a linear layer. It is bound by reading `b`, so that is neither packed nor staged: halves are
// widened in registers. A register tile takes the dot products of up to 4 rows with 3 or 4 columns.
// Those columns lie far apart, so that each continues a sequential stream through memory: on an
// EPYC, neighbouring ones reach half the bandwidth. Each dot product has one vector of sums
// whatever the tile, so a row's bits do not depend on M.

#include <algorithm>
#include <array>

#include "cpu/matmul/microkernels.h"
#include "cpu/matmul/tuning.h"
#include "cpu/primitives/memory.h"
#include "cpu/runtime/isa.h"
#include "math/convert.h"
#include "math/divider.h"

#define HWY_TARGET_INCLUDE "cpu/matmul/skinny.cc"
#include <hwy/foreach_target.h>
// Highway's own headers must follow.
#include <hwy/highway.h>

#include "cpu/primitives/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace infini::ops::inline triops_abi::cpu::matmul::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Count = std::int64_t;
using cpu::HWY_NAMESPACE::LoadWidened, cpu::HWY_NAMESPACE::StoreLaneSums;

// Loads and widens the first `count` lanes, element by element. The others are 0.
template <class D, class T>
HWY_NOINLINE hn::Vec<D> LoadFirst(D d, const T* from, Count count) {
  std::array<hn::TFromD<D>, hn::MaxLanes(D())> lanes{};
  for (Count i = 0; i < count; ++i) lanes[i] = math::Widen(from[i]);
  return hn::LoadU(d, lanes.data());
}

// Computes the tile at (`row`, `column`), whose columns are `spacing` apart. Beyond M or N it
// repeats the last row or column, and does not store that. It prefetches the columns of the next
// tile.
template <class Weight, int kRows, int kColumns>
HWY_NOINLINE void SkinnyTile(const base::MatmulLayout& layout, const base::MatmulData& data,
                             Count row, Count column, Count spacing) {
  using T = decltype(math::Widen(Weight{}));
  using D = hn::CappedTag<T, 64 / sizeof(T)>;
  constexpr Count kLanes = hn::MaxLanes(D());
  constexpr Count kLine = kCacheLine / sizeof(Weight);
  const D d;
  const auto& [batch, rows, columns, k_axis] = layout.axes;
  const Count k = k_axis.size;
  const Count ahead = column + 1 < spacing ? columns.strides[kB] : 0;
  const T* a[kRows];
  const Weight* b[kColumns];
#pragma GCC unroll 4
  for (int r = 0; r < kRows; ++r) {
    a[r] = static_cast<const T*>(data.pointers[kA]) +
           std::min(row + r, rows.size - 1) * rows.strides[kA];
  }
#pragma GCC unroll 4
  for (int c = 0; c < kColumns; ++c) {
    b[c] = static_cast<const Weight*>(data.pointers[kB]) +
           std::min(column + c * spacing, columns.size - 1) * columns.strides[kB];
  }

  constexpr int kSums = (kRows * kColumns + 3) / 4 * 4;  // They are added up four at a time.
  hn::Vec<D> sums[kSums];
#pragma GCC unroll 16
  for (auto& sum : sums) sum = hn::Zero(d);
  const auto step = [&](Count l, const auto& load) HWY_ATTR __attribute__((always_inline)) {
    hn::Vec<D> weights[kColumns];
#pragma GCC unroll 4
    for (int c = 0; c < kColumns; ++c) weights[c] = load(b[c] + l);
#pragma GCC unroll 4
    for (int r = 0; r < kRows; ++r) {
      const auto x = load(a[r] + l);
#pragma GCC unroll 4
      for (int c = 0; c < kColumns; ++c)
        sums[r * kColumns + c] = hn::MulAdd(x, weights[c], sums[r * kColumns + c]);
    }
  };
  Count l = 0;
  for (; l + kLanes <= k; l += kLanes) {
    if (l % kLine == 0) {
#pragma GCC unroll 4
      for (const Weight* const from : b) Prefetch(from, l + ahead);
    }
    step(l, [&](const auto* from) HWY_ATTR { return LoadWidened(d, from); });
  }
  if (HWY_UNLIKELY(k < kLanes)) {
    step(0, [&](const auto* from) HWY_ATTR { return LoadFirst(d, from, k); });
  } else if (l < k) {
    // The last vector ends with the row, and has zeros where it overlaps the one before.
    const auto overlap = hn::FirstN(d, static_cast<std::size_t>(l + kLanes - k));
    step(k - kLanes, [&](const auto* from)
                         HWY_ATTR { return hn::IfThenZeroElse(overlap, LoadWidened(d, from)); });
  }

  std::array<T, kSums> dots;
#pragma GCC unroll 4
  for (int s = 0; s < kSums; s += 4) StoreLaneSums(d, sums + s, dots.data() + s);
  const auto alpha = math::FromBits<T>(data.alpha);
  const auto beta = math::FromBits<T>(data.beta);
  // Most tiles are whole and have no addend. With a short K, storing is much of their work.
  if (row + kRows <= rows.size && column + (kColumns - 1) * spacing < columns.size &&
      data.pointers[kAddend] == nullptr) {
    const Count pitch = rows.strides[kOut];
    T* const out = static_cast<T*>(data.pointers[kOut]) + row * pitch + column;
#pragma GCC unroll 16
    for (int s = 0; s < kRows * kColumns; ++s)
      out[s / kColumns * pitch + s % kColumns * spacing] = alpha * dots[s];
    return;
  }
  for (Count r = 0; r < std::min<Count>(kRows, rows.size - row); ++r) {
    const auto at = [&](std::size_t operand) {
      return static_cast<T*>(data.pointers[operand]) + (row + r) * rows.strides[operand] + column;
    };
    const T* const addend = data.pointers[kAddend] != nullptr ? at(kAddend) : nullptr;
    T* const out = at(kOut);
    for (Count c = 0; c < kColumns && column + c * spacing < columns.size; ++c) {
      const T product = alpha * dots[r * kColumns + c];
      out[c * spacing] = addend != nullptr ? product + beta * addend[c * spacing] : product;
    }
  }
}

// The columns are the outer loop, so `b` comes from memory once, and `a` from the cache.
template <class Weight>
void SkinnyGemm(const base::MatmulLayout& layout, const base::MatmulData& data) {
  // 4 x 3 sums and their operands fill AVX2's 16 registers.
  constexpr int kColumns = HWY_TARGET == HWY_AVX3 ? 4 : 3;
  const Count rows = layout.size(kM);
  const Count spacing = math::CeilDiv<Count>(layout.size(kN), kColumns);
  for (Count column = 0; column < spacing; ++column) {
    for (Count row = 0; row < rows; row += kSkinnyTileRows) {
      const auto tile = rows - row == 1   ? SkinnyTile<Weight, 1, kColumns>
                        : rows - row == 2 ? SkinnyTile<Weight, 2, kColumns>
                                          : SkinnyTile<Weight, kSkinnyTileRows, kColumns>;
      tile(layout, data, row, column, spacing);
    }
  }
}

// For a `b` that is contiguous along N instead. Each row of the sums stays in the cache, and gains
// `kStreams` scaled rows of `b` at a time. Those too lie far apart.
template <class Weight>
void SkinnyGemmByRows(const base::MatmulLayout& layout, const base::MatmulData& data) {
  using D = hn::CappedTag<float, 16>;
  constexpr Count kLanes = hn::MaxLanes(D());
  constexpr Count kLine = kCacheLine / sizeof(Weight);
  constexpr int kStreams = 4;
  const D d;
  const Count height = layout.size(kM);
  const core::Axis columns = layout.axes[kN];
  const core::Axis k = layout.axes[kK];
  const auto at = [&](std::size_t operand, Count row) {
    return static_cast<float*>(data.pointers[operand]) + row * layout.stride(operand, kM);
  };
  const Count width = math::CeilDiv(columns.size, kLanes) * kLanes;
  HWY_ALIGN float sums[kSkinnyByRowsSums];
  std::fill_n(sums, height * width, 0.0F);

  const Count spacing = math::CeilDiv<Count>(k.size, kStreams);
  for (Count first = 0; first < spacing; ++first) {
    // Beyond K, a stream adds zeros.
    static constexpr Weight kZeros[kSkinnyByRowsTileN] = {};
    const Weight* b[kStreams];
    float x[kMaxThinSide][kStreams];
#pragma GCC unroll 4
    for (int s = 0; s < kStreams; ++s) {
      const Count l = first + s * spacing;
      b[s] =
          l < k.size ? static_cast<const Weight*>(data.pointers[kB]) + l * k.strides[kB] : kZeros;
      for (Count row = 0; row < height; ++row)
        x[row][s] = l < k.size ? at(kA, row)[l * k.strides[kA]] : 0;
    }
    const auto add = [&](Count j, const auto& load) HWY_ATTR __attribute__((always_inline)) {
      hn::Vec<D> weights[kStreams];
#pragma GCC unroll 4
      for (int s = 0; s < kStreams; ++s) weights[s] = load(b[s] + j);
      for (Count row = 0; row < height; ++row) {
        auto sum = hn::Load(d, sums + row * width + j);
#pragma GCC unroll 4
        for (int s = 0; s < kStreams; ++s) sum = hn::MulAdd(hn::Set(d, x[row][s]), weights[s], sum);
        hn::Store(sum, d, sums + row * width + j);
      }
    };
    const Count ahead = first + 1 < spacing ? k.strides[kB] : 0;
    Count j = 0;
    for (; j + kLanes <= columns.size; j += kLanes) {
      if (j % kLine == 0) {
#pragma GCC unroll 4
        for (const Weight* const from : b) Prefetch(from, j + ahead);
      }
      add(j, [&](const Weight* from) HWY_ATTR { return LoadWidened(d, from); });
    }
    if (j < columns.size)
      add(j, [&](const Weight* from) HWY_ATTR { return LoadFirst(d, from, columns.size - j); });
  }

  const auto alpha = math::FromBits<float>(data.alpha);
  const auto beta = math::FromBits<float>(data.beta);
  for (Count row = 0; row < height; ++row) {
    const float* const addend = data.pointers[kAddend] != nullptr ? at(kAddend, row) : nullptr;
    float* const out = at(kOut, row);
    for (Count j = 0; j < columns.size; ++j) {
      const float product = alpha * sums[row * width + j];
      out[j] = addend != nullptr ? product + beta * addend[j] : product;
    }
  }
}

}  // namespace infini::ops::inline triops_abi::cpu::matmul::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace infini::ops::inline triops_abi::cpu::matmul {

Microkernel SkinnyKernel(DataType dtype) {
  if (dtype == DataType::kFloat16) return TRIOPS_DISPATCH(SkinnyGemm<math::Float16>);
  if (dtype == DataType::kBFloat16) return TRIOPS_DISPATCH(SkinnyGemm<math::BFloat16>);
  if (dtype == DataType::kFloat32) return TRIOPS_DISPATCH(SkinnyGemm<float>);
  return TRIOPS_DISPATCH(SkinnyGemm<double>);
}

Microkernel SkinnyByRowsKernel(DataType dtype) {
  if (dtype == DataType::kFloat16) return TRIOPS_DISPATCH(SkinnyGemmByRows<math::Float16>);
  return TRIOPS_DISPATCH(SkinnyGemmByRows<math::BFloat16>);
}

}  // namespace infini::ops::inline triops_abi::cpu::matmul
#endif
