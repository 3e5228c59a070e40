#pragma once

#include <optional>
#include <vector>

#include "base/sizing.h"
#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

// The entries of a subscript such as `x[a, :, b]`. A gap stands for `:`.
using IndexList = std::vector<std::optional<Tensor>>;

class Index;

template <>
struct Schema<Index> {
  static constexpr const char* kName = "index";
  static constexpr const char* kDoc =
      "`input[a, :, b]` by NumPy's rules, for the `indices` [a, None, b]. They are integers, which "
      "broadcast, or masks. To allocate the result of a mask, a GPU waits for its size.";
  using Indices = InOrNoneList<arg::kIndices>;
  using Forms = FormList<CppOnly<Shorthand<In<arg::kInput>, Indices, Out<arg::kOut>>>,
                         CppOnly<Form<In<arg::kInput>, Indices, Out<arg::kOut>, Out<arg::kCount>>>,
                         Shorthand<In<arg::kInput>, Indices, Allocated<arg::kOut>>>;

  template <class Next>
  static void Forward(const Next& next, const Tensor& input, const IndexList& indices,
                      const Tensor& out) {
    next(input, indices, out, Sizing());
  }

  template <class Next>
  static void Forward(const Next& next, const Tensor& input, const IndexList& indices,
                      const Allocator& allocate) {
    next(input, indices, Bound(input, indices), Sizing(allocate));
  }

  static Tensor Bound(const Tensor& input, const IndexList& indices);
};

// Advanced indexing. An int32 or int64 index takes one dimension, and wraps if it is negative. A
// bool or uint8 mask takes as many as it has, and stands for the list of its true elements. The
// indices broadcast. Their shape replaces their dimensions if those are adjacent, and otherwise
// comes first. `count` and the `Allocator` are as in `MaskedSelect`, but `count` needs a mask as
// the only index, and the rest of `out` is then unspecified. Without a mask, no form waits.
class Index : public Operator<Index> {
 public:
  Index(const Tensor& input, const IndexList& indices, const Tensor& out, const Sizing& sizing);

  // With a mask it is the upper bound: as if all of the mask were true.
  static TensorSpec InferOutput(const Tensor& input, const IndexList& indices);

  virtual void operator()(const Tensor& input, const IndexList& indices, const Tensor& out,
                          const Sizing& sizing) const = 0;

 protected:
  Tensor input_;
  IndexList indices_;
  Tensor out_;
  bool allocates_;  // Whether `out_` is only the upper bound.
};

}  // namespace infini::ops::inline triops_abi
