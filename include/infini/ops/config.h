#pragma once

#include <cstddef>

namespace infini::ops::inline triops_abi {

// The choices that go into a plan.
class Config {
 public:
  // Which of a device's implementations of the operator to use. The built-in ones are 0.
  std::size_t implementation_index() const { return implementation_index_; }
  void set_implementation_index(std::size_t index) { implementation_index_ = index; }

  // False allows an operator to give different bits from run to run, where that is faster.
  bool deterministic() const { return deterministic_; }
  void set_deterministic(bool deterministic) { deterministic_ = deterministic; }

  friend bool operator==(const Config&, const Config&) = default;

 private:
  std::size_t implementation_index_ = 0;
  bool deterministic_ = true;
};

}  // namespace infini::ops::inline triops_abi
