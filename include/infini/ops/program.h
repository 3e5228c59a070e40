#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "infini/ops/catalogue.h"
#include "infini/ops/config.h"
#include "infini/ops/owned_tensor.h"
#include "infini/ops/stream.h"

namespace infini::ops::inline triops_abi {

// A sequence of planned calls on one device, with the memory of their results and their workspaces.
// `New` and `Append` (see new.h) add a call, and nothing runs until the program is launched:
//
//   Program program(device);
//   const Tensor y = New<Mul>(program, x, 2);
//   Append<Add>(program, y, bias, y);
//   program.Launch(stream);
//
// Tensors that the program does not own must outlive it. Only one launch may run at a time.
class Program {
 public:
  // The results that `New` makes while a scope lives are temporary: once it has ended, later calls
  // reuse their memory.
  class Scope {
   public:
    explicit Scope(Program& program);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    Program& program_;
    std::size_t outer_results_;
  };

  explicit Program(Device device = {}, const Config& config = {});
  Program(Program&& other) noexcept;
  Program& operator=(Program&& other) noexcept;
  ~Program();

  Device device() const;
  // The number of calls.
  std::size_t size() const;
  // The memory that it has allocated.
  std::size_t size_in_bytes() const;

  // Both give a tensor that lives as long as the program, and whose memory is never reused.
  Tensor Allocate(const Tensor::Shape& shape, DataType dtype);
  Tensor Keep(OwnedTensor tensor);

  // Runs all calls as one graph, which the first launch captures. It does not wait.
  void Launch(const Stream& stream);
  // Makes the calls one by one, as a part of other work or of a larger graph.
  void operator()(const Handle& handle) const;

  // What `Append` and `New` do, for a form of the catalogue. `AppendNew` takes only the inputs.
  void Append(const catalogue::Form& form, std::vector<catalogue::Value> arguments);
  std::vector<Tensor> AppendNew(const catalogue::Form& form, std::vector<catalogue::Value> inputs);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace infini::ops::inline triops_abi
