#pragma once

#include <cstdint>

namespace infini::ops::inline triops_abi::cpu {

// `fn::Polygamma` of `count` elements. `out` may be `in`.
void RunPolygamma(int order, float* out, const float* in, std::int64_t count);
void RunPolygamma(int order, double* out, const double* in, std::int64_t count);

}  // namespace infini::ops::inline triops_abi::cpu
