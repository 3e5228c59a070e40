#pragma once

// `Cummax` and `Cummin`.

#include <cstdint>

#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

namespace detail {

TensorSpecPair InferExtremeScan(const char* op, const Tensor& input, std::int64_t dim);
// Returns `dim` counted from the front.
std::int64_t CheckExtremeScan(const char* op, const Tensor& input, std::int64_t dim,
                              const Tensor& values, const Tensor& indices);

struct CumulativeExtremeSchema {
  using Forms =
      FormList<Form<In<arg::kInput>, Integer<arg::kDim>, Out<arg::kValues>, Out<arg::kIndices>>>;
};

}  // namespace detail

// The extreme of each element and all before it along `dim`, with its bits, and its index. NaN
// wins, and of equal values the last. `indices` may be int32 if that holds them.
template <class Key>
class CumulativeExtreme : public Operator<Key> {
 public:
  CumulativeExtreme(const Tensor& input, std::int64_t dim, const Tensor& values,
                    const Tensor& indices)
      : input_(input.WithData(nullptr)),
        values_(values.WithData(nullptr)),
        indices_(indices.WithData(nullptr)),
        dim_(detail::CheckExtremeScan(Key::kName, input, dim, values, indices)) {}

  static TensorSpecPair InferOutput(const Tensor& input, std::int64_t dim) {
    return detail::InferExtremeScan(Key::kName, input, dim);
  }

  virtual void operator()(const Tensor& input, std::int64_t dim, const Tensor& values,
                          const Tensor& indices) const = 0;

 protected:
  Tensor input_, values_, indices_;
  std::int64_t dim_;  // Counted from the front.
};

class Cummax;
class Cummin;

template <>
struct Schema<Cummax> : detail::CumulativeExtremeSchema {
  static constexpr const char* kName = "cummax";
  static constexpr const char* kDoc =
      "The running maximum along `dim`, or NaN, and the last index so far that holds it.";
};

template <>
struct Schema<Cummin> : detail::CumulativeExtremeSchema {
  static constexpr const char* kName = "cummin";
  static constexpr const char* kDoc =
      "The running minimum along `dim`, or NaN, and the last index so far that holds it.";
};

// The largest element so far.
class Cummax : public CumulativeExtreme<Cummax> {
 public:
  using CumulativeExtreme::CumulativeExtreme;
};

// The smallest element so far.
class Cummin : public CumulativeExtreme<Cummin> {
 public:
  using CumulativeExtreme::CumulativeExtreme;
};

}  // namespace infini::ops::inline triops_abi
