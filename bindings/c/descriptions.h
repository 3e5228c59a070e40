#pragma once

#include <string_view>

#include "infini/ops/catalogue.h"
#include "triops.h"

namespace infini::ops::inline triops_abi::c {

// The form that `described` stands for. Throws `Error` unless it is one of the library's own.
const catalogue::Form& FormOf(std::string_view who, const triops_form* described);

}  // namespace infini::ops::inline triops_abi::c
