#include "cpu/map/worker.h"

#include <algorithm>

#include "math/functors.h"

namespace infini::ops::cpu {
namespace {

// Rows at least this long go to the loop one by one, which saves packing those that are contiguous.
constexpr std::int64_t kLongRow = 64;
// The loop runs in pieces of this many elements, with prefetches in between.
constexpr std::int64_t kPiece = 256;

std::int64_t SizeOf(DataType dtype) { return static_cast<std::int64_t>(ElementSize(dtype)); }

void Convert(void* to, DataType to_type, void* from, DataType from_type, const Block& block) {
  static constexpr math::Identity kIdentity;
  Converter(to_type, from_type)(&kIdentity, {to, from}, block.columns * block.rows);
}

}  // namespace

Worker::Job::Job(const Map::Kernel& kernel, const core::Operands& operands,
                 const core::Axis& columns, const core::Axis& rows, std::int64_t count)
    : kernel(kernel),
      operands(operands),
      columns(columns),
      rows(rows),
      streams(PaysToStream(count * SizeOf(operands[0].dtype))) {
  for (std::size_t k = 0; k < kernel.operand_count; ++k) {
    sizes[k] = SizeOf(kernel.types[k]);
    widest = std::max({widest, sizes[k], SizeOf(operands[k].dtype)});
    if (k > 0 && operands[k].data == operands[0].data) streams = false;  // The line is read anyway.
  }
}

std::optional<DataType> Worker::Job::Via(std::size_t k) const {
  const bool is_direct = operands[k].data == nullptr || kernel.via == operands[k].dtype ||
                         kernel.via == kernel.types[k] || kernel.types[k] == DataType::kBool;
  return is_direct ? std::nullopt : kernel.via;
}

bool Worker::Job::TakesLongRows() const {
  for (std::size_t k = 0; k < kernel.operand_count; ++k) {
    const bool is_usable =
        columns.strides[k] == 1 && operands[k].dtype == kernel.types[k] && !Via(k);
    if (!is_usable && columns.strides[k] != 0) return false;
  }
  return true;
}

Worker::~Worker() {
  if (job_.streams) FinishStreaming();
}

void Worker::Process(const core::Offsets& at, std::int64_t columns, std::int64_t rows) {
  const auto block = [&](std::size_t k) {
    return Block{columns, rows, job_.columns.strides[k], job_.rows.strides[k]};
  };
  char* const out = Address(0, at[0]);
  const bool in_place = IsUsable(0, block(0));
  Sources sources;
  sources[0] = in_place ? InPlace(0, out, block(0)) : Buffered(0, block(0));
  bool is_flat = sources[0].pitch == columns * sources[0].step;
  for (std::size_t k = 1; k < job_.kernel.operand_count; ++k) {
    sources[k] = Load(k, Address(k, at[k]), block(k));
    is_flat = is_flat && sources[k].pitch == columns * sources[k].step;
  }
  for (std::int64_t row = 0; row < (is_flat ? 1 : rows); ++row) {
    RunRow(sources, row, is_flat ? rows * columns : columns, job_.streams && in_place);
  }
  if (!in_place) Store(out, block(0));
}

char* Worker::Address(std::size_t k, std::int64_t offset) const {
  const core::Operand& operand = job_.operands[k];
  void* const data =
      operand.data != nullptr ? operand.data : const_cast<std::uint64_t*>(&operand.bits);
  return static_cast<char*>(data) + offset * SizeOf(operand.dtype);
}

bool Worker::IsUsable(std::size_t k, const Block& block) const {
  return job_.operands[k].dtype == job_.kernel.types[k] && !job_.Via(k) &&
         (block.columns >= kLongRow ? block.column_stride == 1 : block.IsDense());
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
  return {buffers_[k].bytes, job_.sizes[k], block.columns * job_.sizes[k], 0};
}

Worker::Source Worker::Load(std::size_t k, char* from, Block block) {
  if (IsUsable(k, block)) return InPlace(k, from, block);
  Source source = Buffered(k, block);
  if (block.column_stride == 0 && (block.rows == 1 || block.row_stride == 0)) {
    // A piece may be longer by what aligns a streamed output.
    block = {std::min(block.columns * block.rows, kPiece + kCacheLine), 1, 0, 0};
    source.step = source.pitch = 0;
  }
  if (staged_[k].from == from && staged_[k].block == block) return source;
  staged_[k] = {from, block};

  const DataType dtype = job_.operands[k].dtype;
  if (dtype == job_.kernel.types[k] && !job_.Via(k)) {
    PackBlock(source.first, from, block, ElementSize(dtype));
  } else {
    if (!block.IsDense()) PackBlock(spare_.bytes, from, block, ElementSize(dtype));
    char* const dense = block.IsDense() ? from : spare_.bytes;
    if (const std::optional<DataType> via = job_.Via(k)) {
      Convert(source.first, *via, dense, dtype, block);
      std::copy_n(source.first, block.columns * block.rows * SizeOf(*via), spare_.bytes);
      Convert(source.first, job_.kernel.types[k], spare_.bytes, *via, block);
    } else {
      Convert(source.first, job_.kernel.types[k], dense, dtype, block);
    }
  }
  return source;
}

void Worker::Store(char* to, const Block& block) {
  const DataType dtype = job_.operands[0].dtype;
  char* results = buffers_[0].bytes;
  if (const std::optional<DataType> via = job_.Via(0)) {
    Convert(spare_.bytes, *via, results, job_.kernel.types[0], block);
    Convert(results, job_.kernel.types[0], spare_.bytes, *via, block);
  }
  if (dtype != job_.kernel.types[0]) {
    Convert(block.IsDense() ? to : spare_.bytes, dtype, results, job_.kernel.types[0], block);
    if (block.IsDense()) return;
    results = spare_.bytes;
  }
  UnpackBlock(to, results, block, ElementSize(dtype));
}

void Worker::RunRow(const Sources& sources, std::int64_t row, std::int64_t count, bool streams) {
  const Map::Kernel kernel = job_.kernel;
  const std::int64_t size = job_.sizes[0];

  char* const out = sources[0].first + row * sources[0].pitch;
  // Streamed pieces end on cache lines.
  std::int64_t length = streams ? kPiece + BytesToNextLine(out) / size : kPiece;
  for (std::int64_t done = 0; done < count; done += length, length = kPiece) {
    length = std::min(length, count - done);
    Arrays arrays;
    for (std::size_t k = streams ? 1 : 0; k < kernel.operand_count; ++k) {
      const Source& source = sources[k];
      char* const next = source.first + row * source.pitch + done * source.step;
      if (source.ahead != 0) Prefetch(next, source.ahead, length * source.step);
      arrays[k] = next;
    }
    if (streams) arrays[0] = spare_.bytes;
    kernel.loop(kernel.functor, arrays, length);
    if (streams) StreamBytes(out + done * size, spare_.bytes, length * size);
  }
}

}  // namespace infini::ops::cpu
