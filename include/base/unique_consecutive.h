#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "base/sizing.h"
#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

namespace detail {

// The upper bounds of `out`, `inverse` and `counts`.
std::array<TensorSpec, 3> InferUnique(const char* op, const Tensor& input, bool return_inverse,
                                      bool return_counts, std::optional<std::int64_t> dim);
// Returns the dimension of `out` whose size depends on the data.
std::int64_t CheckUnique(const char* op, const Tensor& input, bool return_inverse,
                         bool return_counts, std::optional<std::int64_t> dim, const Tensor& out,
                         const Tensor& inverse, const Tensor& counts, const Sizing& sizing);

// Whether single elements are compared, and not whole slices.
inline bool ComparesElements(const Tensor& input, std::optional<std::int64_t> dim) {
  return !dim || input.ndim() < 2;
}

// `Unique` has the parameter `sorted` after its input.
template <class Key, class... Sorted>
struct UniqueSchema {
  static constexpr char kReturnInverse[] = "return_inverse";
  static constexpr char kReturnCounts[] = "return_counts";
  static constexpr char kInverse[] = "inverse";
  static constexpr char kCounts[] = "counts";

  template <class Values, class Counts, class... More>
  using With =
      Shorthand<In<arg::kInput>, Sorted..., Default<Flag<kReturnInverse>, false>,
                Default<Flag<kReturnCounts>, false>,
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
    const std::array specs = InferUnique(Schema<Key>::kName, input, false, return_counts, dim);
    const auto bound = [&](const TensorSpec& spec) {
      return Tensor(nullptr, spec.shape, spec.dtype, input.device());
    };
    next(input, return_inverse, return_counts, dim, bound(specs[0]), inverse, bound(specs[2]),
         Sizing(out), Sizing(counts));
  }
};

}  // namespace detail

// Without `dim`, the elements are taken in row-major order, `out` is a vector, and `inverse` has
// the shape of `input`. With it, `out` has a slice for each run, and `inverse` is a vector. No NaN
// equals another. `inverse` and `counts` are int64, and have shape [0] unless their flag is set.
//
// The number of runs is treated as in `MaskedSelect`: it must be the size of `out` and of `counts`,
// or that size is a capacity and it goes to `count`, or both come from an `Allocator`. What a
// capacity has beyond the runs is unspecified.
template <class Key>
class UniqueOf : public Operator<Key> {
 public:
  UniqueOf(const Tensor& input, bool return_inverse, bool return_counts,
           std::optional<std::int64_t> dim, const Tensor& out, const Tensor& inverse,
           const Tensor& counts, const Sizing& sizing, const Sizing& /*counts_sizing*/)
      : input_(input.WithData(nullptr)),
        out_(out.WithData(nullptr)),
        inverse_(inverse.WithData(nullptr)),
        counts_(counts.WithData(nullptr)),
        return_inverse_(return_inverse),
        return_counts_(return_counts),
        is_flat_(detail::ComparesElements(input, dim)),
        dim_(detail::CheckUnique(Key::kName, input, return_inverse, return_counts, dim, out,
                                 inverse, counts, sizing)) {}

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

class UniqueConsecutive;

template <>
struct Schema<UniqueConsecutive> : detail::UniqueSchema<UniqueConsecutive> {
  static constexpr const char* kName = "unique_consecutive";
  static constexpr const char* kDoc =
      "The first element of each run of equal ones, or with `dim` the first slice. `inverse` has "
      "each one's run, and `counts` the runs' lengths. To allocate them, a GPU waits for their "
      "number.";
};

class UniqueConsecutive : public UniqueOf<UniqueConsecutive> {
 public:
  using UniqueOf::UniqueOf;

  // The upper bounds: as if no neighbours were equal.
  static std::array<TensorSpec, 3> InferOutput(const Tensor& input, bool return_inverse = false,
                                               bool return_counts = false,
                                               std::optional<std::int64_t> dim = std::nullopt) {
    return detail::InferUnique(kName, input, return_inverse, return_counts, dim);
  }
};

}  // namespace infini::ops::inline triops_abi
