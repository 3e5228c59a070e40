#pragma once

#include <stdexcept>

namespace infini::ops::inline triops_abi {

// Everything that the library throws. The message names the operator, the argument, what came and
// what was expected.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
  ~Error() override;

  // Whether it reports bad data that a device recorded earlier, and not a fault in the arguments of
  // the call that threw it.
  bool is_deferred() const { return is_deferred_; }
  void set_deferred() { is_deferred_ = true; }

 private:
  bool is_deferred_ = false;
};

// An index, or a `dim`, that is out of range.
class IndexError : public Error {
 public:
  using Error::Error;
  ~IndexError() override;
};

// A matrix that is singular or indefinite, or on which an iteration did not converge.
class LinAlgError : public Error {
 public:
  using Error::Error;
  ~LinAlgError() override;
};

// The backend has no such operator, or no such implementation of it.
class UnsupportedError : public Error {
 public:
  using Error::Error;
  ~UnsupportedError() override;
};

}  // namespace infini::ops::inline triops_abi
