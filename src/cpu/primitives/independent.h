#pragma once

// Asserts that the next loop's iterations are independent, so it vectorises even if arrays alias.
#ifdef __clang__
#define TRIOPS_INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define TRIOPS_INDEPENDENT _Pragma("GCC ivdep")
#endif
