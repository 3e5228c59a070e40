#pragma once

// The keys under which the take-over remembers what it has learnt of a call.

#include <ATen/Context.h>
#include <c10/core/DefaultDtype.h>

#include <algorithm>
#include <bit>
#include <cfloat>
#include <cmath>
#include <cstdint>
#include <string_view>

#include "arguments.h"

namespace triops_torch {

// The longest dimension of a probe's tensors; see probe.h.
inline constexpr std::int64_t kStandInSize = 2;

// Whether an integer must shrink with a probe's tensors, as the `k` of `topk` must, or sets the
// size of a result.
inline bool IsCount(const triops_parameter& parameter) {
  constexpr std::string_view kNames[] = {"k",    "bins",        "minlength",  "repeats",
                                         "size", "num_weights", "padding_idx"};
  return parameter.kind == TRIOPS_INTEGER && std::ranges::count(kNames, parameter.name) > 0;
}

// Whether it states a size that depends on the data, which would be wrong for a probe's data.
inline bool IsSizeOfResult(const triops_parameter& parameter) {
  return parameter.name == std::string_view("output_size");
}

// Whether an attribute is left out of a probe's hash. These may differ in every call, and Triops
// refuses the same values of them as PyTorch does.
inline bool IsIgnoredByProbe(const triops_parameter& parameter) {
  const std::string_view name = parameter.name;
  return IsSizeOfResult(parameter) || name == "shifts" ||
         (parameter.kind == TRIOPS_REAL && (name == "min" || name == "max"));
}

// The first other argument that starts at the same address, or `kAbsent`.
inline int AliasOf(Boxed boxed, int position) {
  const void* const address = boxed[position].toTensor().const_data_ptr();
  for (int i = 0; i < static_cast<int>(boxed.size()) && address != nullptr; ++i) {
    if (i != position && boxed[i].isTensor() && !IsAbsent(boxed[i]) &&
        boxed[i].toTensor().const_data_ptr() == address)
      return i;
  }
  return kAbsent;
}

// Every hash covers dtypes, devices, attributes, the range of each number and PyTorch's settings.
// `kStandIns` adds the sizes that a probe's stand-ins would have, and `kLayouts` the true sizes and
// strides.
enum class Detail { kStandIns, kLayouts };

template <Detail kDetail>
class CallHash {
 public:
  CallHash(const c10::FunctionSchema& schema, const Route& route, Boxed boxed) {
    const at::Context& context = at::globalContext();
    Mix(reinterpret_cast<std::uintptr_t>(&schema));
    Mix(static_cast<int>(c10::get_default_dtype_as_scalartype()) << 3 |
        int{c10::WarningUtils::get_warnAlways()} << 2 |
        int{context.deterministicAlgorithms()} << 1 |
        int{context.deterministicAlgorithmsWarnOnly()});
    for (std::size_t i = 0; i < route.sources.size(); ++i) {
      if (route.sources[i] == kAbsent) continue;
      const triops_parameter& parameter = *route.form->parameters[i];
      const c10::IValue& given = boxed[route.sources[i]];
      if (parameter.is_written) Mix(AliasOf(boxed, route.sources[i]));
      if (parameter.kind == TRIOPS_NUMBER && !given.isNone()) {
        MixNumber(given.isTensor() ? given.toTensor().item() : given.toScalar());
      } else if (kDetail == Detail::kStandIns && IsCount(parameter)) {
        MixSize(given.toInt());
      } else if (kDetail == Detail::kLayouts || !IsIgnoredByProbe(parameter)) {
        MixValue(given);
      }
    }
  }

  std::uint64_t value() const { return hash_; }

 private:
  void Mix(std::uint64_t word) { hash_ = (std::rotl(hash_, 23) ^ word) * 0x9e3779b97f4a7c15; }
  void MixSize(std::int64_t size) {
    Mix(kDetail == Detail::kLayouts ? size : std::min(size, kStandInSize));
  }

  // Between two of these limits, a number fits the same dtypes.
  void MixNumber(const c10::Scalar& number) {
    constexpr double kBFloat16Max = 0x1.fep127;
    static constexpr double kLimits[] = {
        0,          1,         INT8_MAX, 0x1p7,      UINT8_MAX, INT16_MAX,    0x1p15,  65504,
        UINT16_MAX, INT32_MAX, 0x1p31,   UINT32_MAX, 0x1p63,    kBFloat16Max, FLT_MAX, DBL_MAX};
    const double x = number.toDouble();
    Mix(static_cast<int>(number.type()) << 2 | int{x < 0} << 1 | int{std::isnan(x)});
    Mix(std::ranges::lower_bound(kLimits, std::abs(x)) - kLimits);
  }

  void MixValue(const c10::IValue& given) {
    if (IsAbsent(given)) {
      Mix(0x8000000000000001);  // It must not pass for a small integer.
    } else if (given.isTensor()) {
      const at::Tensor& tensor = given.toTensor();
      const int device = tensor.is_cpu() ? 0 : 1 + tensor.device().index();
      Mix(tensor.dim() << 24 | device << 8 | static_cast<int>(tensor.scalar_type()));
      for (const std::int64_t size : tensor.sizes()) MixSize(size);
      if (kDetail == Detail::kStandIns) return;
      for (const std::int64_t stride : tensor.strides()) Mix(stride);
    } else if (given.isInt()) {
      Mix(given.toInt());
    } else if (given.isBool()) {
      Mix(given.toBool() ? 't' : 'f');
    } else if (given.isDouble()) {
      Mix(std::bit_cast<std::uint64_t>(given.toDouble()));
    } else if (given.isString()) {
      for (const char letter : given.toStringRef()) Mix(letter);
    } else if (given.isList()) {
      for (const c10::IValue& item : given.toListRef()) MixValue(item);
      Mix(']');
    }
  }

  std::uint64_t hash_ = 0;
};

}  // namespace triops_torch
