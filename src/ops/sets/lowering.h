#pragma once

// `UniqueConsecutive` is run-length encoding, in three stages that share their scratch memory:
//
//   1. A head flag marks each element or slice that differs from the one before.
//   2. The inclusive scan of the flags, less the first, is `inverse`.
//   3. Compaction by the flags gives the values, and the positions whose differences are `counts`.

#include <algorithm>
#include <cstdint>
#include <optional>

#include "base/unique_consecutive.h"
#include "infini/ops/registry.h"
#include "ops/contiguous.h"
#include "ops/elementwise/pointwise_map.h"
#include "ops/index/indexed_layout.h"
#include "ops/mask/lowering.h"
#include "ops/reduce/reduction_step.h"
#include "ops/scan/engine.h"
#include "ops/temporary.h"

namespace infini::ops::inline triops_abi::lowering {

// Stage 1, for two slices or more: sets `flags[i]` if slices `i` and `i + 1` along `dim` differ.
template <class Engines>
class CompareNeighbours {
 public:
  CompareNeighbours(const Tensor& slices, std::int64_t dim, const Tensor& flags,
                    core::Workspace& workspace)
      : dim_(dim) {
    const Tensor earlier = slices.Slice(dim, 0, -1);
    if (slices.ndim() > 1) {
      differs_.emplace(base::DenseLike(earlier, DataType::kBool), workspace);
      any_.emplace(math::ReduceSpec{Statistic::kAny}, differs_->view(), AllDims(slices, dim),
                   &flags, nullptr, workspace);
    }
    compare_.emplace(
        core::Layout::Elementwise(differs_ ? differs_->view() : flags, {&earlier, &earlier}));
  }

  void Run(const core::Context& context, const Tensor& slices, const Tensor& flags) const {
    const Tensor differs = differs_ ? differs_->In(context) : flags;
    const Tensor earlier = slices.Slice(dim_, 0, -1);
    const Tensor later = slices.Slice(dim_, 1, INT64_MAX);
    if (differs.numel() > 0)
      compare_->Apply(context, base::FormulateComparison(base::kFunction<math::fn::NotEqual>,
                                                         earlier, later, differs));
    if (any_) any_->Run(context, differs.data(), flags);
  }

 private:
  std::int64_t dim_;
  std::optional<Temporary> differs_;
  std::optional<typename Engines::Map> compare_;
  std::optional<ReductionStep<Engines>> any_;
};

// Stage 2. The scan needs one axis, so a result that has none goes through the workspace.
template <class Engines>
class ScanInRowMajorOrder {
 public:
  ScanInRowMajorOrder(const char* op, const Tensor& flags, const Tensor& out,
                      core::Workspace& workspace) {
    if (out.ndim() != 1 && !out.IsContiguous()) {
      dense_.emplace(Tensor(nullptr, out.shape(), out.dtype(), out.device()), workspace);
      copy_.emplace(core::Layout::Elementwise(out, {&dense_->view()}));
    }
    scanner_.emplace(op, base::ScanKind::kSum, flags, 0, AsVector(dense_ ? dense_->view() : out),
                     workspace);
  }

  void Run(const core::Context& context, const Tensor& flags, const Tensor& out) const {
    const Tensor sums = dense_ ? dense_->In(context) : out;
    scanner_->Run(context, flags, AsVector(sums));
    if (copy_) copy_->Copy(context, out, sums);
  }

 private:
  static Tensor AsVector(const Tensor& x) {
    return x.ndim() == 1 ? x : Tensor(x.data(), {x.numel()}, x.dtype(), x.device());
  }

  std::optional<Temporary> dense_;
  std::optional<typename Engines::Map> copy_;
  std::optional<typename Engines::Scanner> scanner_;
};

template <class Engines>
class UniqueConsecutive final : public core::WithWorkspace<ops::UniqueConsecutive> {
  using Compactor = typename Engines::Compactor;

 public:
  UniqueConsecutive(const Tensor& input, bool return_inverse, bool return_counts,
                    std::optional<std::int64_t> dim, const Tensor& out, const Tensor& inverse,
                    const Tensor& counts, const Sizing& sizing, const Sizing& counts_sizing)
      : WithWorkspace(input, return_inverse, return_counts, dim, out, inverse, counts, sizing,
                      counts_sizing) {
    if (is_flat_ && input.ndim() != 1) flattened_.emplace(input, workspace_);
    const Tensor& flags = flags_.view();
    workspace_.Share(
        [&] {
          if (length_ > 1)
            compare_.emplace(Slices(nullptr), dim_, flags.Slice(0, 1, length_), workspace_);
        },
        [&] {
          if (return_inverse && length_ > 0) scan_.emplace(kName, flags, inverse, workspace_);
        },
        [&] {
          compactor_.emplace(flags, workspace_);
          if (!is_flat_ || return_counts)
            starts_.emplace(Vector(Room(out) + 1, DataType::kInt64), workspace_);
        });
    if (is_flat_) select_.emplace(base::MaskedLayout::Of(Slices(nullptr), flags, nullptr), out);
    if (starts_ && sizing.allocate == nullptr) from_starts_.emplace(*this, out, counts);
  }

