// Statuses, the last error and the versions.

#include "status.h"

#include <cstdio>
#include <new>

namespace infini::ops::inline triops_abi::c {
namespace {

// A fixed buffer can report a lack of memory, and has no destructor that could run before a call
// from another thread-local destructor. The longest message lists a backend's operators.
struct LastError {
  char message[4096];
  bool is_deferred;
};

thread_local LastError last_error{};

triops_status Report(triops_status status, const char* message, bool is_deferred = false) {
  std::snprintf(last_error.message, sizeof(last_error.message), "%s", message);
  last_error.is_deferred = is_deferred;
  return status;
}

triops_status StatusOf(const Error& error) {
  if (dynamic_cast<const IndexError*>(&error) != nullptr) return TRIOPS_INDEX_ERROR;
  if (dynamic_cast<const LinAlgError*>(&error) != nullptr) return TRIOPS_LINALG_ERROR;
  if (dynamic_cast<const UnsupportedError*>(&error) != nullptr) return TRIOPS_UNSUPPORTED;
  if (dynamic_cast<const AllocationError*>(&error) != nullptr) return TRIOPS_OUT_OF_MEMORY;
  return TRIOPS_ERROR;
}

}  // namespace

triops_status ReportException() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return Report(StatusOf(error), error.what(), error.is_deferred());
  } catch (const std::bad_alloc&) {
    return Report(TRIOPS_OUT_OF_MEMORY, "the host is out of memory");
  } catch (const std::exception& error) {
    return Report(TRIOPS_ERROR, error.what());
  } catch (...) {
    return Report(TRIOPS_ERROR, "a plugin or an allocator threw an exception of an unknown type");
  }
}

extern "C" {

const char* triops_last_error() { return last_error.message; }

bool triops_last_error_is_deferred() { return last_error.is_deferred; }

const char* triops_version() { return TRIOPS_VERSION; }

triops_status triops_check_version(int32_t major, int32_t minor) {
  return Guard([&] {
    if (major == TRIOPS_API_MAJOR && minor >= 0 && minor <= TRIOPS_API_MINOR) return;
    core::Fail<UnsupportedError>("triops_check_version",
                                 "the program needs version {}.{} of triops.h; Triops {} has {}.{}",
                                 major, minor, TRIOPS_VERSION, TRIOPS_API_MAJOR, TRIOPS_API_MINOR);
  });
}

}  // extern "C"
}  // namespace infini::ops::inline triops_abi::c
