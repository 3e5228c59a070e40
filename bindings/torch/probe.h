#pragma once

// Finds out whether PyTorch would take a call without an error or a warning, and lay its results
// out as we do. Triops takes more than PyTorch does, such as masks of uint8, and what PyTorch takes
// differs by device and release. So PyTorch's own kernel is asked: it runs once for each kind of
// call, on stand-ins with at most two elements along each dimension. A kind has all that the
// stand-ins show: dtypes, devices, ranks, attributes, the range of each number, and which tensors
// are one and the same.

#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/full.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <string_view>
#include <vector>

#include "call.h"
#include "call_hash.h"
#include "warnings.h"

namespace triops_torch {

// The verdicts on the kinds that were probed, in a set-associative table without a lock. A word
// holds a kind's hash, with the verdict as its lowest bit.
class Verdicts {
 public:
  template <class Probe>
  bool Find(std::uint64_t kind, const Probe& probe) {
    const std::uint64_t key = (kind | 2) & ~std::uint64_t{1};
    auto& set = sets_[key >> (64 - kSetBits)];
    std::size_t free = key / 4 % set.size();
    for (std::size_t way = 0; way < set.size(); ++way) {
      const std::uint64_t word = set[way].load(std::memory_order_relaxed);
      if ((word | 1) == (key | 1)) return word != key;
      if (word != 0) continue;
      free = way;
      break;
    }
    const bool is_valid = probe();
    set[free].store(key | std::uint64_t{is_valid}, std::memory_order_relaxed);
    return is_valid;
  }

 private:
  static constexpr int kSetBits = 10;
  std::array<std::array<std::atomic<std::uint64_t>, 8>, 1 << kSetBits> sets_{};
};

// Makes the small tensor that replaces an argument in a probe. Indices and offsets hold zeros,
// which are always in range. A boolean subscript has as many true elements as the stand-in of
// `values` has rows. All other tensors hold ones, which are valid as divisors and as masks.
inline c10::IValue StandIn(const c10::IValue& given, const Quirks& quirks, std::string_view name) {
  if (IsAbsent(given) || IsNumber(given.toTensor())) return given;
  const at::Tensor& tensor = given.toTensor();
  c10::DimVector sizes(tensor.sizes());
  for (std::int64_t& size : sizes) size = std::min(size, kStandInSize);
  const bool is_position = name == "index" || name.ends_with("indices") ||
                           name.starts_with("offset") || name == "sorter";
  at::Tensor small = at::full(sizes, is_position || quirks.probes_zeros ? 0 : 1, tensor.options());
  if (is_position && tensor.scalar_type() == at::kBool)
    small.view(-1).slice(0, 0, kStandInSize).fill_(true);
  return small;
}

inline c10::Stack StandIns(const Route& route, Boxed boxed) {
  c10::Stack stack(boxed.begin(), boxed.end());
  for (std::size_t i = 0; i < route.sources.size(); ++i) {
    const int source = route.sources[i];
    if (source == kAbsent) continue;
    const triops_parameter& parameter = *route.form->parameters[i];
    c10::IValue& value = stack[source];
    if (parameter.is_written) {
      const int alias = AliasOf(boxed, source);
      if (alias != kAbsent) {
        stack[std::max(alias, source)] = stack[std::min(alias, source)];
      } else if (source > 0) {  // It is an `out`, and not `self`.
        value = at::full({0}, 0, value.toTensor().options());
      }
    } else if (value.isTensor()) {
      value = StandIn(value, route.quirks, parameter.name);
    } else if (parameter.kind == TRIOPS_TENSORS) {
      c10::impl::GenericList list(value.toList().elementType());
      for (const c10::IValue& item : value.toListRef())
        list.push_back(StandIn(item, route.quirks, parameter.name));
      value = std::move(list);
    } else if (IsSizeOfResult(parameter)) {
      value = c10::IValue();
    } else if (IsCount(parameter)) {
      value = std::min(value.toInt(), kStandInSize);
    }
  }
  return stack;
}

// `run_original(stack)` calls PyTorch's kernel.
template <class Run>
bool RunsAlike(const Route& route, Boxed boxed, const Run& run_original) {
  // A lack of memory, or an earlier fault of the GPU, is thrown from here and is no verdict.
  const c10::Stack stand_ins = StandIns(route, boxed);
  Arguments arguments;
  Prepared prepared;
  Call ours(route, stand_ins, arguments, prepared);
  if (!arguments.Take(route, stand_ins) || !ours.Infer()) return false;
  try {
    c10::Stack stack = stand_ins;
    run_original(stack);
    return ours.IsLike(stack);
  } catch (const c10::OutOfMemoryError&) {
    throw;
  } catch (const std::exception&) {
    return false;
  }
}

template <class Run>
bool IsValidInPyTorch(const c10::FunctionSchema& schema, const Route& route, Boxed boxed,
                      const Run& run_original) {
  static Verdicts verdicts;
  return verdicts.Find(CallHash<Detail::kStandIns>(schema, route, boxed).value(), [&] {
    bool is_alike = false;
    const auto probe = [&] { is_alike = RunsAlike(route, boxed, run_original); };
    const std::vector<c10::Warning> first = CatchWarnings(probe);
    if (first.empty()) return is_alike;
    // PyTorch gives some warnings only once. If a second probe does not repeat one, it is passed on
    // to the program here, and later calls can be served without it.
    const std::vector<c10::Warning> again = CatchWarnings(probe);
    for (const c10::Warning& warning : first) {
      if (std::ranges::count(again, warning.msg(), &c10::Warning::msg) == 0) c10::warn(warning);
    }
    return is_alike && again.empty();
  });
}

}  // namespace triops_torch
