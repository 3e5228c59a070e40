#pragma once

namespace infini::ops::inline triops_abi::core {

// Whether this process is a child of `fork`. The core watches, because it is there from the start:
// a backend may first be loaded in the child.
bool IsForked();

}  // namespace infini::ops::inline triops_abi::core
