#pragma once

// Walks the elements of `masked_select` and `masked_scatter` in row-major order, in runs that are
// long enough to repay finding their flags. Short rows with gaps between them are joined in a
// buffer.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "cpu/mask/tuning.h"
#include "cpu/primitives/block.h"
#include "cpu/primitives/memory.h"
#include "cpu/primitives/walk.h"
#include "cpu/runtime/parallel.h"
#include "math/types.h"
#include "ops/mask/masked_layout.h"

namespace infini::ops::inline triops_abi::cpu {

// A pointer to strided elements whose size is known only at run time.
struct StridedPtr {
  StridedPtr(const Tensor& tensor, std::int64_t offset, std::int64_t stride)
      : StridedPtr(tensor.data(), tensor.element_size(), offset, stride) {}
  StridedPtr(const void* data, std::size_t size, std::int64_t offset, std::int64_t stride)
      : first(static_cast<char*>(const_cast<void*>(data)) +
              offset * static_cast<std::int64_t>(size)),
        size(size),
        stride(stride) {}

  StridedPtr From(std::int64_t i) const { return {first, size, i * stride, stride}; }

  void CopyFrom(const StridedPtr& from, std::int64_t count) const {
    if (first == from.first) return;
    if (stride == 1 && from.stride == 1) {
      std::memcpy(first, from.first, static_cast<std::size_t>(count) * size);
      return;
    }
    math::VisitWord(size, [&]<class Word>(Word) {
      CopyStrided(reinterpret_cast<Word*>(first), stride, reinterpret_cast<const Word*>(from.first),
                  from.stride, count);
    });
  }

  char* first;
  std::size_t size;
  std::int64_t stride;
};

class MaskedWalk {
 public:
  // `out` is null unless `elements` has its strides.
  MaskedWalk(const core::Layout& elements, const Tensor& input, const Tensor* out)
      : walk_(elements), input_(input), out_(out) {}

  // Calls `body(span)` with each thread's positions.
  template <class Body>
  void Share(std::int64_t bytes_per_element, const Body& body) const {
    ParallelFor(
        walk_.count() / width_, width_ * bytes_per_element,
        [&](std::int64_t begin, std::int64_t end) { body(Span{begin * width_, end * width_}); });
  }

  // Calls `visit(run, from, to)` in order. If there is an `out`, it must write all of `to`.
  template <class Visit>
  void ForEach(Span share, const Visit& visit) const {
    const core::Offsets& step = walk_.inner().strides;
    const Tensor& out = out_ != nullptr ? *out_ : input_;
    if (width_ == 1) {
      return ForEachRun(walk_, share.begin, share.end, [&](const Run& run) {
        visit(run, StridedPtr(input_, run.at[kInput], step[kInput]),
              StridedPtr(out, run.at[kOut], step[kOut]));
      });
    }
    alignas(kCacheLine) char buffer[kJoinBufferBytes];
    const StridedPtr joined(buffer, input_.element_size(), 0, 1);
    const std::int64_t max_rows =
        kJoinBufferBytes / static_cast<std::int64_t>(joined.size) / width_;
    const core::Layout rows = walk_.Outer();
    const core::Offsets& pitch = rows.inner().strides;
    ForEachRun(rows, share.begin / width_, share.end / width_, [&](const Run& run) {
      for (std::int64_t row = 0; row < run.length; row += max_rows) {
        const std::int64_t count = std::min(max_rows, run.length - row);
        const auto block = [&](std::size_t k) { return Block{width_, count, step[k], pitch[k]}; };
        const StridedPtr from(input_, run.at[kInput] + row * pitch[kInput], 1);
        const StridedPtr to(out, run.at[kOut] + row * pitch[kOut], 1);
        const bool is_buffered = out_ == nullptr || !block(kOut).IsDense();
        const StridedPtr& dense = is_buffered ? joined : to;
        if (dense.first != from.first) PackBlock(dense.first, from.first, block(kInput), from.size);
        visit(Run{(run.position + row) * width_, count * width_, {}}, dense, dense);
        if (out_ != nullptr && is_buffered) UnpackBlock(to.first, buffer, block(kOut), to.size);
      }
    });
  }

 private:
  static constexpr std::size_t kInput = base::MaskedLayout::kInput;
  static constexpr std::size_t kOut = base::MaskedLayout::kOut;

  const core::Layout& walk_;
  const Tensor& input_;
  const Tensor* out_;
  // The length of the rows that are joined, or 1 if none are.
  std::int64_t width_ = walk_.rank() > 1 && walk_.inner().size <= kMaxJoinedRow
                            ? std::max<std::int64_t>(walk_.inner().size, 1)
                            : 1;
};

}  // namespace infini::ops::inline triops_abi::cpu
