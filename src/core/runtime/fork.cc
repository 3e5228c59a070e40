#include "core/runtime/fork.h"

#include <pthread.h>

namespace infini::ops::inline triops_abi::core {
namespace {

bool is_forked = false;
[[maybe_unused]] const int kWatch = pthread_atfork(nullptr, nullptr, [] { is_forked = true; });

}  // namespace

bool IsForked() { return is_forked; }

}  // namespace infini::ops::inline triops_abi::core
