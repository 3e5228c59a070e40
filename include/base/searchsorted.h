#pragma once

#include <optional>
#include <string_view>

#include "base/pointwise.h"
#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

namespace detail {

struct SearchSchema {
  static constexpr char kOutInt32[] = "out_int32";
  static constexpr char kRight[] = "right";
  using OutInt32 = Keyword<Default<Flag<kOutInt32>, false>>;
  using Right = Keyword<Default<Flag<kRight>, false>>;
};

}  // namespace detail

class Searchsorted;

template <>
struct Schema<Searchsorted> : detail::SearchSchema {
  static constexpr const char* kName = "searchsorted";
  static constexpr const char* kDoc =
      "Where each element would go in its sorted row: before equal ones, or with `right` after "
      "them. NaN ranks above everything.";
  static constexpr char kSortedSequence[] = "sorted_sequence";
  static constexpr char kSorter[] = "sorter";
  static constexpr char kSide[] = "side";

  template <class Input>
  using With =
      Form<In<kSortedSequence>, Input, Keyword<Default<InOrNone<kSorter>>>, OutInt32, Right,
           Keyword<Default<AttributeOrNone<kSide, std::string_view>>>, Out<arg::kOut>>;
  using Forms = FormList<With<In<arg::kInput>>, With<Number<arg::kInput>>>;
};

// For each element of `input`, how many elements of `sorted_sequence` are less, or with `right` not
// greater, in the order of `Sort`. A vector serves an `input` of any shape. Otherwise the two agree
// in all dimensions but the last, and each row is searched on its own. `side` is "left" or "right".
// `sorter` has the indices that sort each row, if that is not sorted yet.
//
// The two are compared as in `Lt`. `out` has the shape of `input`, and is int64, or int32 with
// `out_int32`. For a row that is out of order it has some position from 0 to the row's length.
class Searchsorted : public Operator<Searchsorted> {
 public:
  Searchsorted(const Tensor& sorted_sequence, const Term& input,
               const std::optional<Tensor>& sorter, bool out_int32, bool right,
               std::optional<std::string_view> side, const Tensor& out);

  static TensorSpec InferOutput(const Tensor& sorted_sequence, const Term& input,
                                Unread sorter = {}, bool out_int32 = false, Unread right = {},
                                Unread side = {});

  virtual void operator()(const Tensor& sorted_sequence, const Term& input,
                          const std::optional<Tensor>& sorter, bool out_int32, bool right,
                          std::optional<std::string_view> side, const Tensor& out) const = 0;

 protected:
  bool right_;  // By either argument.
};

class Bucketize;

template <>
struct Schema<Bucketize> : detail::SearchSchema {
  static constexpr const char* kName = "bucketize";
  static constexpr const char* kDoc =
      "The bucket of each element: how many of the sorted `boundaries` are less, or with `right` "
      "not greater.";
  static constexpr char kBoundaries[] = "boundaries";

  template <class Input>
  using With = Form<Input, In<kBoundaries>, OutInt32, Right, Out<arg::kOut>>;
  using Forms = FormList<With<In<arg::kInput>>, With<Number<arg::kInput>>>;
};

// `Searchsorted` in the vector `boundaries`.
class Bucketize : public Operator<Bucketize> {
 public:
  Bucketize(const Term& input, const Tensor& boundaries, bool out_int32, bool right,
            const Tensor& out);

  static TensorSpec InferOutput(const Term& input, const Tensor& boundaries, bool out_int32 = false,
                                Unread right = {});

  virtual void operator()(const Term& input, const Tensor& boundaries, bool out_int32, bool right,
                          const Tensor& out) const = 0;
};

}  // namespace infini::ops::inline triops_abi
