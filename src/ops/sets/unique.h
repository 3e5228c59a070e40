#pragma once

// `UniqueConsecutive` and `Unique`. An engine finds the groups and writes their counts and the
// inverse. It writes single elements itself, and whole slices are gathered by its `firsts`.

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>

#include "base/unique.h"
#include "base/unique_consecutive.h"
#include "ops/contiguous.h"
#include "ops/elementwise/pointwise_map.h"
#include "ops/index/indexed_layout.h"
#include "ops/mask/lowering.h"
#include "ops/reduce/reduction_step.h"
#include "ops/row_major.h"
#include "ops/sets/engine.h"
#include "ops/temporary.h"

namespace infini::ops::inline triops_abi::lowering {

// What both operators do with the groups that `Find` gives them.
template <class Engines, class Key>
class GroupOp : public core::WithWorkspace<Key> {
 public:
  GroupOp(const Tensor& input, bool return_inverse, bool return_counts,
          std::optional<std::int64_t> dim, const Tensor& out, const Tensor& inverse,
          const Tensor& counts, const Sizing& sizing, const Sizing& counts_sizing)
      : GroupOp::WithWorkspace(input, return_inverse, return_counts, dim, out, inverse, counts,
                               sizing, counts_sizing),
        dense_inverse_(inverse, this->workspace_) {
    if (this->is_flat_ || Capacity(out) == 0) return;
    firsts_.emplace(Vector(Capacity(out), DataType::kInt64), this->workspace_);
    if (sizing.allocate != nullptr) return;
    clear_firsts_.emplace(core::Layout::Elementwise(firsts_->view(), {}));
    gather_.emplace(GatherLayout(out));
  }

  void operator()(const Tensor& input, bool return_inverse, bool return_counts,
                  std::optional<std::int64_t> /*dim*/, const Tensor& out, const Tensor& inverse,
                  const Tensor& counts, const Sizing& sizing,
                  const Sizing& counts_sizing) const final {
    const core::Context context(Key::kName, input.device(), Key::handle());
    const std::int64_t dim = this->dim_;
    void* const firsts = firsts_ ? firsts_->In(context).data() : nullptr;
    void* const dense_inverse = dense_inverse_.For(context, inverse);
    Tensor values = out;
    const auto outputs = [&](std::int64_t groups) {
      const bool allocates = sizing.allocate != nullptr;
      if (allocates) values = sizing.Allocate(Key::kName, out, groups, dim);
      const Tensor sizes =
          allocates && return_counts ? counts_sizing.Allocate(Key::kName, counts, groups) : counts;
      return base::GroupOutputs{
          .capacity = Capacity(values),
          .values = this->is_flat_ ? values.data() : nullptr,
          .values_stride = values.stride(0),
          .counts = static_cast<std::int64_t*>(return_counts ? sizes.data() : nullptr),
          .counts_stride = sizes.stride(0),
          .firsts = static_cast<std::int64_t*>(firsts),
          .inverse = static_cast<std::int64_t*>(return_inverse ? dense_inverse : nullptr)};
    };
    base::GroupSink sink{std::nullopt, std::cref(outputs), return_inverse || firsts != nullptr};
    if (sizing.allocate == nullptr) sink.check = CountCheckOf(sizing, 1, out.size(dim));

    // A capacity beyond the last group gets slice 0.
    if (clear_firsts_)
      clear_firsts_->Copy(context, {firsts, DataType::kInt64},
                          core::Operand::Immediate(0, DataType::kInt64));
    Find(context, input, sink);
    dense_inverse_.Finish(context, inverse);
    if (!firsts_ || values.numel() == 0) return;
    if (gather_) return gather_->Read(context, input.data(), firsts, values);
    typename Engines::Indexed(GatherLayout(values)).Read(context, input.data(), firsts, values);
  }

 protected:
  virtual void Find(const core::Context& context, const Tensor& input,
                    const base::GroupSink& sink) const = 0;

