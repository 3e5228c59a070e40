#pragma once

#include <nanobind/nanobind.h>

#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "infini/ops/config.h"
#include "library.h"
#include "overload.h"

namespace infini::ops::inline triops_abi::python {

// What calls share. The GIL guards it.
struct Settings {
  static Settings& Global();

  Config config;
};

// The arrays of one call: its arguments and its results, and the library and the device that they
// have shown.
class Frame {
 public:
  Frame(const Overload& overload, const Matched& arguments, bool may_divert);
  Frame(const Frame&) = delete;
  Frame& operator=(const Frame&) = delete;
  ~Frame();

  const std::string& op() const { return overload_.name; }
  Device device() const { return device_; }
  bool may_divert() const { return may_divert_; }
  nb::handle out() const { return argument(overload_.parameters.size() - 1); }

  // Makes `own` the library of the call, and follows its settings. It may throw `Diverted`.
  void Join(const Library& own);

  // A view that is valid until the call ends.
  Tensor Import(std::string_view name, nb::handle array, bool is_written);
  // The same for an array that the call writes, which its library then hears of.
  Tensor ImportWritten(std::string_view name, nb::handle array);
  // What those two record, for an array that has been viewed elsewhere.
  void NoteArray(nb::handle array, Device device);
  void NoteWritten(nb::handle array);

  // For a function without an array: lets `dtype`, `device`, `like` and `out` pick the result's
  // library and device. Returns the dtype that they ask for.
  std::optional<DataType> Locate();

  void ExpectResults(std::size_t count);
  // Replaces `layout` by the result at `slot`: the caller's `out`, or a new array like it. A
  // complex one ends in (real, imaginary) pairs. `kept_arguments` is for `Library::Empty`.
  void PlaceResult(std::size_t slot, Tensor& layout, bool is_complex,
                   nb::object* kept_arguments = nullptr);
  // The memory of a result whose size depends on the data, from within `Run`.
  void* LateResult(std::size_t slot, const TensorSpec& spec);

  struct RunOptions {
    bool raises = false;  // A GPU call waits and raises its bad data, except in a capture.
    bool holds_host_arrays = false;  // It may return while a GPU still uses them.
  };
  // On the caller's stream, with scratch memory from its allocator, without the GIL.
  void Run(const detail::PlanState& plan, const detail::Invocation& invocation, RunOptions options);

  // What the call returns; or the columns of its one result, as a tuple.
  nb::object Finish();
  nb::object FinishAsColumns(std::size_t count);

 private:
  // None if it was not given.
  nb::handle argument(std::size_t position) const {
    return arguments_[position] ? arguments_[position] : nb::handle(Py_None);
  }
  // The one that holds the results.
  const Library& library() const;
  void CheckFitsIn32Bits(const Tensor& result) const;
  bool IsInput(nb::handle array) const;
  nb::handle Keep(nb::object object);
  // Gives `layout` the memory of a new array, which is kept until the call ends.
  nb::handle Allocate(Tensor& layout, nb::object* kept_arguments = nullptr);

  const Overload& overload_;
  const Matched& arguments_;
  const bool may_divert_;
  const Library* library_ = nullptr;     // That of the arguments.
  std::optional<DataType> outer_float_;  // That of the thread, if the call has changed it.
  Device device_;
  InlineVector<PyObject*> host_arrays_;
  std::vector<Tensor> wide_results_;  // Those of 64-bit integers, which JAX may narrow.
  InlineVector<PyObject*> kept_;
  InlineVector<PyObject*> results_;
  InlineVector<PyObject*> unnoted_;  // Written arrays whose library must still hear of that.
  // Late results on their way to the caller's `out`, with their slots.
  std::vector<std::pair<std::size_t, Tensor>> staged_;
  bool is_complex_ = false;
};

}  // namespace infini::ops::inline triops_abi::python
