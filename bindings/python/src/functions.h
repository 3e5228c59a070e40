#pragma once

namespace infini::ops::inline triops_abi::python {

// Makes a Python function of each operator in the catalogue, and puts it into
// `triops._operators`, or a module such as `triops.linalg`.
void PublishFunctions();

}  // namespace infini::ops::inline triops_abi::python
