#pragma once

// From the tagged values of C to the catalogue's.

#include <cstddef>
#include <cstdint>
#include <span>

#include "infini/ops/catalogue.h"
#include "triops.h"

namespace infini::ops::inline triops_abi::c {

// The kind of a parameter of that type.
std::int32_t KindOf(catalogue::Type type);

// Whether the value is of a kind that the parameter takes.
bool Takes(const catalogue::Parameter& parameter, const triops_value& value);

// Converts the first `values.size()` of `count` arguments. `values` start out as none. `earlier`
// may have the values of another call, whose layouts are then copied where they are the same, which
// is quicker than validating them. Throws `Error` for whatever is malformed.
void Convert(const catalogue::Form& form, const triops_value* arguments, std::size_t count,
             std::span<catalogue::Value> values, std::span<const catalogue::Value> earlier = {});

// Fills `output`, without data.
void Describe(const Tensor& layout, triops_output& output);

// Asks the caller for memory. Throws `AllocationError` if there is none.
void* Allocate(const char* op, const char* name, const triops_allocator& allocator,
               const Tensor& layout);

}  // namespace infini::ops::inline triops_abi::c
