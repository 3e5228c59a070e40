#include "core/runtime/hash_seed.h"

#include <random>

namespace infini::ops::inline triops_abi::core {

std::uint32_t HashSeed() {
  static const std::uint32_t seed = std::random_device()();
  return seed;
}

}  // namespace infini::ops::inline triops_abi::core
