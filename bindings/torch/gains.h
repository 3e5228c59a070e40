#pragma once

// Tells from the shapes of a call whether serving it is faster than PyTorch's kernel.

#include <ATen/Context.h>

#include <algorithm>
#include <cstdint>
#include <utility>

#include "arguments.h"

namespace triops_torch {

// The shape of a tensor around the `dim` of a call: a single vector, several contiguous rows, or
// slices of fewer than `kWideSlice` elements, or of at least that many.
enum ShapeKind { kVector, kRows, kNarrow, kWide, kShapeKinds };
inline constexpr std::int64_t kWideSlice = 64;
// Repeatable sums into more bins need a sort on a GPU.
inline constexpr std::int64_t kFewBins = 4096;

inline ShapeKind KindOf(std::int64_t width, bool has_several) {
  return width >= kWideSlice ? kWide : width > 1 ? kNarrow : has_several ? kRows : kVector;
}

// triops/torch/_gains.py fills it, and has the same members.
struct Rule {
  // For each kind of shape, calls with at least `from` elements and fewer than `to` are passed on.
  std::int64_t from[kShapeKinds];
  std::int64_t to[kShapeKinds];
  // Positions among ATen's arguments: the tensor whose elements count, and the dimension.
  std::int32_t work;
  std::int32_t dim;
  // The position of an index with one entry for each slice that is read. The elements of those
  // slices then count, and not all of `work`.
  std::int32_t slices;
  // The position of a list of subscripts. What they select of `work` then counts.
  std::int32_t subscripts;
  // The position of `lengths`; `offsets` comes two positions later. Long segments count as wide.
  std::int32_t lengths;
  // The position of `minlength`, which follows `weights`. Weighted sums into many bins count as
  // wide.
  std::int32_t minlength;
  // The position of a flag with which every call is served, so that its sums always repeat.
  std::int32_t accumulate;
  // Whether the operator has no `dim` in any form. It then works along rows, and not over all.
  bool has_rows;
  // Whether `work` is an index with an entry for each element. Only if it is expanded does the call
  // move whole slices.
  bool is_by_element;
  // Whether every call is served while PyTorch is asked for deterministic algorithms.
  bool sums_by_index;
};

inline bool IsServed(const Rule& rule, ShapeKind kind, std::int64_t count) {
  return count < rule.from[kind] || count >= rule.to[kind];
}

// Integer subscripts select single elements, or slices of what follows them. Those that are applied
// to each of several rows count as rows. A mask is faster in Triops at every size, as PyTorch first
// converts it to indices.
inline bool SubscriptsGain(const Rule& rule, const at::Tensor& table, Boxed subscripts) {
  if (std::cmp_greater(subscripts.size(), table.dim())) return false;
  std::int64_t selected = 1, rows = 1;
  for (std::size_t dim = 0; dim < subscripts.size(); ++dim) {
    if (IsAbsent(subscripts[dim])) {
      rows *= table.sizes()[dim];
    } else if (subscripts[dim].toTensor().scalar_type() == at::kBool) {
      return true;
    } else {
      selected = std::max(selected, subscripts[dim].toTensor().numel());
    }
  }
  const std::int64_t width = c10::multiply_integers(table.sizes().slice(subscripts.size()));
  return IsServed(rule, KindOf(width, rows > 1), rows * selected * width);
}

inline bool Gains(const Rule& rule, Boxed boxed) {
  if (rule.work == kAbsent) return true;
  if (rule.sums_by_index && at::globalContext().deterministicAlgorithms()) return true;
  if (rule.accumulate != kAbsent && boxed[rule.accumulate].toBool()) return true;
  const c10::IValue& given = boxed[rule.work];
  if (rule.subscripts != kAbsent)
    return SubscriptsGain(rule, given.toTensor(), boxed[rule.subscripts].toListRef());
  const Boxed tensors = given.isList() ? given.toListRef() : Boxed(given);
  if (tensors.empty() || !tensors[0].isTensor()) return false;
  const at::Tensor& work = tensors[0].toTensor();
  std::int64_t count = work.numel() * static_cast<std::int64_t>(tensors.size());

  const c10::IValue* along = rule.dim == kAbsent ? nullptr : &boxed[rule.dim];
  if (along != nullptr && along->isList()) {
    const Boxed dims = along->toListRef();
    // Reductions over several dimensions, but not all, have not been measured.
    if (dims.size() > 1 && std::cmp_less(dims.size(), work.dim())) return false;
    if (dims.size() == 1) along = &dims[0];
  }
  ShapeKind kind = kVector;
  if (count > 0 && work.dim() > 0 && (along == nullptr ? rule.has_rows : along->isInt())) {
    std::int64_t dim = along == nullptr ? -1 : along->toInt();
    if (dim < 0) dim += work.dim();
    if (dim < 0 || dim >= work.dim()) return false;
    const c10::IntArrayRef sizes = work.sizes();
    const std::int64_t width = c10::multiply_integers(sizes.slice(dim + 1));
    kind = KindOf(width, work.numel() > sizes[dim]);
    if (rule.is_by_element && kind >= kNarrow && work.strides().back() != 0) return false;
    if (rule.slices != kAbsent) count = count / sizes[dim] * boxed[rule.slices].toTensor().numel();
  }
  if (rule.lengths != kAbsent) {
    const c10::IValue& bounds = boxed[rule.lengths + (IsAbsent(boxed[rule.lengths]) ? 2 : 0)];
    if (!IsAbsent(bounds) && work.dim() > 0 &&
        work.size(0) >= kWideSlice * bounds.toTensor().numel())
      kind = kWide;
  }
  if (rule.minlength != kAbsent && !IsAbsent(boxed[rule.minlength - 1]) &&
      boxed[rule.minlength].toInt() > kFewBins)
    kind = kWide;
  return IsServed(rule, kind, count);
}

}  // namespace triops_torch
