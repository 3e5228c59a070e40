#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "infini/ops/merge.h"
#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class SegmentReduce;

template <>
struct Schema<SegmentReduce> {
  static constexpr const char* kName = "segment_reduce";
  static constexpr const char* kDoc =
      "The \"sum\", \"mean\", \"prod\", \"min\" or \"max\" of each run of slices along `axis`. "
      "The runs are given by their `lengths`, or by `offsets`, which has one more entry.";
  static constexpr char kData[] = "data";
  static constexpr char kLengths[] = "lengths";
  static constexpr char kOffsets[] = "offsets";
  static constexpr char kAxis[] = "axis";
  static constexpr char kUnsafe[] = "unsafe";
  static constexpr char kInitial[] = "initial";

  template <class P, auto kValue = nullptr>
  using Option = Keyword<Default<P, kValue>>;
  using Forms = FormList<
      Form<In<kData>, Option<InOrNone<kLengths>>, Option<InOrNone<kOffsets>>,
           MovedTo<1, Attribute<arg::kReduce, std::string_view>>, Option<Integer<kAxis>, 0>,
           Option<Flag<kUnsafe>, false>, Option<Optional<kInitial, Scalar>>,
           Option<InOrNone<arg::kIndices>>, Out<arg::kOut>>>;
};

// `data` has a float dtype. `lengths` and `offsets` are int32 or int64; if both are given, the
// offsets count. Their last dimension is `axis`, and their others are those of `data` before it.
// Lengths must add up to the size of `axis`, or with `unsafe` to no more. Offsets must not
// decrease, and lie from 0 to that size.
//
// `initial` takes part in every reduction, but is not counted in a mean. An empty segment gives
// `initial`, or else the reduction's identity, which for a mean is NaN. As in PyTorch, `indices` is
// refused.
class SegmentReduce : public Operator<SegmentReduce> {
 public:
  SegmentReduce(const Tensor& data, const std::optional<Tensor>& lengths,
                const std::optional<Tensor>& offsets, std::string_view reduce, std::int64_t axis,
                bool unsafe, const std::optional<Scalar>& initial,
                const std::optional<Tensor>& indices, const Tensor& out);

  static TensorSpec InferOutput(const Tensor& data, const std::optional<Tensor>& lengths,
                                const std::optional<Tensor>& offsets, Unread reduce = {},
                                std::int64_t axis = 0, Unread unsafe = {}, Unread initial = {},
                                Unread indices = {});

  virtual void operator()(const Tensor& data, const std::optional<Tensor>& lengths,
                          const std::optional<Tensor>& offsets, std::string_view reduce,
                          std::int64_t axis, bool unsafe, const std::optional<Scalar>& initial,
                          const std::optional<Tensor>& indices, const Tensor& out) const = 0;

 protected:
  Merge merge_;
  std::int64_t axis_;  // Counted from the front.
};

}  // namespace infini::ops::inline triops_abi
