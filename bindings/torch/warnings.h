#pragma once

#include <c10/util/Exception.h>

#include <utility>
#include <vector>

namespace triops_torch {

// Returns the warnings that `run` gives on this thread, which nobody else then sees.
template <class Run>
std::vector<c10::Warning> CatchWarnings(const Run& run) {
  struct Handler : c10::WarningHandler {
    void process(const c10::Warning& warning) override { caught.push_back(warning); }
    std::vector<c10::Warning> caught;
  } handler;
  const c10::WarningUtils::WarningHandlerGuard guard(&handler);
  run();
  return std::move(handler.caught);
}

}  // namespace triops_torch
