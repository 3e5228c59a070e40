#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <string>

#include "support/library.h"

namespace infini::ops::testing {

// The message of the `Error` that `call` throws, or "no error". A missing operator is no refusal
// of the arguments, so that one passes through.
inline std::string Refusal(const std::function<void()>& call) {
  try {
    call();
  } catch (const UnsupportedError&) {
    throw;
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

}  // namespace infini::ops::testing

#define EXPECT_REFUSED(call, message) EXPECT_EQ(Refusal([&] { call; }), message)