  void operator()(const Tensor& input, bool /*return_inverse*/, bool /*return_counts*/,
                  std::optional<std::int64_t> /*dim*/, const Tensor& out, const Tensor& inverse,
                  const Tensor& counts, const Sizing& sizing,
                  const Sizing& counts_sizing) const override {
    const core::Context context(kName, input.device(), handle());
    const Tensor slices = Slices(flattened_ ? flattened_->Of(context, input.data()) : input.data());
    const Tensor flags = flags_.In(context);
    if (compare_) compare_->Run(context, slices, flags.Slice(0, 1, length_));
    if (scan_) {
      set_first_.Copy(context, flags, core::Operand::Immediate(0, DataType::kBool));
      scan_->Run(context, flags, inverse);
    }
    set_first_.Copy(context, flags, core::Operand::Immediate(1, DataType::kBool));

    if (sizing.allocate == nullptr) {
      const auto ranks =
          compactor_->Rank(context, flags.data(), CountCheckOf(sizing, 1, out.size(dim_)));
      if (select_) select_->Run(context, ranks, slices, out);
      if (from_starts_) from_starts_->Run(*this, context, ranks, slices, out, counts);
      return;
    }
    const auto [ranks, runs] = compactor_->RankAndCount(context, flags.data());
    const Tensor values = sizing.Allocate(kName, out, runs, dim_);
    const Tensor lengths = return_counts_ ? counts_sizing.Allocate(kName, counts, runs) : counts;
    if (select_) select_->Run(context, ranks, slices, values);
    if (starts_)
      FromStarts(*this, values, lengths).Run(*this, context, ranks, slices, values, lengths);
  }

 private:
  // What is written from the positions at which the runs start: whole slices, and the counts. Its
  // layouts depend on the size of the outputs, so with an allocator it is made at the call.
  class FromStarts {
   public:
    FromStarts(const UniqueConsecutive& op, const Tensor& out, const Tensor& counts)
        : room_(op.Room(out)),
          fill_(core::Layout::Elementwise(op.Vector(room_ + 1, DataType::kInt64), {})) {
      if (room_ == 0) return;
      const Tensor starts = op.Vector(room_, DataType::kInt64);
      if (!op.is_flat_)
        gather_.emplace(base::IndexedLayout::IndexSelect(op.input_, starts, op.dim_,
                                                         out.Slice(op.dim_, 0, room_)));
      if (op.return_counts_)
        subtract_.emplace(
            detail::Pointwise(kSubtraction, {starts, starts}, counts.Slice(0, 0, room_)));
    }

    void Run(const UniqueConsecutive& op, const core::Context& context,
             const typename Compactor::Ranks& ranks, const Tensor& slices, const Tensor& out,
             const Tensor& counts) const {
      const Tensor starts = op.starts_->In(context).Slice(0, 0, room_ + 1);
      // Beyond the last run, the positions keep `padding`.
      const auto list_starts = [&](std::uint64_t padding) {
        fill_.Copy(context, starts, core::Operand::Immediate(padding, starts.dtype()));
        op.nonzero_.Run(context, ranks,
                        {starts.data(), {starts.numel(), 1}, starts.dtype(), starts.device()});
      };
      if (gather_) {
        list_starts(0);
        gather_->Read(context, slices.data(), starts.data(), out.Slice(op.dim_, 0, room_));
      }
      if (subtract_) {
        list_starts(static_cast<std::uint64_t>(op.length_));
        const Tensor begins = starts.Slice(0, 0, room_);
        const Tensor ends = starts.Slice(0, 1, room_ + 1);
        subtract_->Run(handle(), base::kFunction<math::fn::Sub>, {ends, begins},
                       counts.Slice(0, 0, room_), 1);
      }
    }

   private:
    static constexpr detail::PointwiseRule kSubtraction{
        kName, detail::Dtypes::kAll, {arg::kInput, arg::kOther}};

    std::int64_t room_;
    typename Engines::Map fill_;
    std::optional<typename Engines::Indexed> gather_;
    std::optional<PointwiseMap<Engines>> subtract_;
  };

  Tensor Vector(std::int64_t size, DataType dtype) const {
    return {nullptr, {static_cast<Tensor::Size>(size)}, dtype, input_.device()};
  }
  // The input as it is compared along `dim_`.
  Tensor Slices(const void* data) const {
    return (flattened_ ? Vector(length_, input_.dtype()) : input_).WithData(data);
  }
  // How many runs `out` can get.
  std::int64_t Room(const Tensor& out) const {
    return std::min(length_, static_cast<std::int64_t>(out.size(dim_)));
  }

  std::int64_t length_ = static_cast<std::int64_t>(is_flat_ ? input_.numel() : input_.size(dim_));
  Temporary flags_{Vector(length_, DataType::kBool), workspace_};
  typename Engines::Map set_first_{core::Layout::Elementwise(flags_.view().Slice(0, 0, 1), {})};
  typename Compactor::Nonzero nonzero_{flags_.view().shape()};
  std::optional<Contiguous<typename Engines::Map>> flattened_;
  std::optional<CompareNeighbours<Engines>> compare_;
  std::optional<ScanInRowMajorOrder<Engines>> scan_;
  std::optional<Compactor> compactor_;
  std::optional<typename Compactor::Select> select_;
  std::optional<Temporary> starts_;
  std::optional<FromStarts> from_starts_;
};

template <class Engines>
void AddSets(Registry& registry, Device::Type type) {
  registry.Add<ops::UniqueConsecutive, UniqueConsecutive<Engines>>(type);
}

}  // namespace infini::ops::inline triops_abi::lowering
