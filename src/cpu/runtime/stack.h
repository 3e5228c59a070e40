#pragma once

// The CPU's loops keep their staging buffers on the stack, and so does OpenBLAS. A caller's thread
// or fiber may have only 64 KB, so they switch to a stack from the heap if too little is left.

#include <cstddef>
#include <functional>

namespace infini::ops::inline triops_abi::cpu {

// The deepest of our loops takes about 300 KB.
inline constexpr std::size_t kLoopStackBytes = 512 << 10;

// Calls `body` with at least `bytes` of stack. It allocates nothing if the current stack has that
// much, and `body` is wrapped in `std::cref`.
void RunWithStack(std::size_t bytes, const std::function<void()>& body);

}  // namespace infini::ops::inline triops_abi::cpu
