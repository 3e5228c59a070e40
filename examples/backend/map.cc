// The map engine, one element at a time. An element travels as its bits, with its dtype as data, so
// only the functors are compiled for each type.

#include <array>
#include <cstdint>
#include <cstring>

#include "engines.h"
#include "math/convert.h"
#include "ops/elementwise/functions.h"
#include "runtime.h"

namespace acme {
namespace {

using core::Operand;
namespace fn = math::fn;

std::uint64_t Convert(std::uint64_t bits, DataType from, DataType to) {
  return math::VisitType(from, [&]<class From>(From) {
    return math::VisitType(to, [&]<class To>(To) {
      return math::ToBits(math::Convert<To>(math::FromBits<From>(bits)));
    });
  });
}

char* Address(const Operand& operand, std::int64_t offset) {
  return static_cast<char*>(operand.data) +
         offset * static_cast<std::int64_t>(ElementSize(operand.dtype));
}

// Reads an element or an immediate as `dtype`.
std::uint64_t Load(const Operand& operand, std::int64_t offset, DataType dtype) {
  std::uint64_t bits = operand.bits;
  if (operand.data != nullptr)
    std::memcpy(&bits, Address(operand, offset), ElementSize(operand.dtype));
  return Convert(bits, operand.dtype, dtype);
}

void Store(const Operand& out, std::int64_t offset, std::uint64_t bits) {
  std::memcpy(Address(out, offset), &bits, ElementSize(out.dtype));
}

// The place for a vendor's own versions of functors. See `fn::Library`.
struct OwnMath {};

// Applies the functor of `formula` to inputs of the compute type `T`. Returns the result in `T`.
template <class T>
std::uint64_t Evaluate(const core::Context& context, const base::Formula& formula,
                       const std::array<std::uint64_t, 3>& inputs) {
  const auto input = [&](std::size_t k) { return math::FromBits<T>(inputs[k]); };
  if (fn::Integer<T> && base::TraitsOf(formula.function).Has(fn::kDivides) && input(1) == 0)
    Record(context.stream, {core::Fault::Kind::kDivisionByZero, context.op, 0, 0});
  T result{};
  base::VisitFunctor(base::FunctorsOf<T>{}, formula.function, [&]<class F>(F) {
    result =
        fn::Evaluate<OwnMath, F>(input(0), input(1), input(2), math::FromBits<T>(formula.number));
  });
  return math::ToBits(result);
}

bool IsOff(lowering::WriteEnable enable) { return enable.flag != nullptr && *enable.flag == 0; }

}  // namespace

void Map::Apply(const core::Context& context, const base::Formula& formula) const {
  const DataType compute_type = fn::ComputeType(formula.dtype);
  const int arity = base::TraitsOf(formula.function).arity;
  const auto evaluate =
      fn::VisitComputeType(formula.dtype, []<class T>(T) { return &Evaluate<T>; });
  const Operand& out = formula.operands[0];
  for (std::int64_t i = 0; i < layout_.count(); ++i) {
    const core::Offsets at = layout_.OffsetsAt(i);
    std::array<std::uint64_t, 3> inputs{};
    for (int k = 1; k <= arity; ++k) {
      // Tensors are rounded to the formula's dtype first. Immediates already have their precision.
      const Operand& input = formula.operands[k];
      const DataType dtype = input.data != nullptr ? formula.dtype : input.dtype;
      inputs[k - 1] = Convert(Load(input, at[k], dtype), dtype, compute_type);
    }
    const std::uint64_t result =
        Convert(evaluate(context, formula, inputs), compute_type, formula.dtype);
    Store(out, at[0], Convert(result, formula.dtype, out.dtype));
  }
}

void Map::Copy(const core::Context& /*context*/, Operand out, Operand x,
               lowering::WriteEnable enable) const {
  if (IsOff(enable)) return;
  for (std::int64_t i = 0; i < layout_.count(); ++i) {
    const core::Offsets at = layout_.OffsetsAt(i);
    Store(out, at[0], Load(x, at[1], out.dtype));
  }
}

void Map::Select(const core::Context& /*context*/, Operand out, Operand condition, Operand x,
                 Operand y, lowering::WriteEnable enable) const {
  if (IsOff(enable)) return;
  for (std::int64_t i = 0; i < layout_.count(); ++i) {
    const core::Offsets at = layout_.OffsetsAt(i);
    const bool is_true = Load(condition, at[1], DataType::kBool) != 0;
    Store(out, at[0], is_true ? Load(x, at[2], out.dtype) : Load(y, at[3], out.dtype));
  }
}

}  // namespace acme
