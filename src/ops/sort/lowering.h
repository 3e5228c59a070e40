#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <optional>

#include "base/argsort.h"
#include "base/kthvalue.h"
#include "base/median.h"
#include "base/mode.h"
#include "base/sort.h"
#include "base/sort_key_value.h"
#include "base/topk.h"
#include "core/dispatch/context.h"
#include "core/dispatch/workspace.h"
#include "core/tensor/map_of.h"
#include "core/tensor/operand.h"
#include "core/tensor/shape.h"
#include "infini/ops/registry.h"
#include "ops/contiguous.h"
#include "ops/index/indexed_layout.h"
#include "ops/sort/sort_problem.h"

namespace infini::ops::inline triops_abi::lowering {

inline base::SortProblem SortProblemOf(const Tensor& input, std::int64_t dim, const Tensor* values,
                                       const Tensor* indices, bool descending = false) {
  return {base::RowLayout::Of(input, dim, {values, indices}), input.dtype(),
          indices != nullptr ? indices->dtype() : DataType::kInt64, descending};
}

// Rows of one element are their own result, at index 0.
template <class Map>
class SingleElementRows {
 public:
  explicit SingleElementRows(const base::SortProblem& problem)
      : dtype_(problem.dtype),
        index_type_(problem.index_type),
        copy_(core::MapOf(problem.rows.starts,
                          {base::SortProblem::kValues, base::SortProblem::kInput})),
        zero_(core::MapOf(problem.rows.starts, {base::SortProblem::kIndices})) {}

  void Run(const core::Context& context, const base::SortProblem::Data& data) const {
    if (data.values != nullptr)
      copy_.Copy(context, {data.values, dtype_}, {const_cast<void*>(data.input), dtype_});
    if (data.indices != nullptr)
      zero_.Copy(context, {data.indices, index_type_}, core::Operand::Immediate(0, index_type_));
  }

 private:
  DataType dtype_, index_type_;
  Map copy_, zero_;
};

// An operator that is one engine, which it makes only if there is something to rank.
template <class Key, class Engine, class Map>
class SortOp : public core::WithWorkspace<Key> {
 public:
  using SortOp::WithWorkspace::WithWorkspace;

 protected:
  template <class... Attributes>
  void MakeEngine(const base::SortProblem& problem, Attributes... attributes) {
    if (problem.rows.count() == 0) return;
    if (problem.rows.length == 1)
      single_elements_ = std::make_unique<SingleElementRows<Map>>(problem);
    if (problem.rows.length > 1) engine_.emplace(problem, this->workspace_, attributes...);
  }

  core::Context ContextOf(const Tensor& input) const {
    return {Key::kName, input.device(), Key::handle()};
  }

  void Run(const core::Context& context, const base::SortProblem::Data& data) const {
    if (single_elements_) single_elements_->Run(context, data);
    if (engine_) engine_->Run(context, data);
  }

 private:
  std::unique_ptr<SingleElementRows<Map>> single_elements_;
  std::optional<Engine> engine_;
};

template <class Engines>
class Sort final : public SortOp<ops::Sort, typename Engines::Sorter, typename Engines::Map> {
 public:
  Sort(const Tensor& input, std::int64_t dim, bool descending, const Tensor& values,
       const Tensor& indices)
      : Sort::SortOp(input, dim, descending, values, indices) {
    this->MakeEngine(SortProblemOf(input, this->dim_, &values, &indices, descending));
  }

  void operator()(const Tensor& input, std::int64_t /*dim*/, bool /*descending*/,
                  const Tensor& values, const Tensor& indices) const override {
    this->Run(this->ContextOf(input), {input.data(), values.data(), indices.data()});
  }
};

template <class Engines>
class Argsort final : public SortOp<ops::Argsort, typename Engines::Sorter, typename Engines::Map> {
 public:
  Argsort(const Tensor& input, std::int64_t dim, bool descending, const Tensor& out)
      : Argsort::SortOp(input, dim, descending, out) {
    this->MakeEngine(SortProblemOf(input, this->dim_, nullptr, &out, descending));
  }

  void operator()(const Tensor& input, std::int64_t /*dim*/, bool /*descending*/,
                  const Tensor& out) const override {
    this->Run(this->ContextOf(input), {input.data(), nullptr, out.data()});
  }
};

// Sorts the keys with their indices in the workspace, and gathers the values by those. Values that
// an output will overwrite are copied first.
template <class Engines>
class SortKeyValue final
    : public SortOp<ops::SortKeyValue, typename Engines::Sorter, typename Engines::Map> {
 public:
  SortKeyValue(const Tensor& keys, const Tensor& values, std::int64_t dim, bool descending,
               const Tensor& out_keys, const Tensor& out_values)
      : SortKeyValue::SortOp(keys, values, dim, descending, out_keys, out_values),
        save_(core::Layout::Elementwise(Packed(values.dtype()), {&values})),
        gather_(base::IndexedLayout::Gather(values, Packed(IndexType()), this->dim_, out_values)),
        gather_saved_(base::IndexedLayout::Gather(Packed(values.dtype()), Packed(IndexType()),
                                                  this->dim_, out_values)) {
    const Tensor indices = Packed(IndexType());
    this->MakeEngine(SortProblemOf(keys, this->dim_, &out_keys, &indices, descending));
    indices_ = Reserve(indices);
    saved_ = Reserve(values);
  }

  void operator()(const Tensor& keys, const Tensor& values, std::int64_t /*dim*/,
                  bool /*descending*/, const Tensor& out_keys,
                  const Tensor& out_values) const override {
    if (keys.numel() == 0) return;
    const core::Context context = this->ContextOf(keys);
    const bool saves = values.data() == out_values.data() || values.data() == out_keys.data();
    void* const source = saves ? saved_.In(context) : values.data();
    if (saves) save_.Copy(context, {source, values.dtype()}, values);
    this->Run(context, {keys.data(), out_keys.data(), indices_.In(context)});
    (saves ? gather_saved_ : gather_).Read(context, source, indices_.In(context), out_values);
  }

 private:
  DataType IndexType() const {
    const Tensor::Size length = core::AtLeastVector(this->keys_).size(this->dim_);
    return core::Fits32Bits(static_cast<std::int64_t>(length)) ? DataType::kInt32
                                                               : DataType::kInt64;
  }

  Tensor Packed(DataType dtype) const {
    return {nullptr, this->keys_.shape(), dtype, this->keys_.device()};
  }

  core::Workspace::Part<char> Reserve(const Tensor& like) {
    return this->workspace_.template Reserve<char>(
        static_cast<std::int64_t>(like.numel() * like.element_size()));
  }

  typename Engines::Map save_;
  typename Engines::Indexed gather_, gather_saved_;
  core::Workspace::Part<char> indices_, saved_;
};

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

template <class Engines>
class Median final : public SortOp<ops::Median, typename Engines::Kth, typename Engines::Map> {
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
    this->MakeEngine(problem, (problem.rows.length - 1) / 2, base::NanPolicy::kPropagate);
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
void AddRankings(Registry& registry, Device::Type type) {
  registry.Add<ops::Sort, Sort<Engines>>(type);
  registry.Add<ops::Argsort, Argsort<Engines>>(type);
  registry.Add<ops::SortKeyValue, SortKeyValue<Engines>>(type);
  registry.Add<ops::Topk, Topk<Engines>>(type);
  registry.Add<ops::Kthvalue, Kthvalue<Engines>>(type);
  registry.Add<ops::Median, Median<Engines>>(type);
  registry.Add<ops::Mode, Mode<Engines>>(type);
}

}  // namespace infini::ops::inline triops_abi::lowering
