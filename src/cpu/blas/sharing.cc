// What the products and the solvers share of OpenBLAS, and what needs none of its headers.

#include <latch>
#include <mutex>
#include <system_error>
#include <thread>

#include "core/fork.h"
#include "cpu/blas/openblas.h"
#include "cpu/parallel.h"

namespace infini::ops::inline triops_abi::cpu {

namespace {

bool FollowsOpenMp(const OpenBlas& library) {
  static const bool follows = library.Find<int()>("openblas_get_parallel")() == 2;
  return follows;
}

}  // namespace

void WithOpenMpAsleep(const OpenBlas& library, const std::function<void()>& call) {
  if (FollowsOpenMp(library)) return call();
  std::latch done(1);
  // From within an OpenMP loop, OpenBLAS would print a warning for each piece of work.
  std::jthread caller;
  try {
    caller = std::jthread([&] {
      call();
      done.count_down();
    });
  } catch (const std::system_error&) {
    return call();
  }
  RunOnAllThreads([&](int /*thread*/, int /*threads*/) { done.wait(); });
}

struct BlasThreads::Setting {
  explicit Setting(const OpenBlas& library)
      : get(library.Find<int()>("openblas_get_num_threads")),
        set(library.Find<void(int)>("openblas_set_num_threads")),
        follows_openmp(FollowsOpenMp(library)) {}

  int (*get)();
  void (*set)(int);
  bool follows_openmp;  // Then `set` would change OpenMP's number too.

  std::mutex mutex;
  int scopes = 0;
  int outer = 0;
};

BlasThreads::BlasThreads(const OpenBlas& library, int count) {
  static auto* const setting = new Setting(library);
  // A child of `fork` runs serially, and may have inherited the mutex locked.
  if (core::IsForked()) {
    if (setting->get() != 1) setting->set(1);
    return;
  }
  if (setting->follows_openmp) return;
  setting_ = setting;
  const std::lock_guard lock(setting->mutex);
  if (setting->scopes++ > 0) return;
  setting->outer = setting->get();
  if (count != setting->outer) setting->set(count);
}

BlasThreads::~BlasThreads() {
  if (setting_ == nullptr) return;
  const std::lock_guard lock(setting_->mutex);
  if (--setting_->scopes == 0 && setting_->get() != setting_->outer) setting_->set(setting_->outer);
}

}  // namespace infini::ops::inline triops_abi::cpu
