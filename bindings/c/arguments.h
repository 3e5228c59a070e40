#pragma once

// Converts the tagged values of C to the catalogue's.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "infini/ops/catalogue.h"
#include "triops.h"

namespace infini::ops::inline triops_abi::c {

// The kind of a parameter of that type.
std::int32_t KindOf(catalogue::Type type);

// Whether the value is of a kind that the parameter takes.
bool Takes(const catalogue::Parameter& parameter, const triops_value& value);

// Converts the first `values.size()` of `count` arguments. `values` start out as none. Throws
// `Error` for whatever is malformed.
void Convert(const catalogue::Form& form, const triops_value* arguments, std::size_t count,
             std::span<catalogue::Value> values);

// The arguments that a plan was made with. Comparing a tensor with its planned layout is quicker
// than validating it anew.
class PlannedArguments {
 public:
  // `values` are the converted `arguments`.
  PlannedArguments(const catalogue::Form& form, const triops_value* arguments,
                   std::span<const catalogue::Value> values);

  const catalogue::Form& form() const { return form_; }

  // Converts as the function above does. Returns true if the arguments are known to match the plan;
  // after false, the caller must check that.
  bool Convert(const triops_value* arguments, std::size_t count,
               std::span<catalogue::Value> values) const;

 private:
  struct Planned {
    triops_value given;  // Its pointers are stale.
    std::optional<Tensor> tensor;
    triops_output layout;
  };

  const catalogue::Form& form_;
  std::vector<Planned> planned_;
};

// Fills `output`, without data.
void Describe(const Tensor& layout, triops_output& output);

// Asks the caller for memory. Throws `AllocationError` if there is none.
void* Allocate(const char* op, const char* name, const triops_allocator& allocator,
               const Tensor& layout);

}  // namespace infini::ops::inline triops_abi::c
