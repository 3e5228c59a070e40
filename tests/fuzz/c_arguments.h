#pragma once

#include <infini/ops/catalogue.h>
#include <triops.h>

#include <deque>
#include <string>
#include <vector>

namespace infini::ops::testing {

// The catalogue's values as a C program would pass them. They refer to `values`.
class CArguments {
 public:
  explicit CArguments(const std::vector<catalogue::Value>& values);
  CArguments(const CArguments&) = delete;
  CArguments& operator=(const CArguments&) = delete;

  triops_value* data() { return values_.data(); }
  std::size_t size() const { return values_.size(); }
  triops_value& operator[](std::size_t i) { return values_[i]; }

  // Every tensor, those of lists too.
  std::deque<triops_output>& tensors() { return tensors_; }

 private:
  triops_value Add(const catalogue::Value& value);
  const triops_tensor* AddTensor(const Tensor& tensor);

  std::vector<triops_value> values_;
  std::deque<triops_output> tensors_;
  std::deque<std::vector<const triops_tensor*>> lists_;
  std::deque<std::string> texts_;
};

// How triops.h describes that form.
const triops_form* CFormOf(const catalogue::Form& form);

// The last error, or "no error".
inline std::string MessageOf(triops_status status) {
  return status == TRIOPS_OK ? "no error" : triops_last_error();
}

}  // namespace infini::ops::testing
