#pragma once

#include <cstdint>
#include <optional>

#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

namespace detail {

TensorSpecPair InferMedians(const char* op, const Tensor& input, std::int64_t dim, bool keepdim);
// Returns `dim` counted from the front.
std::int64_t CheckMedians(const char* op, const Tensor& input, std::int64_t dim, bool keepdim,
                          const Tensor& values, const Tensor& indices);
void CheckMedianOfAll(const char* op, const Tensor& input, const Tensor& out);

struct MedianSchema {
  using Forms =
      FormList<Form<In<arg::kInput>, Out<arg::kOut>>,
               Form<In<arg::kInput>, Integer<arg::kDim>, Default<Flag<arg::kKeepdim>, false>,
                    Out<arg::kValues>, Out<arg::kIndices>>>;
};

}  // namespace detail

// As `Kthvalue` for the middle element, or the lower of the middle two. The short form takes all
// elements, and of none gives NaN, or 0 in an integer dtype.
template <class Key>
class MedianOf : public Operator<Key> {
 public:
  MedianOf(const Tensor& input, std::int64_t dim, bool keepdim, const Tensor& values,
           const Tensor& indices)
      : input_(input.WithData(nullptr)),
        values_(values.WithData(nullptr)),
        indices_(indices.WithData(nullptr)),
        dim_(detail::CheckMedians(Key::kName, input, dim, keepdim, values, indices)) {}

  MedianOf(const Tensor& input, const Tensor& out)
      : input_(input.WithData(nullptr)), values_(out.WithData(nullptr)) {
    detail::CheckMedianOfAll(Key::kName, input, out);
  }

  static TensorSpecPair InferOutput(const Tensor& input, std::int64_t dim, bool keepdim = false) {
    return detail::InferMedians(Key::kName, input, dim, keepdim);
  }
  static TensorSpec InferOutput(const Tensor& input) { return {{}, input.dtype()}; }

  virtual void operator()(const Tensor& input, std::int64_t dim, bool keepdim, const Tensor& values,
                          const Tensor& indices) const = 0;
  virtual void operator()(const Tensor& input, const Tensor& out) const = 0;

 protected:
  Tensor input_, values_;
  std::optional<Tensor> indices_;  // Empty in the short form.
  std::int64_t dim_ = 0;           // Counted from the front.
};

class Median;

template <>
struct Schema<Median> : detail::MedianSchema {
  static constexpr const char* kName = "median";
  static constexpr const char* kDoc =
      "The middle element, the lower of the middle two, or the first NaN. With `dim`, it gives "
      "that of each row and the first index that holds it.";
};

// The first NaN if there is one.
class Median : public MedianOf<Median> {
 public:
  using MedianOf::MedianOf;
};

}  // namespace infini::ops::inline triops_abi
