#pragma once

#include <c10/util/Exception.h>

#include <mutex>

namespace triops_torch {

// Swallows this thread's warnings while it lives, and tells whether there were any. One that
// PyTorch gives only once is not used up.
class CaughtWarnings : c10::WarningHandler {
 public:
  CaughtWarnings() : guard_(this) {
    const std::lock_guard lock(mutex_);
    if (count_++ == 0) did_warn_always_ = c10::WarningUtils::get_warnAlways();
    c10::WarningUtils::set_warnAlways(true);
  }
  CaughtWarnings(const CaughtWarnings&) = delete;
  CaughtWarnings& operator=(const CaughtWarnings&) = delete;
  ~CaughtWarnings() override {
    const std::lock_guard lock(mutex_);
    if (--count_ == 0) c10::WarningUtils::set_warnAlways(did_warn_always_);
  }

  bool any() const { return any_; }

 private:
  void process(const c10::Warning& /*warning*/) override { any_ = true; }

  // PyTorch's switch is one for all threads, so the last of these objects restores it.
  static inline std::mutex mutex_;
  static inline int count_ = 0;
  static inline bool did_warn_always_ = false;

  bool any_ = false;
  c10::WarningUtils::WarningHandlerGuard guard_;
};

}  // namespace triops_torch
