#pragma once

// Goes before a loop whose steps do not depend on one another, even if its arrays are the same.
#ifdef __clang__
#define TRIOPS_INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define TRIOPS_INDEPENDENT _Pragma("GCC ivdep")
#endif
