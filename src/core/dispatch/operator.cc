#include "infini/ops/operator.h"

#include <utility>

#include "core/dispatch/scopes.h"

namespace infini::ops::inline triops_abi {
namespace {

constexpr Config kDefaultConfig;
constexpr Handle kDefaultHandle;
thread_local const Config* current_config = &kDefaultConfig;
thread_local const Handle* current_handle = &kDefaultHandle;

}  // namespace

OperatorBase::OperatorBase() : config_(*current_config) {}
OperatorBase::~OperatorBase() = default;

const Handle& OperatorBase::handle() { return *current_handle; }

const Config* core::ExchangeCurrent(const Config* config) {
  return std::exchange(current_config, config);
}

const Handle* core::ExchangeCurrent(const Handle* handle) {
  return std::exchange(current_handle, handle);
}

}  // namespace infini::ops::inline triops_abi