  // The number of elements or slices.
  std::int64_t length() const {
    const Tensor& input = this->input_;
    return static_cast<std::int64_t>(this->is_flat_ ? input.numel() : input.size(this->dim_));
  }

  Tensor Vector(std::int64_t size, DataType dtype) const {
    return {nullptr, {static_cast<Tensor::Size>(size)}, dtype, this->input_.device()};
  }

 private:
  // How many groups `out` can get.
  std::int64_t Capacity(const Tensor& out) const {
    return std::min(length(), static_cast<std::int64_t>(out.size(this->dim_)));
  }

  base::IndexedLayout GatherLayout(const Tensor& out) const {
    return base::IndexedLayout::IndexSelect(this->input_, Vector(Capacity(out), DataType::kInt64),
                                            this->dim_, out.Slice(this->dim_, 0, Capacity(out)));
  }

  RowMajorResult<typename Engines::Map> dense_inverse_;
  std::optional<Temporary> firsts_;
  std::optional<typename Engines::Map> clear_firsts_;
  std::optional<typename Engines::Indexed> gather_;
};

// For two slices or more: sets `flags[i]` if slices `i` and `i + 1` along `dim` differ.
template <class Engines>
class CompareNeighbours {
 public:
  CompareNeighbours(const Tensor& slices, std::int64_t dim, const Tensor& flags,
                    core::Workspace& workspace)
      : dim_(dim),
        differs_(base::DenseLike(slices.Slice(dim, 0, -1), DataType::kBool), workspace),
        compare_(PairLayout(differs_.view(), slices.Slice(dim, 0, -1))),
        any_({Statistic::kAny}, differs_.view(), AllDims(slices, dim), &flags, nullptr, workspace) {
  }

  void Run(const core::Context& context, const Tensor& slices, const Tensor& flags) const {
    const Tensor differs = differs_.In(context);
    const Tensor earlier = slices.Slice(dim_, 0, -1);
    const Tensor later = slices.Slice(dim_, 1, INT64_MAX);
    if (differs.numel() > 0)
      compare_.Apply(context, base::FormulateComparison(base::kFunction<math::fn::NotEqual>,
                                                        earlier, later, differs));
    any_.Run(context, differs.data(), flags);
  }

 private:
  static core::Layout PairLayout(const Tensor& out, const Tensor& either) {
    return core::Layout::Elementwise(out, {&either, &either});
  }

  std::int64_t dim_;
  Temporary differs_;
  typename Engines::Map compare_;
  ReductionStep<Engines> any_;
};

template <class Engines>
class UniqueConsecutive final : public GroupOp<Engines, ops::UniqueConsecutive> {
 public:
  template <class... Arguments>
  explicit UniqueConsecutive(const Arguments&... arguments)
      : UniqueConsecutive::GroupOp(arguments...) {
    core::Workspace& workspace = this->workspace_;
    const std::int64_t length = this->length();
    if (this->is_flat_) {
      elements_.emplace(this->input_, workspace);
      encoder_.emplace(base::RunInput::kElements, this->input_.dtype(), length, workspace);
      return;
    }
    const Tensor& heads = heads_.emplace(this->Vector(length, DataType::kBool), workspace).view();
    workspace.Share(
        [&] {
          if (length > 1)
            compare_.emplace(this->input_, this->dim_, heads.Slice(0, 1, length), workspace);
        },
        [&] { encoder_.emplace(base::RunInput::kHeadFlags, heads.dtype(), length, workspace); });
  }

 private:
  void Find(const core::Context& context, const Tensor& input,
            const base::GroupSink& sink) const override {
    if (elements_)
      return encoder_->Run(context, elements_->Of(context, input.data()), nullptr, sink);
    const Tensor heads = heads_->In(context);
    if (compare_) compare_->Run(context, input, heads.Slice(0, 1, INT64_MAX));
    encoder_->Run(context, heads.data(), nullptr, sink);
  }

