#include "cpu/matmul/grouped_matmul.h"

#include <algorithm>
#include <cstdint>

#include "cpu/elementwise/map.h"
#include "cpu/ragged/checks.h"
#include "math/divider.h"

namespace infini::ops::inline triops_abi::cpu {

using base::kBatch, base::kM, base::kN, base::kOut;

GroupedMatmul::GroupedMatmul(const char* op, const base::MatmulLayout& layout,
                             core::Workspace& workspace)
    : layout_(layout) {
  if (std::ranges::any_of(layout.axes, [](const core::Axis& axis) { return axis.size == 0; }))
    return;
  matmul_.emplace(op, 0, layout, workspace);
  bands_ =
      workspace.Reserve<matmul::Band>(layout.size(kM) / matmul_->band_rows() + layout.size(kBatch));
}

void GroupedMatmul::Run(const core::Context& context, const base::MatmulData& data,
                        const base::Segments& segments) const {
  CheckSegments(context, segments, 1);
  void* const out = data.pointers[kOut];
  if (!matmul_) return ZeroRows(context, out, {0, segments.length});
  ZeroRows(context, out, {0, segments.Bound(0, 0)});
  ZeroRows(context, out, {segments.Bound(0, segments.count), segments.length});

  matmul::Band* const bands = bands_.In(context);
  std::size_t count = 0;
  for (std::int64_t matrix = 0; matrix < segments.count; ++matrix) {
    const auto [begin, end] = segments.Given(0, matrix);
    const std::int64_t parts = math::CeilDiv(end - begin, matmul_->band_rows());
    for (std::int64_t part = 0; part < parts; ++part) {
      const Span rows = Span{begin, end}.Part(part, parts);
      bands[count++] = {matrix, rows.begin, rows.size()};
    }
  }
  if (count > 0) matmul_->RunBands(context, data, {bands, count});
}

void GroupedMatmul::ZeroRows(const core::Context& context, void* out,
                             base::Segments::Range rows) const {
  if (rows.begin == rows.end || layout_.size(kN) == 0) return;
  const std::int64_t pitch = layout_.stride(kOut, kM);
  char* const first = static_cast<char*>(out) +
                      rows.begin * pitch * static_cast<std::int64_t>(ElementSize(layout_.dtype));
  Map(core::Layout::AnyOrder(core::Layout::Axes{{layout_.size(kN), {layout_.stride(kOut, kN)}},
                                                {rows.end - rows.begin, {pitch}}}))
      .Copy(context, {first, layout_.dtype}, core::Operand::Immediate(0, layout_.dtype));
}

}  // namespace infini::ops::inline triops_abi::cpu
