// Triops beside CUB, on the workloads of workloads.py that are a single call in CUB. Both sides
// write the same outputs, with their scratch memory allocated in advance. CUB's sort is given its
// int64 indices ready made. The reported time is that of Triops, and `cub_us` is CUB's.

#include <thrust/iterator/counting_iterator.h>

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_select.cuh>

#include "bench.h"

#include "base/count_nonzero.h"
#include "base/cumulative.h"
#include "base/fill_slice_with_index.h"
#include "base/masked_select.h"
#include "base/nonzero.h"
#include "base/sort.h"
#include "infini/ops/error.h"
#include "infini/ops/stream.h"

namespace infini::ops::bench {
namespace {

using benchmark::UserCounters;
using enum DataType;

constexpr std::size_t kMi = 1 << 20;
constexpr std::size_t kFlushBytes = 128 * kMi;  // More than twice the L2 cache of an H100.
constexpr int kRounds = 21;

template <class T>
T* Data(const Tensor& tensor) {
  return static_cast<T*>(tensor.data());
}

// Times the operator `Key` on `arguments`, in turns with `cub_call(scratch, size, stream)`. As
// usual in CUB, a call with a null `scratch` only sets `size`.
template <class Key, class CubCall, class... Arguments>
double Race(Inputs& g, UserCounters& counters, const CubCall& cub_call,
            const Arguments&... arguments) {
  const Stream stream(g.device());
  std::size_t cub_bytes = 0;
  const auto run_cub = [&](void* scratch) {
    const cudaError_t status =
        cub_call(scratch, cub_bytes, static_cast<cudaStream_t>(stream.get()));
    if (status != cudaSuccess) throw Error(cudaGetErrorString(status));
  };
  run_cub(nullptr);
  const Buffer cub_scratch(cub_bytes, g.device());

  const auto plan = Key::Make(arguments...);
  const Buffer workspace(plan->workspace_size_in_bytes(), g.device());
  Handle handle = stream.handle();
  handle.set_workspace(workspace.data());
  handle.set_workspace_size_in_bytes(workspace.size_in_bytes());

  // Reading a large tensor first leaves L2 cold and clean. It also keeps the GPU busy while the
  // host launches the timed call.
  const Tensor flushed = g.Floats({kFlushBytes / sizeof(float)});
  const Tensor count = g.Empty({{}, kInt64});
  const auto time = [&](const Runtime::Work& work) {
    for (int i = 0; i < 3; ++i) CountNonzero::Call(stream.handle(), flushed, count);
    return stream.Time(work);
  };
  Synchronize(g.device());
  std::vector<double> ours;
  std::vector<double> theirs;
  for (int round = 0; round < kRounds; ++round) {
    ours.push_back(time([&](const Handle&) { (*plan)(handle, arguments...); }));
    theirs.push_back(time([&](const Handle&) { run_cub(cub_scratch.data()); }));
  }
  stream.Synchronize();
  counters["cub_us"] = Median(theirs) * 1e6;
  return Median(ours);
}

template <class T>
double RaceSort(Inputs& g, UserCounters& counters, const Tensor& keys) {
  const Tensor positions = g.Empty({keys.shape(), kInt64});
  FillSliceWithIndex::Call(0, positions);
  const Tensor values = g.Empty({keys.shape(), keys.dtype()});
  const Tensor indices = g.Empty({keys.shape(), kInt64});
  const auto cub_call = [&](void* scratch, std::size_t& size, cudaStream_t stream) {
    return cub::DeviceRadixSort::SortPairs(
        scratch, size, Data<T>(keys), Data<T>(values), Data<std::int64_t>(positions),
        Data<std::int64_t>(indices), static_cast<int>(keys.numel()), 0, 8 * sizeof(T), stream);
  };
  return Race<Sort>(g, counters, cub_call, keys, values, indices);
}

double RaceCumsum(Inputs& g, UserCounters& counters) {
  const Tensor x = g.Floats({64 * kMi});
  const Tensor out = g.Empty({x.shape(), kFloat32});
  const auto cub_call = [&](void* scratch, std::size_t& size, cudaStream_t stream) {
    return cub::DeviceScan::InclusiveSum(scratch, size, Data<float>(x), Data<float>(out),
                                         static_cast<int>(x.numel()), stream);
  };
  return Race<Cumsum>(g, counters, cub_call, x, 0, out);
}

// CUB keeps the `items` that `mask` picks. `inputs` are the operator's own.
template <class Key, class T, class Items, class... Tensors>
double RaceCompaction(Inputs& g, UserCounters& counters, Items items, const Tensor& mask,
                      const Tensors&... inputs) {
  const Tensor out = g.Empty(Key::InferOutput(inputs...));
  const Tensor count = g.Empty({{}, kInt64});
  const auto cub_call = [&](void* scratch, std::size_t& size, cudaStream_t stream) {
    return cub::DeviceSelect::Flagged(scratch, size, items, Data<bool>(mask), Data<T>(out),
                                      Data<std::int64_t>(count), static_cast<int>(mask.numel()),
                                      stream);
  };
  return Race<Key>(g, counters, cub_call, inputs..., out, count);
}

}  // namespace

void AddCubBenchmarks(Device device) {
  AddBenchmark(device, "cub.sort.flat", [](Inputs& g, UserCounters& counters) {
    return RaceSort<float>(g, counters, g.Floats({32 * kMi}));
  });
  AddBenchmark(device, "cub.sort.ids", [](Inputs& g, UserCounters& counters) {
    return RaceSort<std::int64_t>(g, counters, g.Integers(kMi, {16 * kMi}));
  });
  AddBenchmark(device, "cub.cumsum.flat", RaceCumsum);
  AddBenchmark(device, "cub.masked_select.half", [](Inputs& g, UserCounters& counters) {
    const Tensor x = g.Floats({64 * kMi});
    const Tensor mask = g.Mask(0.5, x.shape());
    return RaceCompaction<MaskedSelect, float>(g, counters, Data<float>(x), mask, x, mask);
  });
  AddBenchmark(device, "cub.nonzero.flat", [](Inputs& g, UserCounters& counters) {
    const Tensor mask = g.Mask(0.1, {128 * kMi});
    const thrust::counting_iterator<std::int64_t> positions(0);
    return RaceCompaction<Nonzero, std::int64_t>(g, counters, positions, mask, mask);
  });
}

}  // namespace infini::ops::bench
