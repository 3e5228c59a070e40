#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "base/sizing.h"
#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class Unique;

template <>
struct Schema<Unique> {
  static constexpr const char* kName = "unique";
  static constexpr const char* kDoc =
      "The distinct elements in ascending order, or with `dim` the distinct slices. `inverse` has "
      "each one's place among them, and `counts` how often they occur. To allocate them, a GPU "
      "waits for their number.";
  static constexpr char kReturnInverse[] = "return_inverse";
  static constexpr char kReturnCounts[] = "return_counts";
  static constexpr char kInverse[] = "inverse";
  static constexpr char kCounts[] = "counts";

  template <class Values, class Counts, class... More>
  using With =
      Shorthand<In<arg::kInput>, Ignored<Default<Switch<arg::kSorted>, true>>,
                Default<Flag<kReturnInverse>, false>, Default<Flag<kReturnCounts>, false>,
                Default<AttributeOrNone<arg::kDim, std::int64_t>>, Values,
                OnlyIf<kReturnInverse, Out<kInverse>>, OnlyIf<kReturnCounts, Counts>, More...>;
  using Forms = FormList<CppOnly<With<Out<arg::kOut>, Out<kCounts>>>,
                         CppOnly<With<Out<arg::kOut>, Out<kCounts>, Out<arg::kCount>>>,
                         With<Allocated<arg::kOut>, Allocated<kCounts>>>;

  using Dim = std::optional<std::int64_t>;

  static void Forward(const auto& next, const Tensor& input, bool return_inverse,
                      bool return_counts, Dim dim, const Tensor& out, const Tensor& inverse,
                      const Tensor& counts, const Sizing& sizing = {}) {
    next(input, return_inverse, return_counts, dim, out, inverse, counts, sizing, Sizing());
  }

  static void Forward(const auto& next, const Tensor& input, bool return_inverse,
                      bool return_counts, Dim dim, const Allocator& out, const Tensor& inverse,
                      const Allocator& counts) {
    const std::array bounds = Bounds(input, return_counts, dim);
    next(input, return_inverse, return_counts, dim, bounds[0], inverse, bounds[1], Sizing(out),
         Sizing(counts));
  }

  // Those of `out` and `counts`.
  static std::array<Tensor, 2> Bounds(const Tensor& input, bool return_counts, Dim dim);
};

// `UniqueConsecutive` of a stable sort, with the same shapes and the same three ways to size the
// results. Slices are sorted by their elements in row-major order. No NaN equals another. The
// result is always sorted, so `sorted` has no effect.
class Unique : public Operator<Unique> {
 public:
  Unique(const Tensor& input, bool return_inverse, bool return_counts,
         std::optional<std::int64_t> dim, const Tensor& out, const Tensor& inverse,
         const Tensor& counts, const Sizing& sizing, const Sizing& counts_sizing);

  // The upper bounds: as if all were distinct.
  static std::array<TensorSpec, 3> InferOutput(const Tensor& input, Unread sorted = {},
                                               bool return_inverse = false,
                                               bool return_counts = false,
                                               std::optional<std::int64_t> dim = std::nullopt);

  virtual void operator()(const Tensor& input, bool return_inverse, bool return_counts,
                          std::optional<std::int64_t> dim, const Tensor& out, const Tensor& inverse,
                          const Tensor& counts, const Sizing& sizing,
                          const Sizing& counts_sizing) const = 0;

 protected:
  Tensor input_, out_, inverse_, counts_;
  bool return_inverse_, return_counts_;
  bool is_flat_;      // Whether it compares single elements, and not slices.
  std::int64_t dim_;  // Counted from the front, and 0 if it is flat.
};

}  // namespace infini::ops::inline triops_abi
