#pragma once

#include <nanobind/nanobind.h>

#include <vector>

#include "functions.h"

namespace infini::ops::inline triops_abi::python {

// Adds what triops/_dispatcher makes PyTorch operators of: `forms`, `match`, `run` and `infer`.
void DefineReflection(nb::module_& core, const std::vector<const Function*>& functions);

}  // namespace infini::ops::inline triops_abi::python
