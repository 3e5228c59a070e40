#pragma once

#include <infini/ops/catalogue.h>

#include <functional>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "support/array.h"
#include "support/draw.h"

namespace infini::ops::testing {

// One planned call of every operator, each with its own workspace and output. `Run` leaves out
// those that wait for a GPU. An operator needs a line in everything.cc only if plain matrices and
// its defaults will not do.
class Everything {
 public:
  explicit Everything(Device device);

  void Run(void* stream) const {
    for (const auto& call : calls_) call(stream);
  }

  // The same through `Call`, with scratch memory from the pool.
  const std::vector<std::function<void()>>& cached_calls() const { return cached_calls_; }

  // The names of the operators.
  const std::set<std::string>& names() const { return names_; }

  // Returns the outputs' bytes, and clears them.
  std::vector<std::vector<char>> TakeResults();

 private:
  void AddPointwise(const Tensor& x, const Tensor& index);
  void AddPlain(const catalogue::Entry& entry, const Tensor& x, const Tensor& index);
  void AddSortsAndSelections(const Tensor& x, const Tensor& index);
  void AddScatters(const Tensor& x, const Tensor& index);
  void AddProducts(const Tensor& x);
  void AddReductions(const Tensor& x, const Tensor& index);
  void AddAttention(const Tensor& x);
  void AddSolvers(std::size_t n);

  template <class Key, class... Arguments>
  void Add(const Arguments&... given);
  template <class Key, class... Arguments>
  void AddWaiting(const Arguments&... given);
  const Array& Keep(Array array);
  Tensor Out(DataType dtype, const Tensor::Shape& shape);

  Device device_;
  Draw draw_;
  std::vector<std::unique_ptr<Array>> inputs_;
  std::vector<Buffer> outs_;
  std::set<std::string> names_;
  std::vector<std::function<void(void*)>> calls_;
  std::vector<std::function<void()>> cached_calls_;
};

}  // namespace infini::ops::testing
