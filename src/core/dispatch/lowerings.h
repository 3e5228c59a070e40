#pragma once

// Support for a backend that has only some of the engines, or its own classes for some operators.

#include "infini/ops/error.h"

namespace infini::ops::inline triops_abi::core {

// What a stand-in for an engine throws, with the engine's name as its message. The plan, which
// knows the operator and the backend, turns it into a plain `UnsupportedError` that names all
// three.
class MissingEngineError : public UnsupportedError {
 public:
  using UnsupportedError::UnsupportedError;
  ~MissingEngineError() override;
};

// While it lives, what this thread adds to a registry is a lowering. A lowering gives way to an
// operator class that the backend has added before.
class LoweringScope {
 public:
  LoweringScope();
  LoweringScope(const LoweringScope&) = delete;
  LoweringScope& operator=(const LoweringScope&) = delete;
  ~LoweringScope();

  static bool IsActive();
};

}  // namespace infini::ops::inline triops_abi::core