  std::optional<Contiguous<typename Engines::Map>> elements_;
  std::optional<Temporary> heads_;
  std::optional<CompareNeighbours<Engines>> compare_;
  std::optional<typename Engines::RunEncoder> encoder_;
};

// Slices whose elements lie in a narrow range, such as the coordinates of voxels, are read as the
// digits of one 64-bit number, and then treated as single elements. That needs the range on the
// host, so a GPU tries it only in a call that may wait. Other slices are sorted by comparisons.
template <class Engines>
class Unique final : public GroupOp<Engines, ops::Unique> {
 public:
  Unique(const Tensor& input, bool return_inverse, bool return_counts,
         std::optional<std::int64_t> dim, const Tensor& out, const Tensor& inverse,
         const Tensor& counts, const Sizing& sizing, const Sizing& counts_sizing)
      : Unique::GroupOp(input, return_inverse, return_counts, dim, out, inverse, counts, sizing,
                        counts_sizing) {
    core::Workspace& workspace = this->workspace_;
    const std::int64_t length = this->length();
    if (this->is_flat_) {
      distinct_.emplace(input.dtype(), length, workspace);
      return;
    }
    const auto elements = static_cast<std::int64_t>(input.numel());
    width_ = length > 0 ? elements / length : 0;
    numbers_ = workspace.Reserve<std::int64_t>(length);
    workspace.Share(
        [&] {
          heads_ = workspace.Reserve<std::uint8_t>(length);
          workspace.Share([&] { sorter_.emplace(input.dtype(), length, width_, workspace); },
                          [&] {
                            encoder_.emplace(base::RunInput::kHeadFlags, DataType::kBool, length,
                                             workspace);
                          });
        },
        [&] {
          const bool may_wait = Engines::kIsHost || sizing.allocate != nullptr;
          if (!may_wait || width_ == 0 || width_ > kMaxDigits) return;
          workspace.Share([&] { histogram_.emplace(input.dtype(), elements, workspace); },
                          [&] { distinct_.emplace(DataType::kUInt64, length, workspace); });
        });
  }

 private:
  static constexpr std::int64_t kMaxDigits = 63;

  void Find(const core::Context& context, const Tensor& input,
            const base::GroupSink& sink) const override {
    const void* const elements = elements_.Of(context, input.data());
    if (this->is_flat_) return distinct_->Run(context, elements, sink);
    std::int64_t* const numbers = numbers_.In(context);
    if (const auto code =
            histogram_ ? CodeFor(histogram_->Bounds(context, elements)) : std::nullopt) {
      histogram_->Encode(context, elements, *code, numbers);
      return distinct_->Run(context, numbers, sink);
    }
    sorter_->Run(context, elements, numbers, heads_.In(context));
    encoder_->Run(context, heads_.In(context), numbers, sink);
  }

  std::optional<math::DigitCode> CodeFor(const math::KeyBounds& bounds) const {
    const std::uint64_t radix = bounds.highest - bounds.lowest + 1;
    if (radix == 0 || math::IsNanKey(this->input_.dtype(), bounds.highest)) return std::nullopt;
    std::uint64_t numbers = 1;
    for (std::int64_t j = 0; j < width_; ++j) {
      if (__builtin_mul_overflow(numbers, radix, &numbers)) return std::nullopt;
    }
    return math::DigitCode{bounds.lowest, radix, width_};
  }

  // The input with `dim_` moved to the front.
  Tensor SlicesFirst() const {
    Tensor view = this->input_;
    for (std::int64_t d = this->dim_; d > 0; --d) view = view.Transpose(d - 1, d);
    return view;
  }

  Contiguous<typename Engines::Map> elements_{SlicesFirst(), this->workspace_};
  std::int64_t width_ = 1;
  core::Workspace::Part<std::int64_t> numbers_;  // Each slice's number, or the sorted indices.
  core::Workspace::Part<std::uint8_t> heads_;
  std::optional<typename Engines::Distinct> distinct_;
  std::optional<typename Engines::Histogram> histogram_;
  std::optional<typename Engines::SliceSorter> sorter_;
  std::optional<typename Engines::RunEncoder> encoder_;
};

}  // namespace infini::ops::inline triops_abi::lowering
