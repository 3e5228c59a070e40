#pragma once

#include <nanobind/nanobind.h>

#include <optional>
#include <string_view>
#include <vector>

#include "infini/ops/config.h"
#include "library.h"
#include "overload.h"

namespace infini::ops::inline triops_abi::python {

// What calls share. The GIL guards it.
struct Settings {
  static Settings& Global();

  Config config;
  std::vector<Device> used_gpus;
};

// The state behind a `Call`: its arguments, its results, and the library and the device that they
// have shown.
class Frame {
 public:
  Frame(const Overload& overload, const Matched& arguments);
  Frame(const Frame&) = delete;
  Frame& operator=(const Frame&) = delete;
  ~Frame();

  const std::string& op() const { return overload_.name; }
  const std::string& name(std::size_t position) const {
    return overload_.parameters[position].name;
  }
  nb::handle argument(std::size_t position) const { return arguments_[position]; }
  Device device() const { return device_; }

  // A view that is valid until the call ends.
  Tensor Import(std::string_view name, nb::handle array, bool is_written);

  // See `Call::Locate`.
  std::optional<DataType> Locate();

  Tensor NextResult(const TensorSpec& spec, const Tensor::Strides& strides, Device device);
  // The memory of the only result, from within `Run`.
  void* LateResult(const TensorSpec& spec);
  void SplitResult(std::size_t columns) { columns_ = columns; }
  void PairResults() { is_complex_ = true; }
  void WaitForErrors() { waits_for_errors_ = true; }
  void HoldHostArrays() { holds_host_arrays_ = true; }

  void Run(const detail::Invocation& invocation);

  // What the call returns.
  nb::object Finish();

 private:
  nb::handle out() const { return arguments_[overload_.parameters.size() - 1]; }
  const Library& library() const;
  void Join(const Library& own);
  void CheckFitsIn32Bits(const Tensor& result) const;
  bool IsInput(nb::handle array) const;
  nb::handle Keep(nb::object object);
  // `array` is kept until the call ends.
  Tensor Allocate(const TensorSpec& spec, const Tensor::Strides& strides, Device device,
                  nb::handle& array);

  const Overload& overload_;
  const Matched& arguments_;
  const Library* library_ = nullptr;
  Library::Mode mode_;
  DataType outer_float_;  // That of the thread before the call.
  Device device_;
  InlineVector<PyObject*> host_arrays_;
  std::vector<Tensor> wide_results_;  // Those of 64-bit integers, which JAX may narrow.
  InlineVector<PyObject*> kept_;
  InlineVector<PyObject*> results_;
  InlineVector<PyObject*> unnoted_;  // Those of `out` whose library must hear of the write.
  std::optional<Tensor> staged_;     // A late result on its way to the caller's `out`.
  std::optional<std::size_t> columns_;
  bool is_complex_ = false;
  bool waits_for_errors_ = false;
  bool holds_host_arrays_ = false;
};

}  // namespace infini::ops::inline triops_abi::python
