#include "cpu/scan/stager.h"

#include "cpu/elementwise/map.h"
#include "cpu/scan/tile_scan.h"
#include "cpu/scan/tuning.h"

namespace infini::ops::inline triops_abi::cpu {
namespace {

std::int64_t SizeOf(DataType dtype) { return static_cast<std::int64_t>(ElementSize(dtype)); }

char* Address(const core::Operand& operand, std::int64_t offset) {
  return static_cast<char*>(operand.data) + offset * SizeOf(operand.dtype);
}

// Whether no conversion is needed: integers of one width wrap alike, signed or not.
bool HaveSameBits(DataType a, DataType b) {
  const auto wraps = [](DataType dtype) {
    return !IsFloatingPoint(dtype) && dtype != DataType::kBool;
  };
  return a == b || (wraps(a) && wraps(b) && ElementSize(a) == ElementSize(b));
}

void Convert(void* to, DataType to_type, void* from, DataType from_type, const Block& block) {
  Converter(to_type, from_type)(to, from, block.columns * block.rows);
}

}  // namespace

Stager::~Stager() {
  if (streams_) FinishStreaming();
}

void Stager::PrefetchInput(std::int64_t offset, const Block& block) const {
  const std::int64_t size = SizeOf(input_.dtype);
  const char* const data = static_cast<const char*>(input_.data);
  if (block.IsDense()) return Prefetch(data, offset * size, block.columns * block.rows * size);
  if (block.column_stride != 1 || block.columns * size < kCacheLine) return;
  for (std::int64_t r = 0; r < block.rows; ++r)
    Prefetch(data, (offset + r * block.row_stride) * size, block.columns * size);
}

Stager::View Stager::Load(std::int64_t offset, const Block& block) {
  char* data = Address(input_, offset);
  DataType dtype = input_.dtype;
  if (HaveSameBits(dtype, computed_) && HaveSameBits(dtype, out_.dtype) &&
      block.IsUsable(kMinGappedRun))
    return {data, block.row_stride};

  const auto spare = [&] { return buffers_[data == buffers_[0].bytes ? 1 : 0].bytes; };
  if (!block.IsDense()) {
    PackBlock(spare(), data, block, ElementSize(dtype));
    data = spare();
  }
  for (const DataType next : {out_.dtype, computed_}) {
    if (!HaveSameBits(dtype, next)) {
      Convert(spare(), next, data, dtype, block);
      data = spare();
    }
    dtype = next;
  }
  return {data, block.columns};
}

Stager::View Stager::Results(std::int64_t offset, const Block& block) {
  if (WritesInPlace(block)) return {Address(out_, offset), block.row_stride};
  return {results_.bytes, block.columns};
}

void Stager::Store(std::int64_t offset, const Block& block) {
  if (WritesInPlace(block)) return;
  char* const to = Address(out_, offset);
  char* results = results_.bytes;
  if (!HaveSameBits(out_.dtype, computed_)) {
    if (block.IsDense() && !Streams(block))
      return Convert(to, out_.dtype, results, computed_, block);
    Convert(buffers_[0].bytes, out_.dtype, results, computed_, block);
    results = buffers_[0].bytes;
  }
  if (!Streams(block)) return UnpackBlock(to, results, block, ElementSize(out_.dtype));
  const std::int64_t size = SizeOf(out_.dtype);
  if (block.IsDense()) return StreamBytes(to, results, block.columns * block.rows * size);
  for (std::int64_t r = 0; r < block.rows; ++r) {
    StreamBytes(to + r * block.row_stride * size, results + r * block.columns * size,
                block.columns * size);
  }
}

bool Stager::Streams(const Block& block) const {
  const std::int64_t run = block.IsDense()            ? block.columns * block.rows
                           : block.column_stride == 1 ? block.columns
                                                      : 0;
  return streams_ && run * SizeOf(out_.dtype) >= kMinStreamedBytes;
}

bool Stager::WritesInPlace(const Block& block) const {
  return HaveSameBits(out_.dtype, computed_) && block.IsUsable(kMinGappedRun) && !Streams(block);
}

}  // namespace infini::ops::inline triops_abi::cpu
