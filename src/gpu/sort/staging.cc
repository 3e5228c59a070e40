#include "gpu/sort/staging.h"

#include <algorithm>
#include <optional>

#include "gpu/elementwise/map.h"
#include "math/divider.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

// Slabs of a multiple of this many columns begin on a 32-byte sector, whatever the dtype.
constexpr std::int64_t kAlignedColumns = 32;

// Plans the copy from an operand to dense rows in the workspace, or back.
Map CopyOf(const base::RowLayout& rows, std::size_t operand, bool is_to_dense) {
  core::Layout::Axes axes;
  std::int64_t pitch = 1;
  const auto add = [&](std::int64_t size, std::int64_t stride) {
    axes.push_back({size, {is_to_dense ? pitch : stride, is_to_dense ? stride : pitch}});
    pitch *= size;
  };
  add(rows.length, rows.steps[operand]);
  for (const core::Axis& axis : rows.starts.axes()) add(axis.size, axis.strides[operand]);
  return Map(core::Layout::AnyOrder(axes));
}

core::Workspace::Part<char> ReserveRows(core::Workspace& workspace, const base::RowLayout& rows,
                                        DataType dtype) {
  return workspace.Reserve<char>(rows.count() * rows.length *
                                 static_cast<std::int64_t>(ElementSize(dtype)));
}

}  // namespace

base::RowLayout WithDenseRows(const base::RowLayout& rows, std::size_t operand) {
  core::Layout::Axes axes = rows.starts.axes();
  std::int64_t pitch = rows.length;
  for (core::Axis& axis : axes) {
    axis.strides[operand] = pitch;
    pitch *= axis.size;
  }
  base::RowLayout dense{core::Layout(axes), rows.length, rows.steps};
  dense.steps[operand] = 1;
  return dense;
}

SortMethod WithTransposedInput(const SortProblem& problem, core::Workspace& workspace,
                               const MethodPlanner& make) {
  if (!problem.rows.IsColumnar(SortProblem::kInput)) return make(problem);
  SortProblem staged = problem;
  staged.rows = WithDenseRows(problem.rows, SortProblem::kInput);
  return [method = make(staged), copy = CopyOf(problem.rows, SortProblem::kInput, true),
          part = ReserveRows(workspace, problem.rows, problem.dtype),
          dtype = problem.dtype](const core::Context& context, const Data& data) {
    copy.Copy(context, {part.In(context), dtype}, {const_cast<void*>(data.input), dtype});
    method(context, {part.In(context), data.values, data.indices});
  };
}

SortMethod InSlabs(const SortProblem& problem, std::int64_t max_rows, const MethodPlanner& make) {
  if (problem.rows.count() <= max_rows) return make(problem);
  core::Layout::Axes axes = problem.rows.starts.axes();
  const core::Axis outer = axes.back();
  const std::int64_t max_size =
      std::max<std::int64_t>(max_rows / (problem.rows.count() / outer.size), 1);
  // Round to whole sectors where that shrinks a slab by no more than an eighth.
  const std::int64_t unit = max_size >= 8 * kAlignedColumns ? kAlignedColumns : 1;
  const std::int64_t slabs = math::CeilDiv(outer.size, max_size / unit * unit);
  const std::int64_t size = math::CeilDiv(outer.size, slabs * unit) * unit;
  axes.back().size = size;
  SortProblem slab = problem;
  slab.rows.starts = core::Layout(axes);
  return [method = InSlabs(slab, max_rows, make), outer, size, dtype = problem.dtype,
          index_type = problem.index_type](const core::Context& context, const Data& data) {
    for (std::int64_t next = 0; next < outer.size; next += size) {
      const auto moved = [&](const void* memory, std::size_t operand, DataType type) -> void* {
        if (memory == nullptr) return nullptr;
        return static_cast<char*>(const_cast<void*>(memory)) +
               std::min(next, outer.size - size) * outer.strides[operand] *
                   static_cast<std::int64_t>(ElementSize(type));
      };
      method(context, {moved(data.input, SortProblem::kInput, dtype),
                       moved(data.values, SortProblem::kValues, dtype),
                       moved(data.indices, SortProblem::kIndices, index_type)});
    }
  };
}

// The input and the values share one buffer.
SortMethod WithUnitSteps(const SortProblem& problem, core::Workspace& workspace,
                         const MethodPlanner& make, std::optional<ProceedFlag> proceed) {
  const base::RowLayout& rows = problem.rows;
  SortProblem staged = problem;
  const auto stage = [&](std::size_t operand) -> std::optional<Map> {
    const bool is_absent = operand == SortProblem::kValues && rows.steps[operand] == 0;
    if (rows.steps[operand] == 1 || is_absent) return std::nullopt;
    staged.rows = WithDenseRows(staged.rows, operand);
    return CopyOf(rows, operand, operand == SortProblem::kInput);
  };
  const auto input = stage(SortProblem::kInput);
  const auto values = stage(SortProblem::kValues);
  const auto indices = stage(SortProblem::kIndices);
  // An argsort has no values, so it sorts its copy of the input in place, which saves a buffer.
  const bool sorts_in_place = input && rows.steps[SortProblem::kValues] == 0;
  if (sorts_in_place) staged.rows = WithDenseRows(staged.rows, SortProblem::kValues);
  const auto keys_part =
      input || values ? ReserveRows(workspace, rows, problem.dtype) : core::Workspace::Part<char>();
  const auto indices_part =
      indices ? ReserveRows(workspace, rows, problem.index_type) : core::Workspace::Part<char>();
  return [=, sort = make(staged), dtype = problem.dtype, index_type = problem.index_type](
             const core::Context& context, const Data& data) {
    const Data dense{input ? keys_part.In(context) : data.input,
                     values || sorts_in_place ? keys_part.In(context) : data.values,
                     indices ? indices_part.In(context) : data.indices};
    const std::uint64_t* const flag = proceed ? proceed->In(context) : nullptr;
    if (input)
      input->Copy(context, {keys_part.In(context), dtype}, {const_cast<void*>(data.input), dtype},
                  {flag});
    sort(context, dense);
    if (values) values->Copy(context, {data.values, dtype}, {dense.values, dtype}, {flag});
    if (indices)
      indices->Copy(context, {data.indices, index_type}, {dense.indices, index_type}, {flag});
  };
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
