#pragma once

namespace infini::ops::inline triops_abi::python {

// Makes a Python function of all that `Module::Def` was given under one name, and puts it into
// `triops._operators`, or a module such as `triops.linalg`.
void PublishFunctions();

}  // namespace infini::ops::inline triops_abi::python
