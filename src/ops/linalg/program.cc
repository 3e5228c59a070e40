#include "ops/linalg/program.h"

#include <algorithm>
#include <limits>

#include "core/runtime/fail.h"
#include "ops/linalg/linear_system.h"

namespace infini::ops::inline triops_abi::base {
namespace {

constexpr std::int64_t kLargestSize = std::numeric_limits<int>::max();

core::Layout BatchLayout(const Tensor& matrices) {
  const Tensor::Strides& strides = matrices.strides();
  return core::Layout::InOrder(BatchOf(matrices), {{strides.begin(), strides.end() - 2}});
}

std::int64_t PitchOf(const Matrices& a) {
  return a.columns() > 1 ? a.layout.stride(-1) : std::max<std::int64_t>(a.rows(), 1);
}

}  // namespace

std::int64_t Matrices::count() const { return BatchLayout(layout).count(); }

Matrices Matrices::Transposed(bool is_wanted) const {
  Matrices view = *this;
  if (is_wanted) view.layout = layout.Transpose(-2, -1);
  return view;
}

Matrices Matrices::Slice(std::int64_t dim, std::int64_t begin, std::int64_t end) const {
  Matrices view = *this;
  view.layout = layout.Slice(dim, 0, end - begin);
  view.address.offset +=
      begin * layout.stride(dim) * static_cast<std::int64_t>(layout.element_size());
  return view;
}

Matrices Matrices::Diagonal() const {
  Matrices view = Columns(0, std::min<std::int64_t>(columns(), 1));
  Tensor::Strides strides = layout.strides();
  strides[strides.size() - 2] += strides[strides.size() - 1];
  view.layout = {nullptr, view.layout.shape(), layout.dtype(), layout.device(), strides};
  return view;
}

bool Matrices::IsStridedBatch() const {
  return (rows() <= 1 || layout.stride(-2) == 1) && PitchOf(*this) >= rows() &&
         PitchOf(*this) <= kLargestSize && BatchLayout(layout).rank() == 1;
}

bool Matrices::IsDense() const { return layout.Transpose(-2, -1).IsContiguous(); }

Matrices SingleIfBroadcast(const Matrices& a, const Matrices& x) {
  if (x.count() * x.columns() > kLargestSize) return a;
  Matrices one = a;
  for (std::int64_t d = 0; d + 2 < static_cast<std::int64_t>(a.layout.ndim()); ++d) {
    if (a.layout.size(d) > 1 && a.layout.stride(d) != 0) return a;
    one = one.Slice(d, 0, 1);
  }
  return one;
}

Matrices Program::Scratch(const Matrices& like, std::int64_t rows, std::int64_t columns,
                          std::optional<DataType> dtype) {
  Tensor::Shape shape = BatchOf(like.layout);
  shape.push_back(static_cast<Tensor::Size>(columns));
  shape.push_back(static_cast<Tensor::Size>(rows));
  const Tensor layout(nullptr, shape, dtype.value_or(like.layout.dtype()), like.layout.device());
  Matrices scratch(Address::kWorkspace, layout.Transpose(-2, -1));
  scratch.address.part =
      workspace_.Reserve<char>(static_cast<std::int64_t>(layout.numel() * layout.element_size()));
  return scratch;
}

Matrices Program::Flags(std::int64_t count, Device device) {
  const Matrices flags =
      Scratch({Address::kWorkspace, Tensor(nullptr, {1, 1}, DataType::kInt32, device)}, count, 1);
  Zero(flags);
  return flags;
}

void Program::If(const Matrices& flag, const std::function<void()>& then,
                 const std::function<void()>& otherwise) {
  std::size_t jump = steps_.size();
  steps_.emplace_back(JumpStep{flag.address});
  workspace_.Share(then, [&] {
    std::get<JumpStep>(steps_[jump]).target = steps_.size() + 1;
    jump = steps_.size();
    steps_.emplace_back(JumpStep{});
    otherwise();
  });
  std::get<JumpStep>(steps_[jump]).target = steps_.size();
}

Matrices Program::Copy(const Matrices& to, const Matrices& from) {
  const bool is_itself = to.address.argument == from.address.argument && to.address.argument >= 0;
  if (to.layout.numel() > 0 && !is_itself) {
    steps_.emplace_back(CopyStep{core::Layout::Elementwise(to.layout, {&from.layout}),
                                 to.layout.dtype(), from.layout.dtype(), to.address, from.address});
  }
  return to;
}

void Program::Zero(const Matrices& to) {
  if (to.layout.numel() == 0) return;
  steps_.emplace_back(CopyStep{core::Layout::Elementwise(to.layout, {}),
                               to.layout.dtype(),
                               to.layout.dtype(),
                               to.address,
                               {}});
}

Matrices Program::CheckFinite(const Matrices& a) {
  Add({.routine = Routine::kCheckFinite, .fault = core::Fault::Kind::kNoConvergence}, {a});
  return a;
}

Matrices Program::Norms(const Matrices& a, Of parts, double order) {
  const Matrices norms =
      Scratch(a, parts == Of::kRows ? a.rows() : 1, parts == Of::kColumns ? a.columns() : 1);
  if (a.layout.numel() == 0) {
    Zero(norms);
  } else {
    steps_.emplace_back(NormStep{norms, a, order});
  }
  return norms;
}

void Program::Add(Task task, std::initializer_list<Matrices> operands) {
  const Matrices& first = *operands.begin();
  if (first.layout.numel() == 0) return;
  task.dtype = first.layout.dtype();
  task.count = first.count();
  const std::array batches{&task.a, &task.b, &task.c, &task.d};
  std::array<Address, 4> addresses;
  std::size_t i = 0;
  for (const Matrices& operand : operands) {
    const std::int64_t stride =
        operand.count() == 1 ? 0 : BatchLayout(operand.layout).inner().strides[0];
    const std::int64_t columns =
        operand.columns() * std::max<std::int64_t>(operand.count() / task.count, 1);
    const std::int64_t pitch = columns > 1 && operand.columns() == 1 ? stride : PitchOf(operand);
    if (const std::int64_t size = std::max({operand.rows(), columns, pitch}); size > kLargestSize)
      core::Fail(op_, "a matrix has a dimension of {}; expected at most {}", size, kLargestSize);
    *batches[i] = {.stride = stride,
                   .pitch = static_cast<int>(pitch),
                   .rows = static_cast<int>(operand.rows()),
                   .columns = static_cast<int>(columns)};
    addresses[i++] = operand.address;
  }
  steps_.emplace_back(TaskStep{task, addresses});
}

}  // namespace infini::ops::inline triops_abi::base
