// The host's time for a small call: through a plan, through the cache of `Call`, in `Make`, and
// through a plan of the C interface.

#include <malloc.h>

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "bench.h"

#include "base/compare.h"
#include "base/gather.h"
#include "base/index_fill.h"
#include "base/masked_fill.h"
#include "core/tensor/dlpack.h"
#include "infini/ops/error.h"
#include "infini/ops/stream.h"

namespace infini::ops::bench {
namespace {

using Clock = std::chrono::steady_clock;
using benchmark::UserCounters;

constexpr int kBatch = 100;  // So few calls never fill a GPU's launch queue.
constexpr int kRounds = 301;

double SecondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

// The arguments in the terms of triops.h.
struct CArguments {
  void Add(double real) { values.push_back({TRIOPS_REAL, {.real = real}}); }
  void Add(bool flag) { values.push_back({TRIOPS_FLAG, {.flag = flag}}); }
  void Add(int integer) { values.push_back({TRIOPS_INTEGER, {.integer = integer}}); }
  void Add(const Tensor& tensor) {
    const auto* const shape = reinterpret_cast<const std::int64_t*>(tensor.shape().data());
    const triops_device device{DlpackTypeOf(tensor.device().type()), tensor.device().index()};
    triops_tensor& view = tensors[values.size()];
    view = {tensor.data(),
            device,
            static_cast<int>(tensor.ndim()),
            core::ToDlpack(tensor.dtype()),
            shape,
            tensor.strides().data(),
            0};
    values.push_back({TRIOPS_TENSOR, {.tensor = &view}});
  }

  triops_tensor tensors[TRIOPS_MAX_PARAMETERS];
  std::vector<triops_value> values;
};

void Check(triops_status status) {
  if (status != TRIOPS_OK) throw Error(triops_last_error());
}

// Each of these operators is one launch. On the CPU, the times include the work on 64 elements.
template <class Key, class... Arguments>
double MeasureCalls(UserCounters& counters, const Tensor& out, const Arguments&... arguments) {
  const Stream stream(out.device());
  const Handle handle = stream.handle();
  const auto plan = Key::Make(arguments..., out);
  CArguments c;
  (c.Add(arguments), ..., c.Add(out));
  const triops_form* form = nullptr;
  triops_plan* c_plan = nullptr;
  Check(triops_find_form(Key::kName, c.values.data(), c.values.size(), &form));
  Check(triops_plan_create(form, nullptr, c.values.data(), c.values.size(), &c_plan));
  const std::unique_ptr<triops_plan, void (*)(triops_plan*)> owner(c_plan, triops_plan_destroy);
  const triops_handle c_handle{stream.get(), nullptr, 0, {}};
  std::map<std::string, std::function<void()>> calls{
      {"c_planned_ns",
       [&] { Check(triops_plan_run(c_plan, &c_handle, c.values.data(), c.values.size())); }},
      {"planned_ns", [&] { (*plan)(handle, arguments..., out); }},
      {"cached_ns", [&] { Key::Call(handle, arguments..., out); }},
      {"make_ns", [&] { Key::Make(arguments..., out); }}};
#ifdef TRIOPS_HAS_CUDA
  if (out.device().type() == Device::Type::kNvidia)
    calls["bare_launch_ns"] = [&] { BareLaunch(stream.get(), out.data()); };
#endif
  // The calls take turns, so that noise affects them equally.
  std::map<std::string, std::vector<double>> seconds;
  for (int round = 0; round < kRounds; ++round) {
    for (const auto& [name, call] : calls) {
      const auto start = Clock::now();
      for (int i = 0; i < kBatch; ++i) call();
      const double each = SecondsSince(start) / kBatch;
      seconds[name].push_back(each);
      stream.Synchronize();
    }
  }
  for (const auto& [name, samples] : seconds) counters[name] = Median(samples) * 1e9;
  return Median(seconds["planned_ns"]);
}

// Every call misses the plan cache, whose heap memory must stay bounded. The tensors are empty, so
// a call only makes its plan.
double MeasureNewShapes(Inputs& inputs, UserCounters& counters) {
  constexpr std::size_t kShapes = 1000000;
  const Device device = inputs.Floats({1}).device();  // Starts the device before the clock.
  const auto heap = [] { return static_cast<double>(mallinfo2().uordblks); };
  const double before = heap();
  const auto start = Clock::now();
  for (std::size_t size = 1; size <= kShapes; ++size) {
    Lt::Call(Tensor{nullptr, {size, 0}, DataType::kFloat32, device}, 0.5,
             Tensor{nullptr, {size, 0}, DataType::kBool, device});
    if (size == kShapes / 100) counters["heap_after_10k"] = heap() - before;
  }
  counters["heap_after_all"] = heap() - before;
  return SecondsSince(start) / kShapes;
}

}  // namespace

void AddOverheadBenchmarks(Device device) {
  AddBenchmark(device, "overhead.million_shapes", MeasureNewShapes);
  AddBenchmark(device, "overhead.lt", [](Inputs& g, UserCounters& counters) {
    return MeasureCalls<Lt>(counters, g.Mask(0, {8, 8}), g.Floats({8, 8}), 0.5);
  });
  AddBenchmark(device, "overhead.masked_fill", [](Inputs& g, UserCounters& counters) {
    return MeasureCalls<MaskedFill>(counters, g.Floats({8, 8}), g.Floats({8, 8}),
                                    g.Mask(0.5, {8, 8}), 0.0);
  });
  AddBenchmark(device, "overhead.gather", [](Inputs& g, UserCounters& counters) {
    return MeasureCalls<Gather>(counters, g.Floats({8, 8}), g.Floats({8, 8}), g.Integers(8, {8, 8}),
                                1, false);
  });
  AddBenchmark(device, "overhead.index_fill", [](Inputs& g, UserCounters& counters) {
    const Tensor x = g.Floats({8, 8});
    return MeasureCalls<IndexFill>(counters, x, x, g.Integers(8, {2}), 0.0, 0);
  });
}

}  // namespace infini::ops::bench
