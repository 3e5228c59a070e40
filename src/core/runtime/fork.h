#pragma once

namespace infini::ops::inline triops_abi::core {

// Whether this process is a child of `fork`. The core library tracks this because it is loaded with
// the program, whereas a backend may first be loaded in the child.
bool IsForked();

}  // namespace infini::ops::inline triops_abi::core
