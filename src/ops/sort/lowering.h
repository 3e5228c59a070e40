#pragma once

#include <cstdint>

#include "base/argsort.h"
#include "base/sort.h"
#include "base/sort_key_value.h"
#include "core/tensor/shape.h"
#include "infini/ops/registry.h"
#include "ops/index/indexed_layout.h"
#include "ops/sort/sort_op.h"
#include "ops/temporary.h"

namespace infini::ops::inline triops_abi::lowering {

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

// Sorts the keys, with their indices in the workspace, and gathers the values by those indices. If
// an output aliases the values, they are first copied to the workspace.
template <class Engines>
class SortKeyValue final
    : public SortOp<ops::SortKeyValue, typename Engines::Sorter, typename Engines::Map> {
 public:
  SortKeyValue(const Tensor& keys, const Tensor& values, std::int64_t dim, bool descending,
               const Tensor& out_keys, const Tensor& out_values)
      : SortKeyValue::SortOp(keys, values, dim, descending, out_keys, out_values),
        save_(core::Layout::Elementwise(saved_.view(), {&values})),
        gather_(base::IndexedLayout::Gather(values, indices_.view(), this->dim_, out_values)),
        gather_saved_(
            base::IndexedLayout::Gather(saved_.view(), indices_.view(), this->dim_, out_values)) {
    this->MakeEngine(SortProblemOf(keys, this->dim_, &out_keys, &indices_.view(), descending));
  }

  void operator()(const Tensor& keys, const Tensor& values, std::int64_t /*dim*/,
                  bool /*descending*/, const Tensor& out_keys,
                  const Tensor& out_values) const override {
    if (keys.numel() == 0) return;
    const core::Context context = this->ContextOf(keys);
    const bool saves = values.data() == out_values.data() || values.data() == out_keys.data();
    const Tensor source = saves ? saved_.In(context) : values;
    void* const indices = indices_.In(context).data();
    if (saves) save_.Copy(context, source, values);
    this->Run(context, {keys.data(), out_keys.data(), indices});
    (saves ? gather_saved_ : gather_).Read(context, source.data(), indices, out_values);
  }

 private:
  DataType IndexType() const {
    const Tensor::Size length = core::AtLeastVector(this->keys_).size(this->dim_);
    return core::Fits32Bits(static_cast<std::int64_t>(length)) ? DataType::kInt32
                                                               : DataType::kInt64;
  }

  Temporary indices_{core::RowMajorLike(this->keys_, IndexType()), this->workspace_};
  Temporary saved_{core::RowMajorLike(this->values_), this->workspace_};
  typename Engines::Map save_;
  typename Engines::Indexed gather_, gather_saved_;
};

template <class Engines>
void AddSort(Registry& registry, Device::Type type) {
  registry.Add<ops::Sort, Sort<Engines>>(type);
  registry.Add<ops::Argsort, Argsort<Engines>>(type);
  registry.Add<ops::SortKeyValue, SortKeyValue<Engines>>(type);
}

}  // namespace infini::ops::inline triops_abi::lowering
