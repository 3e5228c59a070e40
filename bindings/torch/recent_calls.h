#pragma once

// What a thread has worked out for its latest calls. A program repeats its shapes, and inference,
// the look-up of the probe's verdict and that of the plan would be a fifth of a small call's time.

#include <c10/core/ScalarType.h>
#include <triops.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>

namespace triops_torch {

inline constexpr std::size_t kMaxResults = 4;

struct Prepared {
  struct DestroyPlan {
    void operator()(triops_plan* plan) const { triops_plan_destroy(plan); }
  };

  std::uint64_t hash = 0;  // Of the call, once the rest is filled in.
  bool is_served = false;
  triops_output layouts[kMaxResults];
  // Made when the call comes again. Until then, the library's larger cache has one.
  std::unique_ptr<triops_plan, DestroyPlan> plan;
};

// Returns the entry for this hash in the thread's direct-mapped cache. It may hold another call.
inline Prepared& RecentCall(std::uint64_t hash) {
  constexpr int kBits = 8;
  thread_local std::array<std::unique_ptr<Prepared>, 1 << kBits> calls;
  std::unique_ptr<Prepared>& call = calls[hash >> (64 - kBits)];
  if (call == nullptr) call = std::make_unique<Prepared>();
  return *call;
}

}  // namespace triops_torch
