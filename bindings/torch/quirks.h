#pragma once

// The cases in which one of ATen's kernels behaves differently from our form with the same
// parameters. Positions are those of ATen's arguments.

#include <triops.h>

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <utility>

#include "boxed.h"

namespace triops_torch {

struct Quirks {
  // Whether the call is left to PyTorch. It is asked once for each layout.
  bool (*declines)(Boxed) = [](Boxed) { return false; };
  // Whether PyTorch's first result has its first dimension innermost, and the others in row-major
  // order around it.
  bool (*is_transposed)(Boxed) = [](Boxed) { return false; };
  // On a GPU, Triops reports an integer division by zero, and PyTorch gives some value.
  bool divides = false;
  // ATen's in-place form calls the `out` form with `self` as `out`, whose dtype may not be the
  // inferred one.
  bool has_out_in_place = false;
  // On a GPU, an `out` of another shape gets no warning.
  bool resizes_silently = false;
  // A probe's tensors hold zeros in place of ones.
  bool probes_zeros = false;
};

namespace quirks {

template <bool (*kTest)(const at::Tensor&)>
bool AnyTensor(Boxed boxed) {
  return std::ranges::any_of(boxed, [](const c10::IValue& given) {
    if (given.isList()) return AnyTensor<kTest>(given.toListRef());
    return given.isTensor() && !IsAbsent(given) && kTest(given.toTensor());
  });
}

inline bool HasGaps(const at::Tensor& tensor) { return !tensor.is_contiguous(); }

inline bool IsPermuted(const at::Tensor& tensor) {
  std::int64_t outer = INT64_MAX;
  for (std::int64_t d = 0; d < tensor.dim(); ++d) {
    if (tensor.size(d) == 1 || tensor.stride(d) == 0) continue;
    if (tensor.stride(d) > std::exchange(outer, tensor.stride(d))) return true;
  }
  return false;
}

// Which of PyTorch's methods take these dtypes depends on the sizes.
inline bool IsWideUnsigned(const at::Tensor& tensor) {
  return c10::isBarebonesUnsignedType(tensor.scalar_type());
}

inline bool IsOnGpu(Boxed boxed) { return boxed[0].toTensor().is_cuda(); }

// For a fill value on the GPU that has another dtype, PyTorch synchronises, and raises at once if
// it overflows.
inline bool HasValueToConvertOnGpu(Boxed boxed) {
  return boxed.back().isTensor() && boxed.back().toTensor().is_cuda() &&
         boxed.back().toTensor().scalar_type() != boxed[0].toTensor().scalar_type();
}

// PyTorch counts the mask first, and broadcasts a single true element along the other indices.
inline bool HasMaskBesideIndex(Boxed boxed) {
  int given = 0;
  bool has_mask = false;
  for (const c10::IValue& index : boxed[1].toListRef()) {
    if (IsAbsent(index)) continue;
    ++given;
    has_mask |= index.toTensor().scalar_type() == at::kBool;
  }
  return has_mask && given > 1;
}

// A last offset short of the indices is valid in PyTorch, and only a kernel would see it.
inline bool HasLastOffsetOnGpu(Boxed boxed) { return IsOnGpu(boxed) && boxed[7].toBool(); }

// A probe's two segments of one row each would make PyTorch read beyond this data.
inline bool HasFewRows(Boxed boxed) { return boxed[0].toTensor().size(boxed[5].toInt()) < 2; }

// PyTorch refuses rows this long, as it computes ranks in float32.
inline bool IsTooLongForQuantile(Boxed boxed) {
  const at::Tensor& input = boxed[0].toTensor();
  const bool is_flat = boxed[2].isNone() || input.dim() == 0;
  return (is_flat ? input.numel() : input.size(boxed[2].toInt())) > 1 << 24;
}

inline bool HasSeveralQuantiles(Boxed boxed) {
  return boxed[1].isTensor() && boxed[1].toTensor().dim() == 1;
}

// On the CPU, PyTorch keeps each distinct slice together, so `dim` is its result's outermost
// dimension.
template <int kMinRank>
bool HasInnerSlices(Boxed boxed) {
  const std::int64_t rank = boxed[0].toTensor().dim();
  return !IsOnGpu(boxed) && rank >= kMinRank &&
         std::ranges::any_of(boxed, [rank](const c10::IValue& dim) {
           return dim.isInt() && dim.toInt() % rank != 0;
         });
}

inline constexpr Quirks kDivides{.divides = true};
inline constexpr Quirks kLogical{.has_out_in_place = true};
inline constexpr Quirks kQuantile{IsTooLongForQuantile, HasSeveralQuantiles};
inline constexpr Quirks kUnique{HasInnerSlices<3>, HasInnerSlices<2>};
// Our result is row-major, and PyTorch's follows the order of its arguments.
inline constexpr Quirks kFollowsOrder{AnyTensor<IsPermuted>};
// PyTorch warns that it copies such arguments.
inline constexpr Quirks kSearches{AnyTensor<HasGaps>};

inline constexpr std::pair<std::string_view, Quirks> kTable[] = {
    {"bucketize", kSearches},
    {"div", kDivides},
    {"embedding_bag", {HasLastOffsetOnGpu}},
    {"fmod", kDivides},
    {"index", kFollowsOrder},
    {"index_fill", {HasValueToConvertOnGpu}},
    {"index_put", {HasMaskBesideIndex}},
    {"isin", {AnyTensor<IsWideUnsigned>}},
    {"logical_and", kLogical},
    {"logical_not", kLogical},
    {"logical_or", kLogical},
    {"logical_xor", kLogical},
    {"masked_fill", {HasValueToConvertOnGpu}},
    {"masked_scatter", {.probes_zeros = true}},  // A true mask might outrun the short source.
    {"nanquantile", kQuantile},
    {"nonzero", {.is_transposed = [](Boxed) { return true; }, .resizes_silently = true}},
    {"nonzero_static", {.is_transposed = IsOnGpu}},
    {"quantile", kQuantile},
    {"remainder", kDivides},
    {"roll", kFollowsOrder},
    {"searchsorted", kSearches},
    {"segment_reduce", {HasFewRows}},
    {"unique", kUnique},
    {"unique_consecutive", kUnique},
};

}  // namespace quirks

inline Quirks QuirksOf(std::string_view op) {
  for (const auto& [name, found] : quirks::kTable) {
    if (name == op) return found;
  }
  return {};
}

}  // namespace triops_torch
