#pragma once

#include <cstdint>
#include <limits>
#include <optional>

#include "base/kthvalue.h"
#include "base/median.h"
#include "base/mode.h"
#include "base/nanmedian.h"
#include "base/topk.h"
#include "infini/ops/registry.h"
#include "ops/contiguous.h"
#include "ops/select/quantile.h"
#include "ops/sort/sort_op.h"

namespace infini::ops::inline triops_abi::lowering {

template <class Engines>
class Topk final : public SortOp<ops::Topk, typename Engines::TopK, typename Engines::Map> {
 public:
  Topk(const Tensor& input, std::int64_t k, std::int64_t dim, bool largest, const Tensor& values,
       const Tensor& indices)
      : Topk::SortOp(input, k, dim, largest, values, indices) {
    if (this->k_ > 0)
      this->MakeEngine(SortProblemOf(input, this->dim_, &values, &indices, largest), this->k_);
  }

  void operator()(const Tensor& input, std::int64_t /*k*/, std::int64_t /*dim*/, bool /*largest*/,
                  const Tensor& values, const Tensor& indices) const override {
    this->Run(this->ContextOf(input), {input.data(), values.data(), indices.data()});
  }
};

template <class Engines>
class Kthvalue final : public SortOp<ops::Kthvalue, typename Engines::Kth, typename Engines::Map> {
 public:
  Kthvalue(const Tensor& input, std::int64_t k, std::int64_t dim, bool keepdim,
           const Tensor& values, const Tensor& indices)
      : Kthvalue::SortOp(input, k, dim, keepdim, values, indices) {
    this->MakeEngine(SortProblemOf(input, this->dim_, &values, &indices), k - 1,
                     base::NanPolicy::kRankLast);
  }

  void operator()(const Tensor& input, std::int64_t /*k*/, std::int64_t /*dim*/, bool /*keepdim*/,
                  const Tensor& values, const Tensor& indices) const override {
    this->Run(this->ContextOf(input), {input.data(), values.data(), indices.data()});
  }
};

template <class Engines, class Key, base::NanPolicy kNans>
class Median final : public SortOp<Key, typename Engines::Kth, typename Engines::Map> {
 public:
  Median(const Tensor& input, std::int64_t dim, bool keepdim, const Tensor& values,
         const Tensor& indices)
      : Median::SortOp(input, dim, keepdim, values, indices) {
    MakeMedianEngine(SortProblemOf(input, this->dim_, &values, &indices));
  }

  Median(const Tensor& input, const Tensor& out) : Median::SortOp(input, out) {
    flat_.emplace(input, this->workspace_);
    MakeMedianEngine(SortProblemOf({nullptr, {input.numel()}, input.dtype()}, 0, &out, nullptr));
  }

  void operator()(const Tensor& input, std::int64_t /*dim*/, bool /*keepdim*/, const Tensor& values,
                  const Tensor& indices) const override {
    this->Run(this->ContextOf(input), {input.data(), values.data(), indices.data()});
  }

  void operator()(const Tensor& input, const Tensor& out) const override {
    const core::Context context = this->ContextOf(input);
    if (input.numel() > 0)
      return this->Run(context, {flat_->Of(context, input.data()), out.data(), nullptr});
    const Scalar none = IsFloatingPoint(out.dtype()) ? std::numeric_limits<double>::quiet_NaN() : 0;
    fill_.Copy(context, out, core::InputOperand(none.AsTensor(), out.dtype()));
  }

 private:
  void MakeMedianEngine(const base::SortProblem& problem) {
    this->MakeEngine(problem, (problem.rows.length - 1) / 2,
                     IsFloatingPoint(problem.dtype) ? kNans : base::NanPolicy::kRankLast);
  }

  std::optional<Contiguous<typename Engines::Map>> flat_;
  typename Engines::Map fill_{core::Layout({})};
};

template <class Engines>
class Mode final : public SortOp<ops::Mode, typename Engines::Mode, typename Engines::Map> {
 public:
  Mode(const Tensor& input, std::int64_t dim, bool keepdim, const Tensor& values,
       const Tensor& indices)
      : Mode::SortOp(input, dim, keepdim, values, indices) {
    this->MakeEngine(SortProblemOf(input, this->dim_, &values, &indices));
  }

  void operator()(const Tensor& input, std::int64_t /*dim*/, bool /*keepdim*/, const Tensor& values,
                  const Tensor& indices) const override {
    this->Run(this->ContextOf(input), {input.data(), values.data(), indices.data()});
  }
};

template <class Engines>
void AddSelect(Registry& registry, Device::Type type) {
  registry.Add<ops::Topk, Topk<Engines>>(type);
  registry.Add<ops::Kthvalue, Kthvalue<Engines>>(type);
  registry.Add<ops::Median, Median<Engines, ops::Median, base::NanPolicy::kPropagate>>(type);
  registry.Add<Nanmedian, Median<Engines, Nanmedian, base::NanPolicy::kIgnore>>(type);
  registry.Add<ops::Mode, Mode<Engines>>(type);
  registry.Add<ops::Quantile, Quantile<Engines, ops::Quantile>>(type);
  registry.Add<Nanquantile, Quantile<Engines, Nanquantile>>(type);
}

}  // namespace infini::ops::inline triops_abi::lowering
