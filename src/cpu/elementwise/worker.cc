#include "cpu/elementwise/worker.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "cpu/elementwise/tuning.h"
#include "cpu/primitives/prefetch_l1.h"
#include "cpu/runtime/isa.h"

namespace infini::ops::inline triops_abi::cpu {
namespace {

using map_tuning::kLongRow;

std::int64_t SizeOf(DataType dtype) { return static_cast<std::int64_t>(ElementSize(dtype)); }

bool IsOneValue(const Block& block) {
  return block.column_stride == 0 && (block.rows == 1 || block.row_stride == 0);
}

// Whether a copy that would need a buffer should pack its input straight into the output instead. A
// transposition writes only a few elements of each row at a time, and a repeated row is packed once
// for all tiles, so those do not.
bool PacksIntoOutput(const Block& out, const Block& input) {
  const bool has_distant_rows = input.rows == 1 || std::abs(input.row_stride) > 1;
  return out.column_stride == 1 && has_distant_rows &&
         !(out.IsUsable(kLongRow) && input.IsUsable(kLongRow));
}

Worker::Conversion ConversionOf(DataType to, DataType via, DataType from) {
  if (via != to && via != from) return {Converter(via, from), Converter(to, via)};
  return {{}, to == from ? Converter() : Converter(to, from)};
}

// Whether storing `results` would stall the loads from an input through false address aliasing (see
// tuning.h), as with arrays of 2^n bytes that follow one another. The results then go through a
// buffer. That is only done on Intel's processors: on an EPYC it is slower.
bool StoresAliasLoads(const void* results, const Arrays& arrays, std::size_t count) {
  return std::any_of(arrays.begin() + 1, arrays.begin() + count, [=](const void* input) {
    const auto ahead =
        reinterpret_cast<std::uintptr_t>(results) - reinterpret_cast<std::uintptr_t>(input);
    return (ahead - 1) % map_tuning::kAliasingPeriod < map_tuning::kAliasingDistance;
  });
}

}  // namespace

Worker::Job::Job(const Map::Kernel& kernel, const core::Operands& operands,
                 const core::Axis& columns, const core::Axis& rows, std::int64_t count)
    : kernel(kernel),
      operands(operands),
      columns(columns),
      rows(rows),
      streams(PaysToStream(count * SizeOf(operands[0].dtype))),
      avoids_aliasing(IsIntel()) {
  std::int64_t widest_converted = 1;
  for (std::size_t k = 0; k < kernel.operand_count; ++k) {
    const DataType stored = operands[k].dtype;
    const DataType type = kernel.types[k];
    const bool is_direct = operands[k].data == nullptr || type == DataType::kBool;
    const DataType via = is_direct ? type : kernel.via.value_or(type);
    conversions[k] = k == 0 ? ConversionOf(stored, via, type) : ConversionOf(type, via, stored);
    sizes[k] = SizeOf(stored);
    if (operands[k].data != nullptr) widest = std::max(widest, sizes[k]);
    widest_converted = std::max({widest_converted, SizeOf(type), SizeOf(via)});
    // In place, the output's cache lines are read anyway, so streaming saves nothing.
    if (k > 0 && operands[k].data == operands[0].data) streams = false;
  }
  const std::int64_t longest = kChunkBytes / widest_converted;
  const std::int64_t unfetched =
      kernel.is_expensive ? map_tuning::kMaxUnfetchedExpensiveBytes : kMaxUnfetchedBytes;
  // On an EPYC, the hardware follows flat arrays by itself, and is up to a fifth faster alone.
  prefetches = count > unfetched / widest && (rows.size > 1 || IsIntel());
  chunk = prefetches ? std::clamp(map_tuning::kPrefetchBurstBytes / widest,
                                  map_tuning::kMinChunkElements, longest)
                     : longest;
}

bool Worker::Job::TakesLongRows() const {
  for (std::size_t k = 0; k < kernel.operand_count; ++k) {
    if (columns.strides[k] != 1 && columns.strides[k] != 0) return false;
  }
  return true;
}

bool Worker::Job::TakesManyRows() const {
  for (std::size_t k = 0; k < kernel.operand_count; ++k) {
    if (columns.strides[k] == 0 && rows.strides[k] != 0) return false;
  }
  return columns.size >= kLongRow && TakesLongRows();
}

bool Worker::Job::IsPlainCopy() const {
  return kernel.functor == &kCopyFunctor && operands[0].dtype == operands[1].dtype &&
         operands[0].data != operands[1].data;
}

Worker::~Worker() {
  if (!job_.streams) return;
  FlushHeld();
  FinishStreaming();
}

void Worker::Process(const core::Offsets& at, std::int64_t columns, std::int64_t rows) {
  const auto block = [&](std::size_t k) {
    return Block{columns, rows, job_.columns.strides[k], job_.rows.strides[k]};
  };
  char* const out = Address(0, at[0]);
  if (job_.IsPlainCopy() && !job_.streams && PacksIntoOutput(block(0), block(1))) {
    return PackBlock(out, rows == 1 ? columns : block(0).row_stride, Address(1, at[1]), block(1),
                     ElementSize(job_.operands[0].dtype));
  }
  // Where a tile of `Select` has only one condition, the operand that it rejects is not read.
  static constexpr Buffer<kChunkBytes> kZeros{};
  std::size_t rejected = 0;
  if (job_.kernel.functor == &kSelectFunctor && IsOneValue(block(1)))
    rejected = *Address(1, at[1]) != 0 ? 3 : 2;
  const bool in_place = block(0).IsUsable(kLongRow);
  Sources sources;
  sources[0] = in_place ? InPlace(0, out, block(0)) : Buffered(0, block(0));
  bool is_flat = sources[0].pitch == columns * sources[0].step;
  for (std::size_t k = 1; k < job_.kernel.operand_count; ++k) {
    sources[k] = k == rejected ? Source{const_cast<char*>(kZeros.bytes), 0, 0, 0}
                               : Load(k, Address(k, at[k]), block(k));
    is_flat = is_flat && sources[k].pitch == columns * sources[k].step;
  }
  for (std::int64_t row = 0; row < (is_flat ? 1 : rows); ++row) {
    RunRow(sources, row, is_flat ? rows * columns : columns, job_.streams && in_place);
  }
  if (!in_place) UnpackBlock(out, tiles_[0].bytes, block(0), ElementSize(job_.operands[0].dtype));
}

char* Worker::Address(std::size_t k, std::int64_t offset) const {
  const core::Operand& operand = job_.operands[k];
  void* const data =
      operand.data != nullptr ? operand.data : const_cast<std::uint64_t*>(&operand.bits);
  return static_cast<char*>(data) + offset * job_.sizes[k];
}

Worker::Source Worker::InPlace(std::size_t k, char* data, const Block& block) const {
  const std::int64_t size = job_.sizes[k];
  const std::int64_t row_bytes = block.columns * size;
  if (block.IsDense()) {
    const bool is_reused =
        job_.rows.size > 1 && block.row_stride == 0 && job_.columns.size * size <= kCachedBytes;
    return {data, size, row_bytes, is_reused ? 0 : kPrefetchBytes};
  }
  const std::int64_t pitch = block.row_stride * size;
  return {data, size, pitch, pitch * (kPrefetchBytes / row_bytes + 1)};
}

Worker::Source Worker::Buffered(std::size_t k, const Block& block) {
  return {tiles_[k].bytes, job_.sizes[k], block.columns * job_.sizes[k], 0};
}

Worker::Source Worker::Load(std::size_t k, char* from, Block block) {
  if (block.IsUsable(kLongRow)) return InPlace(k, from, block);
  Source source = Buffered(k, block);
  // A tile of one repeated value needs only one chunk, which is converted once.
  if (IsOneValue(block)) {
    block = {std::min(block.columns * block.rows, job_.chunk), 1, 0, 0};
    source.step = source.pitch = 0;
  }
  if (packed_[k].from == from && packed_[k].block == block) return source;
  packed_[k] = {from, block};
  if (source.step == 0) {
    PackBlock(source.first, Convert(k, chunks_[k].bytes, from, 1), block,
              ElementSize(job_.kernel.types[k]));
  } else {
    PackBlock(source.first, from, block, ElementSize(job_.operands[k].dtype));
  }
  return source;
}

// Returns `to`, or `from` if there is nothing to do.
inline char* Worker::Convert(std::size_t k, char* to, char* from, std::int64_t count) {
  const auto [first, last] = job_.conversions[k];
  if (!last) return from;
  if (first) first(intermediate_.bytes, from, count);
  last(to, first ? intermediate_.bytes : from, count);
  return to;
}

void Worker::RunRow(const Sources& sources, std::int64_t row, std::int64_t count, bool streams) {
  const Map::Kernel& kernel = job_.kernel;
  for (std::int64_t done = 0; done < count; done += job_.chunk) {
    const std::int64_t length = std::min(job_.chunk, count - done);
    const auto find = [&](std::size_t k, bool prefetches) {
      const Source& source = sources[k];
      char* const next = source.first + row * source.pitch + done * source.step;
      if (prefetches && job_.prefetches && source.ahead != 0)
        PrefetchToL1(next, source.ahead, length * source.step);
      return next;
    };
    Arrays arrays;
    for (std::size_t k = 1; k < kernel.operand_count; ++k) {
      char* const next = find(k, true);
      arrays[k] = sources[k].step == 0 ? next : Convert(k, chunks_[k].bytes, next, length);
    }
    char* const out = find(0, !streams);
    char* const results = streams ? stream_buffer_.bytes + kCacheLine : out;
    const bool is_staged =
        job_.conversions[0].last ||
        (job_.avoids_aliasing && StoresAliasLoads(results, arrays, kernel.operand_count));
    arrays[0] = is_staged ? chunks_[0].bytes : results;
    kernel.loop(kernel.functor, arrays, length);
    if (is_staged && Convert(0, results, chunks_[0].bytes, length) != results)
      std::copy_n(chunks_[0].bytes, length * job_.sizes[0], results);
    if (streams) Stream(out, length * job_.sizes[0]);
  }
}

// Streaming stores need whole cache lines, so the end of a chunk is held back for the next.
void Worker::Stream(char* to, std::int64_t size) {
  if (to != held_end_) FlushHeld();
  const char* const chunk = stream_buffer_.bytes + kCacheLine;
  held_end_ = to + size;
  const std::int64_t unfinished = (kCacheLine - BytesToNextLine(held_end_)) % kCacheLine;
  const std::int64_t before = std::exchange(held_, std::min(unfinished, held_ + size));
  StreamBytes(to - before, chunk - before, before + size - held_);
  if (held_ != 0) std::memmove(stream_buffer_.bytes, chunk + size - kCacheLine, kCacheLine);
}

void Worker::FlushHeld() {
  if (held_ != 0) std::copy_n(stream_buffer_.bytes + kCacheLine - held_, held_, held_end_ - held_);
  held_ = 0;
}

}  // namespace infini::ops::inline triops_abi::cpu
