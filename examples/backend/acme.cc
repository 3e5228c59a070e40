// A backend from outside the repository. It adds the device "acme", whose memory happens to be the
// host's. Most of its operators are lowered onto the two engines of engines.h. This file adds two
// operators as classes: `take`, and a second implementation of `zero` for the CPU.

#include <cstdint>
#include <cstring>

#include "base/take.h"
#include "base/zero.h"
#include "engines.h"
#include "infini/ops/plugin.h"
#include "ops/operators.h"
#include "runtime.h"

namespace acme {
namespace {

// The address of the element at a row-major position.
char* At(const Tensor& tensor, std::size_t position) {
  std::ptrdiff_t offset = 0;
  for (std::size_t d = tensor.ndim(); d-- > 0; position /= tensor.shape()[d]) {
    offset += static_cast<std::ptrdiff_t>(position % tensor.shape()[d]) * tensor.strides()[d];
  }
  return static_cast<char*>(tensor.data()) +
         offset * static_cast<std::ptrdiff_t>(tensor.element_size());
}

// The base classes validate the arguments, and the plan checks each call.
class AcmeZero final : public Zero {
 public:
  using Zero::Zero;

  void operator()(const Tensor& out) const override {
    for (std::size_t i = 0; i < out.numel(); ++i) std::memset(At(out, i), 0, out.element_size());
  }
};

class AcmeTake final : public Take {
 public:
  using Take::Take;

  void operator()(const Tensor& input, const Tensor& index, const Tensor& out) const override {
    const auto size = static_cast<std::int64_t>(input.numel());
    for (std::size_t i = 0; i < out.numel(); ++i) {
      const std::int64_t position = index.dtype() == DataType::kInt64
                                        ? *reinterpret_cast<std::int64_t*>(At(index, i))
                                        : *reinterpret_cast<std::int32_t*>(At(index, i));
      if (position >= -size && position < size) {
        std::memcpy(At(out, i), At(input, static_cast<std::size_t>((position + size) % size)),
                    out.element_size());
      } else {
        const int poison = IsFloatingPoint(out.dtype()) ? 0xff : 0;  // NaN, or else 0.
        std::memset(At(out, i), poison, out.element_size());
        Record(handle().stream(), {core::Fault::Kind::kIndexOutOfRange, kName, position, size});
      }
    }
  }
};

void Register(Registry& registry) {
  const Device::Type type = Device::TypeNamed("acme");
  registry.AddRuntime(type, MakeRuntime());
  // A class that is added first takes the place of the operator's lowering.
  registry.Add<Take, AcmeTake>(type);
  lowering::AddOperators<Engines>(registry, type);
  registry.Add<Zero, AcmeZero>(Device::Type::kCpu, /*implementation_index=*/1);
}

}  // namespace
}  // namespace acme

TRIOPS_BACKEND(acme, acme::Register)
