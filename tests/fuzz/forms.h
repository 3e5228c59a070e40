#pragma once

// Every parameter list of every operator, with its types erased.

#include <infini/ops.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

namespace infini::ops::testing {

// A value of any type that a schema can declare.
using Argument =
    std::variant<Tensor, std::optional<Tensor>, std::vector<Tensor>, Dims, Scalar, Allocator,
                 schema::Exactly<std::int64_t>, schema::Exactly<bool>, schema::Held<double, false>,
                 schema::Held<double, true>, schema::Held<std::string_view, false>,
                 schema::Held<std::string_view, true>, schema::Held<std::int64_t, true>,
                 std::optional<DataType>, std::optional<bool>, std::optional<Scalar>>;

void ForEachTensor(Argument& argument, const std::function<void(Tensor&)>& visit);
// As `detail::Invocation` takes them.
std::vector<const void*> PointersTo(const std::vector<Argument>& arguments);

struct AnyForm {
  // The positions of the tensors that it writes.
  std::vector<std::size_t> Outputs() const;

  const detail::FormInfo* info;
  std::vector<std::size_t> types;  // The alternative of `Argument` for each parameter.
  // `InferOutput` of as many of the first arguments as it takes. Empty if it takes none.
  std::vector<TensorSpec> (*infer)(const std::vector<Argument>& arguments);
};

const std::vector<AnyForm>& AllForms();

}  // namespace infini::ops::testing
