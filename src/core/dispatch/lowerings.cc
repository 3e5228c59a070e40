#include "core/dispatch/lowerings.h"

namespace infini::ops::inline triops_abi::core {
namespace {

thread_local int num_scopes = 0;

}  // namespace

MissingEngineError::~MissingEngineError() = default;

LoweringScope::LoweringScope() { ++num_scopes; }
LoweringScope::~LoweringScope() { --num_scopes; }
bool LoweringScope::IsActive() { return num_scopes > 0; }

}  // namespace infini::ops::inline triops_abi::core
