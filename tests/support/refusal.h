#pragma once

#include <infini/ops.h>

#include <functional>
#include <string>

namespace infini::ops::testing {

// The message of the `Error` that `call` throws, or "no error".
inline std::string Refusal(const std::function<void()>& call) {
  try {
    call();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

}  // namespace infini::ops::testing
